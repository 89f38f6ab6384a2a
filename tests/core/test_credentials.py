"""The forms of credentials: harmless text is sent, and random tokens are not."""

import json
import random
import string
from typing import Annotated

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BeforeValidator, create_model

from common import ROOT, raises, refusal
from skill_errors import Violation
from skill_errors._core.redaction import credentials

SAMPLES = {
    name: json.loads((ROOT / "tests" / "samples" / f"{name}.json").read_bytes())
    for name in ("harmless", "harmless-2")
}


def sent(actual, message="Bad"):
    return Violation("/a", "integer", actual, message).to_dict()


def values_of(sample):
    return [value for values in SAMPLES[sample]["values"].values() for value in values]


@pytest.mark.parametrize("sample", SAMPLES)
def test_four_harmless_values_in_five_are_shown(sample):
    values = values_of(sample)
    assert sum(sent(value)["actual"] == value for value in values) >= len(values) * 4 / 5


@pytest.mark.parametrize("sample", SAMPLES)
def test_three_harmless_messages_in_four_are_sent_as_written(sample):
    messages = SAMPLES[sample]["messages"]
    assert sum(sent(1, text)["message"] == text for text in messages) >= len(messages) * 3 / 4


@pytest.mark.parametrize("sample", SAMPLES)
@pytest.mark.parametrize("wording", ["Not {}.", "Bad token={}", "{0}/{0} is wrong"])
def test_a_value_that_is_shown_stays_whole_in_the_message(sample, wording):
    for value in values_of(sample):
        violation = sent(value, wording.format(value))
        assert (value in violation["message"]) == (violation["actual"] == value), value


@pytest.mark.parametrize(
    "case", SAMPLES["harmless"]["messages beside other members"], ids=lambda case: case["message"]
)
def test_a_message_is_not_cut_because_of_another_member(case):
    check = BeforeValidator(lambda value: raises(ValueError(case["message"]))())
    for hint in (create_model("M", a=Annotated[int, check]), Annotated[dict, check]):
        (violation,) = refusal(hint, {"a": 1, **case["beside"]}).violations
        assert violation.message == case["message"]


@pytest.mark.parametrize(
    "value",
    [
        "2024-01-01 to 2024-03-31",
        "numpy==1.26.4",
        "40.712776,-74.005974",
        "SELECT * FROM users WHERE id = 5",
        '{"city": "Paris"}',
        "actions/checkout@v4",
        "9223372036854775807",
    ],
)
def test_what_is_in_no_doubt_is_shown(value):
    assert sent(value)["actual"] == value


@pytest.mark.parametrize(
    "value",
    [
        "4111 1111 1111 1000",
        "4111 - 1111 - 1111 - 9999",
        "41 11 11 11 11 11 11 11",
        "4111/1111/1111/1111",
        "3782 822463 10005",
        "4000000000000002",
        "card4111111111111111",
        "password: hunter",
        "user[password]=hunter",
        '{\\"pin\\": 1234}',
        "password=2024-01-01",
        "auth=hunter2",
        "a=1&key=hunter",
        "redis://:hunter@cache",
        "postgres://app:two words@db",
        "postgres://app:a/b@db",
        "jdbc:oracle:thin:scott/tiger@10.0.0.1",
        "app:hunter@10.0.0.1",
        "bob@example.com:hunter",
        "{redis://app:hunter@cache}",
        '{"password":\n  "hunter"}',
        '{"api key": "hunter"}',
        "password := hunter",
        "X7K2-9QPL-M4ZT-8HSD",
    ],
)
def test_what_may_be_a_credential_is_described(value):
    assert sent(value)["actual"] == f"string of {len(value)} characters"


BASE_36 = string.ascii_uppercase + string.digits
BASE_62 = string.ascii_letters + string.digits
ALPHABETS = {
    "digits": string.digits,
    "hex": "0123456789abcdef",
    "lower case": string.ascii_lowercase,
    "upper case": string.ascii_uppercase,
    "base32": string.ascii_uppercase + "234567",
    "base36": BASE_36,
    "base62": BASE_62,
    "base64": BASE_62 + "+/",
    "with symbols": BASE_62 + "!@#$%^&*",
}


@pytest.mark.parametrize("alphabet", ALPHABETS)
@pytest.mark.parametrize("prefix", ["", "sk_live_", "id=", "https://a.example/hooks/"])
def test_a_random_token_is_hidden_in_a_value_and_in_a_message(alphabet, prefix):
    rng = random.Random(0)
    for _ in range(50):
        token = "".join(rng.choices(ALPHABETS[alphabet], k=rng.randint(24, 64)))
        assert sent(prefix + token)["actual"].startswith("string of ")
        assert token[-12:] not in sent(None, f"Not {prefix}{token}.")["message"]


PIECES = st.sampled_from(["Bearer", "token", "x7", "Qz", "abcdefghijkl", "123", *" =:@;-.\n"])


@given(st.lists(PIECES, max_size=12).map("".join))
def test_the_shortcut_for_simple_values_misses_no_credential(value):
    spans = [*credentials.labelled(value), *credentials._unlabelled(value)]
    assert credentials.has_credential(value) == bool(spans)

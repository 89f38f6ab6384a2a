import json
import traceback
import uuid
from typing import Annotated, Any, Literal, NamedTuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    Json,
    Secret,
    SecretBytes,
    SecretStr,
    create_model,
    model_validator,
)
from pydantic_core import PydanticCustomError, PydanticKnownError

from common import SECRET, faults, raises, refusal, sent
from skill_errors import Violation, render

SECRET_NAMES = """password Password1 userPassword PASSWORD_HASH passphrase client_secret secretKey
credential credentials accessToken refresh-token csrftoken Authorization X-Api-Key apikey APIKey
api_keys aws_access_key privateKey""".split()  # noqa: SIM905


@pytest.mark.parametrize("name", SECRET_NAMES)
def test_secret_names(name):
    assert faults(dict[str, int], {name: "x"}) == [(f"/{name}", "integer", "[redacted]")]


@pytest.mark.parametrize(
    "name", ["token_url", "max_tokens", "secretary", "key", "api_key_id", "tokenizer"]
)
def test_other_names(name):
    assert faults(dict[str, int], {name: "x"}) == [(f"/{name}", "integer", "x")]


def quote(value):
    shown = value.get_secret_value() if hasattr(value, "get_secret_value") else value
    raise ValueError(f"bad: {shown} {shown!r} {str(shown).upper()} {json.dumps(str(shown))}")


class Quoting(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def check(cls, data):
        quote(data)


class Cat(BaseModel):
    kind: Literal["cat"]


class Dog(BaseModel):
    kind: Literal["dog"]


class Login(NamedTuple):
    password: int


BY_NAME = ConfigDict(loc_by_alias=False)
HIDE = ConfigDict(hide_input_in_errors=True)
FORBID = ConfigDict(extra="forbid")


def model(hint, base=None, **field):
    return create_model("M", __base__=base, code=(hint, Field(**field)))


# Each gives a type and a faulty document, from a secret name and a secret.
PLANTS = {
    "alias": lambda name, s: (model(int, alias=name), {name: s}),
    "below an alias": lambda name, s: (model(list[dict[str, int]], alias=name), {name: [{"a": s}]}),
    "name behind an alias": lambda name, s: (
        create_model("M", password=(int, Field(alias="p"))),
        {"p": s},
    ),
    "beside a missing field": lambda name, s: (model(int), {name: s}),
    "forbidden member": lambda name, s: (create_model("M", __config__=FORBID), {name: s}),
    "SecretStr": lambda name, s: (model(SecretStr, min_length=999), {"code": s}),
    "SecretBytes": lambda name, s: (model(SecretBytes, min_length=999), {"code": s}),
    "Secret": lambda name, s: (model(Secret[int]), {"code": s}),
    "in place of a list": lambda name, s: (model(list[SecretStr]), {"code": s}),
    "in place of a dict": lambda name, s: (model(dict[str, SecretStr]), {"code": s}),
    "hide_input_in_errors": lambda name, s: (create_model("M", __config__=HIDE, n=int), {"n": s}),
    "branch of a union": lambda name, s: (
        model(int | Annotated[SecretStr, Field(min_length=999)]),
        {"code": s},
    ),
    "field of another branch": lambda name, s: (
        model(int) | create_model("N", code=SecretStr, b=int),
        {"code": s},
    ),
    "forbidden name of a secret": lambda name, s: (
        create_model("M", __config__=FORBID, code=(SecretStr, Field(alias="P"))),
        {"code": s},
    ),
    "after-validator": lambda name, s: (
        model(Annotated[SecretStr, AfterValidator(quote)]),
        {"code": s},
    ),
    "before-validator": lambda name, s: (
        model(Annotated[SecretStr, BeforeValidator(quote)]),
        {"code": s},
    ),
    "item below a secret name": lambda name, s: (
        model(Annotated[Any, AfterValidator(quote)], alias=name),
        {name: [s]},
    ),
    "model validator": lambda name, s: (model(SecretStr, Quoting), {"code": s}),
    "model validator and name": lambda name, s: (Quoting, {"a": [{name: s}]}),
    "tag": lambda name, s: (
        model(Cat | Dog, discriminator="kind", alias=name),
        {name: {"kind": s}},
    ),
    "inside Json": lambda name, s: (model(Json[Cat]), {"code": json.dumps({name: s})}),
    "object sent as text": lambda name, s: (
        model(model(SecretStr)),
        {"code": json.dumps({"code": s})},
    ),
    "named tuple": lambda name, s: (Login, [s]),
    "located by name": lambda name, s: (
        create_model("M", __config__=BY_NAME, password=(int, Field(alias="p"))),
        {"p": s},
    ),
    "tuple": lambda name, s: (tuple[Secret[int], int], [s, 1]),
}
NESTS = [
    lambda hint, doc: (list[hint], [doc]),
    lambda hint, doc: (dict[str, hint], {"int": doc}),
    lambda hint, doc: (hint | int, doc),
    lambda hint, doc: (create_model("Outer", inner=hint | None), {"inner": doc}),
]


def check_no_leak(plant, name, secret, nests):
    hint, document = PLANTS[plant](name, secret)
    for nest in nests:
        hint, document = nest(hint, document)
    for data in (document, json.dumps(document)):
        error = refusal(hint, data)
        everything = render(error).body.decode() + "".join(traceback.format_exception(error))
        assert "planted" not in everything.lower()


@pytest.mark.parametrize("plant", PLANTS)
def test_each_place(plant):
    check_no_leak(plant, "password", SECRET, [])


@settings(max_examples=300)
@given(
    st.sampled_from(list(PLANTS)),
    st.sampled_from(SECRET_NAMES),
    st.tuples(st.text(max_size=5), st.text(max_size=300)).map("Planted".join),
    st.lists(st.sampled_from(NESTS), max_size=3),
)
def test_no_planted_secret_is_sent_or_logged(plant, name, secret, nests):
    check_no_leak(plant, name, secret, nests)


def test_the_rest_of_a_message_is_kept():
    def check(value):
        raise ValueError(f"{value['user']} may not use {value['password']} as a password")

    for password in (SECRET, "s", 1234):
        error = refusal(
            Annotated[dict, AfterValidator(check)], {"user": "root", "password": password}
        )
        message = sent(error)["details"]["violations"][0]["message"]
        assert message == "root may not use [redacted] as a password"


@pytest.mark.parametrize("text", ['{"code": "hunter"}', '[{"code": "hunter"}]', "code=hunter"])
@pytest.mark.parametrize(
    "hint",
    [model(SecretStr), list[model(SecretStr)], model(SecretStr) | int, model(SecretStr, Quoting)],
    ids=["object", "array", "union", "validator"],
)
def test_an_object_that_is_sent_as_text_is_not_shown(hint, text):
    assert b"hunter" not in render(refusal(list[hint], [text] * 2)).body


def test_a_missing_secret_is_null():
    assert faults(model(SecretStr), {}) == [("/code", "string", None)]


def test_a_stock_message_tells_nothing_of_a_secret():
    (violation,) = refusal(model(SecretStr, min_length=8), {"code": "at"}).details["violations"]
    assert (
        violation["message"]
        == "Value should have at least 8 items after validation, not [redacted]"
    )


@pytest.mark.parametrize(
    "claim",
    [
        lambda text: PydanticCustomError("string_type", text),
        lambda text: PydanticCustomError("literal_error", text),
        lambda text: PydanticCustomError("greater_than", text),
        lambda text: PydanticCustomError("odd", "Odd", {"expected": text}),
        lambda text: PydanticKnownError("url_parsing", {"error": text}),
    ],
)
def test_a_validators_text_is_scrubbed_whatever_type_it_claims(claim):
    def check(value):
        raise claim(f"Not {value['password']}")

    text = render(refusal(Annotated[dict, AfterValidator(check)], {"password": SECRET})).body
    assert (b"Not [redacted]" in text, SECRET.encode() in text) == (True, False)


def test_a_secret_does_not_garble_pydantics_own_words():
    (violation,) = refusal(model(int), {"code": "x", "password": "integer"}).violations
    assert (violation.expected, "redacted" in violation.message) == ("integer", False)


def test_a_scalar_where_the_pointer_stops_short_of_a_secret_is_redacted():
    unpacks = BeforeValidator(lambda text: {"code": text})
    hint = Annotated[model(SecretStr, min_length=999), unpacks]
    assert faults(list[hint], ["abc"]) == [("/0", "length of at least 999", "[redacted]")]


def quoting(hint):
    def check(value):
        raise ValueError("Not abcd")

    return Annotated[hint, BeforeValidator(check)]


@pytest.mark.parametrize(
    ("hint", "document"),
    [
        (model(Json[model(SecretStr)]), {"code": '{"code": "abcd"}'}),
        (model(Json[Any]), {"code": '{"password": "abcd"}'}),
        (model(Json[Any]), {"code": '[{"a": {"password": ["abcd"]}}]'}),
        (create_model("M", a=Json[Any], b=SecretStr), {"a": "{", "b": "abcd"}),
        (list[model(SecretStr)], [{"code": "abcd"}, {"code": "efgh"}]),
        (dict[str, model(SecretStr)], {"a": {"code": "abcd"}}),
        (model(SecretStr), {"code": SecretStr("abcd")}),
        (create_model("M", password=(str, Field(alias="p"))), {"p": "abcd"}),
        (create_model("M", a=SecretStr, b=Cat | Dog), {"a": "abcd", "b": {}}),
    ],
)
def test_a_validator_cannot_quote_a_secret_from_anywhere_in_the_document(hint, document):
    (violation,) = refusal(quoting(hint), document).violations
    assert violation.message == "Not [redacted]"


@pytest.mark.parametrize(
    "hint", [create_model("M", password=(int, Field(alias="p"))), create_model("M", p=Secret[int])]
)
def test_a_secret_stays_one_when_its_error_is_met_again(hint):
    assert faults(list[hint], [{"p": "x"}] * 2) == [
        (f"/{n}/p", "integer", "[redacted]") for n in (0, 1)
    ]


def test_a_validators_words_are_scrubbed_anew_for_each_document():
    hint = create_model("M", a=quoting(str), password=(str, ""))
    assert refusal(hint, {"a": ""}).violations[0].message == "Not abcd"
    assert refusal(hint, {"a": "", "password": "abcd"}).violations[0].message == "Not [redacted]"


def test_a_tag_whose_field_has_a_secret_name_is_redacted():
    one, two = (create_model(n, password=(Literal[n], Field(alias="p"))) for n in ("a", "b"))
    hint = Annotated[one | two, Field(discriminator="password")]
    assert faults(hint, {"p": "abcd"}) == [("/p", "one of: a, b", "[redacted]")]


def test_a_secret_field_that_is_sent_under_a_name_that_is_forbidden_is_redacted():
    hint = create_model("M", __config__=FORBID, code=(SecretStr, Field(alias="P")))
    assert faults(hint, {"code": "abcd"})[-1] == ("/code", "no such field", "[redacted]")


def test_a_cycle_does_not_stop_the_search_for_secrets():
    document = {"password": "abcd"}
    document["self"] = document
    assert refusal(quoting(dict), document).violations[0].message == "Not [redacted]"


class Pair(NamedTuple):
    code: Annotated[SecretStr, Field(alias="p", min_length=9)]


def log_in(password: Annotated[int, Field(alias="p")]): ...


@pytest.mark.parametrize("hint", [Pair, log_in])
def test_a_secret_argument_is_redacted_under_its_alias(hint):
    ((field, _, actual),) = faults(hint, {"p": "abcd"})
    assert (field, actual) == ("/p", "[redacted]")


def raising(error):
    return BeforeValidator(lambda value: raises(error)())


def said(message, document, hint=Any):
    """Return what is left of a validator's message."""
    check = raising(ValueError(message))
    return refusal(Annotated[hint, check], document).violations[0].message


IDS = [str(uuid.UUID(int=n * 7**40)) for n in range(1200)]


@pytest.mark.parametrize("beside", [[], IDS[:50], IDS], ids=["alone", "some ids", "many ids"])
@pytest.mark.parametrize(
    ("value", "part"),
    [
        ("sk-Zk3v9QpLm2Xr7TnB4wYc8HsD", "sk-Zk3v9"),
        ("Zk3v9QpLm2Xr7TnB4wYc8HsD", "ZK3V9Q"),
        ("Bearer n0tReal", "n0tReal"),
        ("BEARER hunter", "hunter"),
        ("Token abc123", "abc123"),
        ("postgres://app:hunter@db/main", "hunter"),
        ("scott/hunter@db", "hunter"),
        ("Server=db;Password=hunter;", "hunter"),
        ("https://maps.example/api?q=1&key=hunter#top", "hunter"),
        ("https://maps.example/api?q=1&id=hunter2#top", "hunter2"),
        ("sk-Zk3v9QpLm2Xr7TnB4wYc8HsD", "7TnB4wYc8HsD"),
        ("sk-Zk3v9QpLm2Xr7TnB4wYc8HsD", "yc8hsd"),
        ("4111 1111 1111 1234", "1111 1234"),
        ("All work and no play. " * 1000, "All work and no pl"),
        ("All work and no play. " * 1000, "ork and no play. All work and no play."),
        ("All work and no play. " * 1000, "All work and no play. All work and no"),
        ("  Déjà vu. " * 20, "D\\u00e9j\\u00e0 vu.   D\\u00e9j\\u00e0 vu."),
    ],
    ids=lambda text: text[:20],
)
@pytest.mark.parametrize("name", ["note", "password"])
def test_a_quoted_part_is_hidden(name, value, part, beside):
    assert said(f"Not ({part})", {name: value, "ids": beside}) == "Not ([redacted])"


@pytest.mark.parametrize("beside", [[], IDS], ids=["alone", "many ids"])
@pytest.mark.parametrize(
    ("secret", "part"),
    [
        pytest.param("https://maps.example/api?q=1&id=hunter#top", "q=1&id=hunter", id="query"),
        pytest.param("https://maps.example/api?q=1&id=hunter#top", "hunter", id="setting"),
        pytest.param("078-05-1120", "078051120", id="bare digits"),
        pytest.param("078-05-1120", "051120", id="last bare digits"),
        pytest.param("GB82 1234 5698 7654 32", "8212345698765432", id="digits among letters"),
        pytest.param("correct horse battery", "correct horse", id="first words"),
        pytest.param("correct horse battery", "orse battery", id="last words"),
        pytest.param("Wintergreen", "Winter", id="start of a word"),
        pytest.param("секретноеслово", "секретное", id="not ASCII"),
    ],
)
def test_any_telling_part_of_a_secret_is_hidden(secret, part, beside):
    document = {"access_tokens": [*beside, secret]}
    assert said(f"Not {part} here", document) == "Not [redacted] here"


def said_beside(message, others):
    """Return what is left of a message about one field, when the request has `others` too."""
    hint = create_model("M", a=Annotated[int, raising(ValueError(message))])
    return refusal(hint, {"a": 1, **others}).violations[0].message


@pytest.mark.parametrize(
    ("others", "quoted"),
    [
        pytest.param(
            {"rows": [*({"n": n} for n in IDS), {"password": "hunter"}]}, "hunter", id="password"
        ),
        pytest.param({"ids": IDS}, IDS[-1], id="id"),
        pytest.param({"ids": IDS, "db": "postgres://app:n0tReal@db"}, "n0tReal", id="part"),
        pytest.param(
            {"ids": IDS, "text": "All work and no play. " * 9}, "All work and no play", id="text"
        ),
    ],
)
def test_a_message_cannot_quote_another_member_of_a_large_request(others, quoted):
    assert said_beside(f"Not {quoted}", others) == "Not [redacted]"


PROSE = "My doctor says that I should rest for a week, and then come back to see her again. " * 2


@pytest.mark.parametrize("count", [10, 1500])
@pytest.mark.parametrize(
    "filler",
    ["item-{}", "My doctor says that line {} is as it should be", "{} come back to see her again."],
    ids=["ids", "the same start", "the same end"],
)
@pytest.mark.parametrize(
    ("value", "quoted"),
    [
        pytest.param(PROSE, PROSE.strip(), id="prose"),
        pytest.param(PROSE, PROSE[:40].upper(), id="its start"),
        pytest.param(PROSE, PROSE.strip()[-45:], id="its end"),
        pytest.param("My doctor\n" + PROSE, "My doctor\\n" + PROSE[:40], id="escaped"),
        pytest.param("4111111111111234", "111234", id="the end of a number"),
        pytest.param("password:hunter", "password:hunter", id="a setting"),
        pytest.param("postgres://app:n0tReal@db", "n0tReal", id="a URL's password"),
    ],
)
def test_a_quote_is_taken_out_however_many_strings_come_before_it(value, quoted, filler, count):
    others = {"lines": [*map(filler.format, range(count)), value]}
    assert said_beside(f"Not ({quoted})", others) == "Not ([redacted])"


def test_a_message_may_name_the_site_of_many_urls():
    message = "Each must be under https://example.com/"
    assert said_beside(message, {"urls": [f"https://example.com/?id={n}" for n in IDS]}) == message


@pytest.mark.parametrize(
    ("message", "others"),
    [
        pytest.param("It must not be None", {"code": "f(token=None)"}, id="code"),
        pytest.param("We cannot translate it", {"text": "Translated by me. " * 9}, id="start"),
        pytest.param("Use at most 100000", {"url": "/a?key=n0tReal&limit=100000"}, id="end"),
        pytest.param("Keys start with sk_live_", {"api_key": "sk_live_Zk3v9QpL"}, id="prefix"),
        pytest.param("The password needs a symbol", {"pwd": "password123"}, id="name"),
        pytest.param("The year is 2024", {"password": "Summer2024"}, id="a few digits"),
    ],
)
def test_a_word_is_kept_though_another_value_holds_it(message, others):
    assert said_beside(message, others) == message


@pytest.mark.parametrize("mark", [{"format": "password"}, {"writeOnly": True}], ids=str)
def test_json_schema_extra_marks_a_secret(mark):
    item = Annotated[int, Field(json_schema_extra=mark)]
    on_field = model(int, json_schema_extra=mark)
    assert faults(on_field, {"code": "abcd"}) == [("/code", "integer", "[redacted]")]
    assert faults(list[item | None], ["abcd"]) == [("/0", "integer", "[redacted]")]
    assert said("Not abcd", {"code": "abcd"}, on_field) == "Not [redacted]"


@pytest.mark.parametrize(
    ("document", "left"),
    [
        ({"session": {"turn": 1, "limit": 10}}, "at least 1 and at most 10"),
        ({"session": [{"turn": 1}], "password": "least1234"}, "at least 1 and at most 10"),
        ({"session": {"pin": 1, "mode": "most"}}, "at least [redacted] and at [redacted] 10"),
        ({"pins": [10]}, "at least 1 and at most [redacted]"),
        ({"session": {"turn": SecretStr("1")}}, "at least [redacted] and at most 10"),
    ],
)
def test_a_short_value_is_hidden_only_if_its_own_name_or_type_is_secret(document, left):
    assert said("at least 1 and at most 10", document) == left


def test_a_short_value_with_a_secret_type_is_hidden_below_a_secret_name():
    hint = create_model("M", session=create_model("S", turn=Secret[int], limit=int))
    document = {"session": {"turn": 1, "limit": 10}}
    assert said("from 1 to 10", document, hint) == "from [redacted] to 10"


def test_a_secret_that_starts_another_is_hidden():
    assert said("Not abcd-y", {"pins": ["abcd", "abcd-x"]}) == "Not [redacted]-y"


def test_a_part_of_the_refused_value_is_hidden_beside_too_many_secrets_to_take_apart():
    hint = create_model("M", a=Annotated[str, raising(ValueError("Not hunter"))])
    document = {"passwords": [f"user: {id_}" for id_ in IDS * 2], "a": "app:hunter@db"}
    assert refusal(hint, document).violations[0].message == "Not [redacted]"


def test_a_validator_cannot_quote_an_unknown_member():
    check = raising(ValueError("Not hunter2!"))
    hint = create_model("M", __config__=FORBID, a=Annotated[int, check])
    assert refusal(hint, {"a": 1, "pasword": "hunter2!"}).violations[0].message == "Not [redacted]"


def test_the_reason_in_one_of_pydantics_errors_is_scrubbed_each_time():
    check = raising(PydanticKnownError("uuid_parsing", {"error": "abcd"}))
    hint = create_model("M", a=Annotated[uuid.UUID, check])
    assert refusal(hint, {"a": 1}).violations[0].message.endswith(", abcd")
    assert refusal(hint, {"a": 1, "pin": "abcd"}).violations[0].message.endswith(", [redacted]")


def test_one_secret_among_thousands_is_still_removed_from_a_text():
    tokens = [f"Word{n}-and-more" for n in range(3000)]
    violation = Violation("/access_tokens", "known tokens", tokens, f"Unknown: {tokens[2500]}.")
    assert violation.to_dict()["message"] == "Unknown: [redacted]."

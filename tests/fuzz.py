"""Fuzz the four functions that take strangers' input, unseeded, for a given time each."""

import argparse
import json
import time

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from skill_errors import SkillError, render, validate, validate_descriptor
from skill_errors.client import parse_error
from strategies import ANY_TEXT, ANYTHING, CASES, JSON, TYPES
from support import ENVELOPES, ROOT, resolve, strict_loads

# A property takes its settings when it is defined.
settings.register_profile(
    "fuzz", database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("fuzz")

from core import test_client, test_render, test_secrets, test_validate  # noqa: E402

DESCRIPTOR = (ROOT / "tests" / "samples" / "descriptor.json").read_bytes()
SPLICES = st.binary(max_size=4) | st.sampled_from(
    [b"NaN", b"1e999", b"\\ud800", b"null", b"[", b'"', b"\xef\xbb\xbf"]
)


@st.composite
def damaged(draw, originals):
    data = bytearray(draw(originals))
    for _ in range(draw(st.integers(0, 3))):
        start = draw(st.integers(0, len(data)))
        data[start : start + draw(st.integers(0, 8))] = draw(SPLICES)
    return bytes(data)


@st.composite
def edited_descriptors(draw):
    document = json.loads(DESCRIPTOR)
    for _ in range(draw(st.integers(1, 3))):
        place = document
        while place:
            key = draw(
                st.sampled_from(list(place) if isinstance(place, dict) else range(len(place)))
            )
            if not isinstance(place[key], dict | list) or draw(st.booleans()):
                place[key] = draw(JSON | ANY_TEXT)
                break
            place = place[key]
    return document


def answers_or_refuses(function, *arguments):
    try:
        return function(*arguments)
    except SkillError as error:
        assert len(render(error).body) <= 256 * 1024
        assert strict_loads(render(error).body)["error"]["code"] == error.code
        return error


@given(
    st.integers(400, 599),
    damaged(st.sampled_from([json.dumps(e).encode() for e in ENVELOPES])),
    ANY_TEXT,
)
def damaged_replies(status, body, header):
    error = parse_error(status, body, {"Retry-After": header})
    assert render(error).status == status
    strict_loads(render(error).body)


@given(CASES, st.data())
def damaged_bodies(case, data):
    answers_or_refuses(validate, case[0], data.draw(damaged(st.just(json.dumps(case[1]).encode()))))


@given(TYPES, ANYTHING)
def odd_objects(model, value):
    answers_or_refuses(validate, model, value)


@given(damaged(st.just(DESCRIPTOR)) | edited_descriptors())
def damaged_descriptors(data):
    result = answers_or_refuses(validate_descriptor, data)
    if not isinstance(result, SkillError):
        assert result.model_dump() == (data if isinstance(data, dict) else json.loads(data))
    elif isinstance(data, dict):
        for violation in result.details.get("violations", ()):
            resolve(data, violation["field"].rpartition("/")[0])


TARGETS = {
    "render": [
        test_render.test_any_details_render_to_strict_json,
        test_render.test_any_text_stays_inside_its_header,
    ],
    "parse_error": [test_client.test_no_reply_breaks_the_callers_limits, damaged_replies],
    "validate": [
        test_validate.test_every_pointer_resolves_to_the_faulty_value,
        test_secrets.test_no_planted_secret_is_sent_or_logged,
        damaged_bodies,
        odd_objects,
    ],
    "validate_descriptor": [damaged_descriptors],
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=TARGETS, help=", ".join(TARGETS))
    parser.add_argument("--seconds", type=int, default=180)
    arguments = parser.parse_args()
    for name in arguments.targets:
        end, rounds = time.monotonic() + arguments.seconds, 0
        while time.monotonic() < end:
            rounds += 1
            for check in TARGETS[name]:
                check()
        print(f"{name}: no finding in {rounds} rounds", flush=True)

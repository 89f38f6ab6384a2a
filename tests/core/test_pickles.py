"""What users stored with an earlier release opens whole, and allows no more retries than it did."""

import base64
import json
import pickle
from importlib import import_module

import pytest

from common import IF_IDEMPOTENT, NEVER, ROOT, retried
from skill_errors import Responder, SkillError, to_envelope, upstream

STORED = {
    f"{n}: {name}": stored
    for n in (1, 2, 3)
    for name, stored in json.loads((ROOT / f"tests/samples/format-{n}.json").read_bytes()).items()
}


STORED |= {
    f"{name}, by Celery": stored | {"pickle": None}
    for name, stored in STORED.items()
    if "celery" in stored
}


def opened(name):
    if pickled := STORED[name]["pickle"]:
        return pickle.loads(base64.b64decode(pickled))
    result = STORED[name]["celery"]  # rebuilt as Celery does, which need not be installed
    return getattr(import_module(result["exc_module"]), result["exc_type"])(*result["exc_message"])


@pytest.mark.parametrize("name", STORED)
def test_an_error_opens_whole(name):
    error, was = opened(name), STORED[name]
    member = was["envelope"]["error"]
    details = error.to_dict()["error"].get("details", {})
    assert (type(error).__name__, error.status) == (was["class"], was["status"])
    assert (error.code, error.message) == (member["code"], member["message"])
    assert list(map(list, error.headers)) == was["headers"]
    assert details | {"retry_if_idempotent": 0} == member.get("details", {}) | {
        "retry_if_idempotent": 0
    }


@pytest.mark.parametrize("name", STORED)
def test_an_error_is_retried_as_it_was_even_after_another_queue(name):
    error = opened(name)
    for twin in (error, pickle.loads(pickle.dumps(error)), SkillError.from_dict(error.to_dict())):
        assert list(retried(twin)) == STORED[name]["retried"]


@pytest.mark.parametrize("name", STORED)
def test_an_envelope_opens_whole(name):
    envelope = STORED[name]["envelope"]
    assert SkillError.from_dict(envelope).to_dict() == envelope


def test_a_received_error_is_still_not_relayed():
    assert Responder().resolve(opened("1: own code at 429")).code == "ENDPOINT_UNREACHABLE"
    for name in ("2: received 401", "3: received 401", "3: received 401, by Celery"):
        assert Responder().resolve(opened(name)) is None


@pytest.mark.parametrize("kept", ["", ", by Celery"])
def test_a_declaration_finds_the_stored_wait_and_the_stored_ban(kept):
    def hint(name):
        return to_envelope(opened(f"3: {name}{kept}"), idempotent=True)["error"]["retry"]

    assert hint("upstream's wait") == {"suggested_delay_ms": 7000, "max_attempts": 3}
    assert hint("forbidden")["max_attempts"] == 0


def test_a_stored_ban_holds_and_a_stored_declaration_does_not():
    banned = to_envelope(opened("2: received under a ban"), idempotent=True)
    declared = to_envelope(opened("2: received under a declaration"))
    assert [retried(SkillError.from_dict(e)) for e in (banned, declared)] == [NEVER, IF_IDEMPOTENT]


def test_our_own_error_is_not_taken_for_an_upstreams():
    error = opened("2: withheld")
    with pytest.raises(SkillError) as caught, upstream():
        raise error
    assert caught.value is error


def test_the_choices_in_a_received_violation_keep_the_name_that_0_3_0_stored():
    assert pickle.loads(b"cskill_errors._core.violation\nChoices\n.")("one of: a") == "one of: a"


def test_a_providers_own_error_gains_no_hint():
    error = SkillError()
    error.__setstate__({"code": "QUOTA", "status": 429})
    assert error.retry is None

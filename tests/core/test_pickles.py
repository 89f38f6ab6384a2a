"""What users stored with release 0.1.0 opens whole, and allows no more retries than it did."""

import base64
import json
import pickle

import pytest

from skill_errors import Responder, SkillError
from support import ROOT, retried

STORED = json.loads((ROOT / "tests" / "samples" / "format-1.json").read_bytes())


def opened(name):
    return pickle.loads(base64.b64decode(STORED[name]["pickle"]))


@pytest.mark.parametrize("name", STORED)
def test_a_pickle_opens_whole(name):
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
def test_a_pickle_is_retried_as_it_was_even_after_another_queue(name):
    error = opened(name)
    for twin in (error, pickle.loads(pickle.dumps(error)), SkillError.from_dict(error.to_dict())):
        assert list(retried(twin)) == STORED[name]["retried"]


@pytest.mark.parametrize("name", STORED)
def test_an_envelope_opens_whole(name):
    envelope = STORED[name]["envelope"]
    assert SkillError.from_dict(envelope).to_dict() == envelope


def test_a_received_error_is_still_not_relayed():
    assert Responder().resolve(opened("own code at 429")).code == "ENDPOINT_UNREACHABLE"


def test_a_providers_own_error_gains_no_hint():
    error = SkillError()
    error.__setstate__({"code": "QUOTA", "status": 429})
    assert error.retry is None

"""Helpers that need no framework."""

import json
from pathlib import Path

import pytest

from skill_errors import (
    AuthRequiredError,
    EndpointUnreachableError,
    ExecutionTimeoutError,
    PermissionDeniedError,
    Retry,
    SkillNotFoundError,
    SkillValidationError,
    VersionIncompatibleError,
    Violation,
    deadline,
    render,
    upstream,
    validate,
)
from skill_errors.client import RetryPolicy

SUPPORT = Path(__file__).parent
ROOT = SUPPORT.parent.parent
ENVELOPES = json.loads((ROOT / "tests" / "samples" / "envelopes.json").read_bytes())
SECRET = "s3cr3t-Planted"
NEVER, IF_IDEMPOTENT, ALWAYS = (False, False), (False, True), (True, True)
BAN = Retry(max_attempts=0)
banning = deadline(ms=60_000, retry=BAN)


def refused(**options):
    with upstream(**options):
        raise ConnectionRefusedError


def retried(error):
    """Whether a consumer repeats the call: by default, and if it knows it to be idempotent."""
    policies = RetryPolicy(), RetryPolicy(idempotent=True)
    return tuple(policy.delay_ms(error, 1) is not None for policy in policies)


def examples():
    """The protocol's examples as a provider would raise them, each with its envelope."""
    first, *rest = (envelope["error"]["details"] for envelope in ENVELOPES)
    classes = (
        AuthRequiredError,
        PermissionDeniedError,
        SkillNotFoundError,
        ExecutionTimeoutError,
        EndpointUnreachableError,
        VersionIncompatibleError,
    )
    violations = [Violation(**violation) for violation in first["violations"]]
    errors = [SkillValidationError("Skill descriptor validation failed", violations=violations)]
    errors += [cls(**details) for cls, details in zip(classes, rest, strict=True)]
    return list(zip(errors, ENVELOPES, strict=True))


def strict_loads(body):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    document = json.loads(body.decode(), parse_constant=refuse)
    json.dumps(document, ensure_ascii=False).encode()  # no lone surrogates
    return document


def sent(error):
    """The `error` member, as it goes on the wire."""
    return strict_loads(render(error).body)["error"]


def refusal(model, data):
    with pytest.raises(SkillValidationError) as caught:
        validate(model, data)
    return caught.value


def brief(violations):
    return [(v["field"], v["expected"], v["actual"]) for v in violations]


def faults(model, data):
    return brief(sent(refusal(model, data))["details"]["violations"])


def resolve(document, pointer):
    """Follow a JSON Pointer, as RFC 6901 says."""
    for step in pointer.split("/")[1:]:
        key = step.replace("~1", "/").replace("~0", "~")
        if isinstance(document, list):
            assert key.isdigit()
            key = int(key)
        else:
            assert isinstance(document, dict)
        document = document[key]
    return document


def raises(exc):
    def action(*_):
        raise exc

    return action

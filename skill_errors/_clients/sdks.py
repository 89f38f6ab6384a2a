"""The status and the wait that an SDK's exception stands for."""

from typing import Any

from skill_errors._core.class_names import is_a
from skill_errors._core.errors import SkillError

from .responses import parse_error, read_error

# The HTTP status that gRPC's own documentation gives each code that is the server's failure.
_GRPC_STATUSES = {
    "RESOURCE_EXHAUSTED": 429,
    "UNKNOWN": 500,
    "INTERNAL": 500,
    "DATA_LOSS": 500,
    "UNAVAILABLE": 503,
    "DEADLINE_EXCEEDED": 504,
}
# Most of AWS's services throttle with a 400, whose code holds one of these.
_AWS_THROTTLING = ("Throttl", "TooManyRequests", "ThroughputExceeded", "RequestLimitExceeded")


def sdk_error(exc: Any) -> SkillError | None:
    """Make the error for an answer that openai, anthropic, boto3 or grpc raised."""
    if is_a(exc, "openai.APIStatusError", "anthropic.APIStatusError") and exc.status_code >= 400:
        error = read_error(exc.response)
        error.headers = (*_wait(exc.response.headers.get("retry-after-ms")), *error.headers)
        return error
    if is_a(exc, "boto3.S3UploadFailedError"):  # boto3 raises it while handling the answer
        return sdk_error(exc.__context__)
    if is_a(exc, "botocore.ClientError"):
        answer = exc.response.get("ResponseMetadata", {})
        code = str(exc.response.get("Error", {}).get("Code"))
        throttled = any(word in code for word in _AWS_THROTTLING)
        status = 429 if throttled else answer.get("HTTPStatusCode", 0)
        return parse_error(status, None, answer.get("HTTPHeaders"))
    if is_a(exc, "grpc.RpcError") and hasattr(exc, "code"):
        pushback = dict(list(exc.trailing_metadata() or ())).get("grpc-retry-pushback-ms")
        return parse_error(_GRPC_STATUSES.get(exc.code().name, 400), None, _wait(pushback))
    return None


def _wait(milliseconds: str | None) -> tuple[tuple[str, str], ...]:
    """Write a wait in milliseconds as a Retry-After header."""
    whole = (milliseconds or "").partition(".")[0]
    return (("Retry-After", f"{float(whole) / 1000:.3f}"),) if whole.isdecimal() else ()

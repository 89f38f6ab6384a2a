"""Calls from a provider to the services that it depends on."""

from collections.abc import Iterator

from skill_errors._core import marks
from skill_errors._core.deadline import ban_retries, expired_deadline, retries_are_banned
from skill_errors._core.decision import apply_ban, lower
from skill_errors._core.errors import SkillError
from skill_errors._core.http_clients import held_exceptions
from skill_errors._core.introspection import raise_instead
from skill_errors._core.levels import copy_of
from skill_errors._core.relay import is_outage, relay
from skill_errors._core.retry import Retry, check_hint, retry_after_ms
from skill_errors._core.urls import hide_url_secrets

from .any_sdk import classify_any
from .exceptions import classify


class upstream:  # noqa: N801 - named as contextlib names its managers
    """A `with` block that turns another service's failure into your own 502 or 504.

    A failure is a timeout, a failed connection, or a status of 408, 429 or 5xx, from any HTTP
    client or SDK. It is logged with its traceback under an `error_id`, and nothing of the
    service's URL or text is sent. If the service refuses your request, as with a 401, the
    exception passes through and your caller gets a 500.

    A `SkillError` that you raise in the block counts as the service's failure if its status is
    408, 429 or 5xx. Any other is sent as it is, and so is your framework's HTTP exception.

    Args:
        retry: `Retry(max_attempts=0)` forbids a retry of whatever leaves this block, or leaves a
            `deadline` around it later. It takes no other hint, as only a view can allow a retry.

    Raises:
        ExecutionTimeoutError: The service timed out.
        EndpointUnreachableError: The service could not be reached, was busy, or failed.
        TypeError, ValueError: `retry` does not forbid a retry.
    """

    __slots__ = ("_bans",)

    def __init__(self, *, retry: Retry | None = None) -> None:
        if retry is not None and check_hint(retry).max_attempts != 0:
            raise ValueError(
                "upstream takes only retry=Retry(max_attempts=0). "
                "To allow a retry, put @deadline(ms=..., retry=...) on the view."
            )
        self._bans = retry is not None

    def __enter__(self) -> None:
        if self._bans:
            ban_retries()

    def __exit__(self, kind: object, exc: BaseException | None, traceback: object) -> None:
        if isinstance(exc, Exception):
            hide_url_secrets(exc)
            raise_instead(exc, self._replace, exc)

    def _replace(self, exc: BaseException) -> BaseException:
        ours = _converted(exc)
        is_banned = self._bans or (ours is not exc and retries_are_banned())
        return apply_ban(ours) if is_banned else ours


def _converted(exc: BaseException) -> BaseException:
    failure = _error_behind(exc)
    if failure is None:
        return exc
    if marks.is_from_library(failure):
        return exc if failure is exc else lower(copy_of(failure), exc)
    if is_outage(failure) or _is_rate_limit(failure):
        error = relay(failure, exc)
        # A client that was given remaining_ms() has only noticed our own deadline for us.
        if (error.status == 504 or _timed_out(exc)) and (late := expired_deadline()):
            late.details["error_id"] = error.details["error_id"]
            return lower(late, error)
        return error
    if failure is exc and marks.is_from_document(failure):
        failure = copy_of(failure)
        marks.set_received(failure)
        return failure
    return exc


def _is_rate_limit(failure: SkillError) -> bool:
    """Return whether a service has sent a rate limit as a 403, as GitHub does."""
    has_wait = retry_after_ms(failure.headers) is not None
    return failure.status == 403 and has_wait and marks.is_received(failure)


def _error_behind(exc: BaseException) -> SkillError | None:
    """Return the failure that `exc` is, or that it was explicitly raised `from`."""
    causes = list(_causes_of(exc))
    for cause in causes:
        if error := cause if isinstance(cause, SkillError) else classify(cause):
            return error
    return classify_any(causes)


def _causes_of(exc: BaseException | None) -> Iterator[Exception]:
    """Yield `exc`, and then each exception that the last was raised `from`."""
    seen = set()
    while isinstance(exc, Exception) and id(exc) not in seen:
        seen.add(id(exc))
        yield exc
        exc = exc.__cause__


def _timed_out(exc: BaseException) -> bool:
    return any("Timeout" in type(held).__name__ for held in held_exceptions(exc))

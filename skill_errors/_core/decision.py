"""The decision whether an error invites a retry.

A retry repeats the whole request, so it can charge a card twice. An error therefore invites one
only for a plain raise, a hint of the application's own, a rate limit, or a declared request.
Otherwise its hint is withheld, or forbids a retry: see `Level`. The errors that we make ourselves,
in `deadline`, `relay` and `http_error`, start out withheld.

A *ban* is `retry=Retry(max_attempts=0)` on `deadline` or `upstream`. A request is *declared* safe
to repeat by the `idempotent` option, or by `idempotent=True` or an inviting `retry=` on the
`deadline` of its view.
"""

from collections.abc import Callable
from typing import NamedTuple

from . import marks
from .introspection import chain_of, leaves_of
from .levels import (
    Error,
    HintedError,
    Level,
    copy_of,
    forbid,
    has_own_hint,
    is_forbidden,
    level_of,
    level_over_http,
    set_level,
)
from .retry import FINAL_CODES, Retry, complete


class Sending(NamedTuple):
    """What is known only when an error is about to be sent."""

    deadline_bans: bool  # a `deadline` that is still running has a ban, or had one beneath it
    view_bans: bool  # the `deadline` of the request's view has a ban
    is_in_request: bool  # false in `to_envelope`
    declared_hint: Callable[[], Retry | None]  # returns a hint if the request is declared


def lower(error: Error, exc: BaseException | None = None, *, in_mid_work: bool = False) -> Error:
    """Return `error`, or a copy whose hint allows less. The first rule that fits holds.

    It goes by the exceptions alone, so it also suits an error that is only read or stored.

    Args:
        error: The error, as it was raised or made.
        exc: The exception that the error stands for, if that is not the error itself.
        in_mid_work: Whether the caller knows that the work may have begun.
    """
    # A refusal is never retried, and another service's error keeps the hint that it came with.
    if error.code in FINAL_CODES or marks.is_received(error):
        return error
    exc = error if exc is None else exc

    # 1. A ban forbids a retry.
    if marks.is_banned(exc):
        return _forbidden(error)

    # 2. An error that nobody may retry, such as a 402 or a 500, stays as it is.
    level = level_over_http(error)
    if level is Level.NEVER:
        return error

    # 3. A hint that the application wrote invites a retry.
    if level is Level.ALWAYS and has_own_hint(error):
        return error

    # 4. An error that rewords a forbidden failure forbids a retry too.
    chain = list(chain_of(exc))
    earlier = [each for each in chain if each is not error]
    if any(map(_bans_retry, earlier)):
        return _forbidden(error)

    # 5. The default hint and a 429 invite a retry, unless the work may have begun.
    has_default_hint = level is Level.ALWAYS and error.status != 429
    work_may_have_begun = (
        in_mid_work
        or any(map(marks.is_mid_stream, chain))
        or any(map(_is_withheld_or_received, earlier))
        or (has_default_hint and _follows_another_exception(error))
    )
    return _withheld(error) if work_may_have_begun else error


def decide(error: Error, exc: BaseException | None, sending: Sending) -> Error:
    """Return `error`, or a copy with the hint to send. Only here can a hint come to allow more."""
    exc = error if exc is None else exc
    if sending.deadline_bans or (sending.view_bans and not _is_early_rate_limit(error, exc)):
        return _forbidden(error)
    error = lower(error, exc, in_mid_work=not sending.is_in_request)
    if level_over_http(error) is not Level.IF_IDEMPOTENT:
        return error
    hint = sending.declared_hint()
    return _invited(error, hint) if hint else _withheld(error)


def apply_ban(exc: BaseException) -> BaseException:
    """Return what to raise in place of `exc` as it leaves a ban."""
    if isinstance(exc, HintedError) and not (exc.code in FINAL_CODES or is_forbidden(exc)):
        exc = _forbidden(exc).with_traceback(exc.__traceback__)
    marks.set_banned(exc)  # for an error that is made from it later
    return exc


def _is_early_rate_limit(error: HintedError, exc: BaseException) -> bool:
    """Return whether the error is a 429 with no sign that the view has run."""
    return error.status == 429 and not any(
        marks.is_mid_stream(each) or (each is not error and _bans_retry(each))
        for each in chain_of(exc)
    )


def _bans_retry(exc: BaseException) -> bool:
    return marks.is_banned(exc) or (isinstance(exc, HintedError) and is_forbidden(exc))


def _is_withheld_or_received(exc: BaseException) -> bool:
    if not isinstance(exc, HintedError):
        return False
    return marks.is_received(exc) or level_of(exc) is Level.IF_IDEMPOTENT


def _follows_another_exception(error: HintedError) -> bool:
    """Return whether the error was raised `from` another exception, or while handling one."""
    for exc in (error.__cause__, error.__context__):
        # Code that unwraps a task group raises the error while it handles the error's own group.
        if exc is not None and all(leaf is not error for leaf in leaves_of(exc)):
            return True
    return False


# These change only a copy, as the application may raise the error again.


def _forbidden(error: Error) -> Error:
    error = copy_of(error)
    forbid(error)
    return error


def _withheld(error: Error) -> Error:
    if level_of(error) is Level.IF_IDEMPOTENT:
        return error
    error = copy_of(error)
    set_level(error, Level.IF_IDEMPOTENT)
    return error


def _invited(error: Error, declared: Retry) -> Error:
    """Take each number from the declaration, else from the error, else from its class."""
    error = copy_of(error)
    delay = error.retry.suggested_delay_ms if error.retry else None
    usual = complete(Retry(delay, error._attempts), type(error).retry)
    set_level(error, Level.ALWAYS)
    error.retry = complete(declared, usual)
    return error

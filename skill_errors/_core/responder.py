"""The object that adapters call: it decides what each exception becomes."""

import copy
from collections.abc import Callable
from typing import Any, Unpack

from .errors import EndpointUnreachableError, ExecutionTimeoutError, SkillError
from .headers import challenge, listed, with_default
from .log import log_failure, logger
from .options import (
    OnError,
    Options,
    check_names,
    read_auth,
    read_callback,
    read_exceptions,
    read_paths,
)
from .render import Rendered, render
from .retry import RETRYABLE_CODES, Repeat, Retry, complete, hint_from_header, repeat_of, set_repeat
from .status import renamed_codes

Translate = Callable[[Exception, Any], SkillError | None]


class Responder:
    """Turns exceptions into responses, under one application's options.

    Args:
        translate: `translate(exception, request)` gives the error that one of the framework's
            own exceptions stands for, or None.
        path_of: Gives a request's path. By default the request is the path itself.
        options: See `Options`.

    Raises:
        TypeError, ValueError: An option is unknown or wrong.
    """

    def __init__(
        self,
        translate: Translate | None = None,
        path_of: Callable[[Any], str] = str,
        /,
        **options: Unpack[Options],
    ) -> None:
        check_names(options)
        self._translate = translate
        self._path_of = path_of
        self._prefixes = read_paths(options.get("paths"))
        self._converters = read_exceptions(options.get("exceptions"))
        self._auth = read_auth(options.get("auth"))
        self._edition = options.get("edition", "blueprint")
        renamed_codes(self._edition)  # refuses an unknown one
        self._on_error: OnError | None = read_callback(
            "on_error", options.get("on_error"), "error, exc, request"
        )

    @property
    def known_exceptions(self) -> tuple[type[Exception], ...]:
        """The classes, other than the framework's own, that `respond` may answer."""
        return (SkillError, ExceptionGroup, *self._converters)

    def covers(self, request: Any) -> bool:
        """Tell whether framework errors and crashes become envelopes for this request."""
        return self._prefixes is None or f"{self._path_of(request)}/".startswith(self._prefixes)

    def answer(
        self, exc: Exception, request: Any = "/", *, debug: bool = False, traceback: bool = False
    ) -> Rendered | None:
        """Give the response for any exception, or None if the framework is to deal with it.

        Call it once for a failure, and send what it gives: it logs, and calls `on_error`.

        Args:
            exc: What was raised.
            request: Whatever `translate` and `path_of` understand.
            debug: Whether the framework would show its debugger, which then keeps a crash.
            traceback: Set it where neither the framework nor the server prints a crash.
        """
        rendered = self.respond(exc, request)
        if rendered is None and not debug and self.covers(request):
            return self.crash(exc, request, traceback=traceback)
        return rendered

    def respond(self, exc: Exception, request: Any = "/") -> Rendered | None:
        """Do as `answer` does, but give None for a crash, so that the framework sees it."""
        error = self.resolve(exc, request)
        return None if error is None else self.render(error, exc, request)

    def crash(
        self, exc: BaseException, request: Any = None, *, traceback: bool = False
    ) -> Rendered:
        """Log an unexpected exception under a new id, and render the 500 that has that id."""
        error_id = log_failure(f"Unhandled {type(exc).__name__}", exc if traceback else None)
        rendered = self.render(SkillError(details={"error_id": error_id}), exc, request)
        rendered.is_crash = True
        return rendered

    def resolve(self, exc: Exception, request: Any = "/") -> SkillError | None:
        """Give the error that `exc` stands for, or None if it is a crash or not ours."""
        if isinstance(exc, SkillError) and exc._origin != "received" and not self._converters:
            return exc  # the usual case, without the work below
        errors = self._errors_in(exc, request)
        if errors is None:
            return None
        if len(errors) == 1:
            return _as_ours(errors[0])
        # A retry repeats every part of a group, so we send the first that allows the least.
        return min(map(_as_ours, errors), key=repeat_of)

    def render(
        self, error: SkillError, exc: BaseException | None = None, request: Any = None
    ) -> Rendered:
        """Render `error` under the options, and tell `on_error` of it."""
        if self._auth:
            error = self._with_auth(error)
        rendered = render(error, edition=self._edition)
        if self._on_error is not None:
            try:
                self._on_error(error, exc, request)
            except Exception:
                logger.warning("The on_error function failed", exc_info=True)
        return rendered

    def _errors_in(self, exc: Exception, request: Any) -> list[SkillError] | None:
        """List the error for `exc`, or for each part of a group. One crash makes all a crash."""
        error = self._convert(exc) if self._converters else None
        if error is None and isinstance(exc, SkillError):
            error = exc
        if error is not None:
            return [error] if error._origin != "received" or is_outage(error) else None
        if isinstance(exc, ExceptionGroup):
            parts = [self._errors_in(part, request) for part in exc.exceptions]
            return None if None in parts else [error for part in parts for error in part or ()]
        if self._translate and self.covers(request) and (error := self._translate(exc, request)):
            return [error]
        return None

    def _with_auth(self, error: SkillError) -> SkillError:
        """Add what the caller needs to get credentials that will do."""
        details = error.details
        if error.code == "AUTH_REQUIRED" and "required_auth_type" not in details:
            error = copy.copy(error)  # the application may raise one instance again and again
            error.details = self._auth | details
        elif (
            error.status == 403
            and details.get("required_scopes")
            and self._auth["required_auth_type"] == "oauth2"
        ):
            error = copy.copy(error)
            needed = challenge("oauth2", details["required_scopes"], "insufficient_scope")
            error.headers = tuple(with_default(listed(error.headers), "WWW-Authenticate", needed))
        return error

    def _convert(self, exc: Exception) -> SkillError | None:
        cls = next((cls for cls in type(exc).__mro__ if cls in self._converters), None)
        if cls is None:
            return None
        convert = self._converters[cls]
        try:
            # An error class would take the exception for its message, and send its text.
            is_class = isinstance(convert, type) and issubclass(convert, SkillError)
            error = convert() if is_class else convert(exc)
            if not isinstance(error, SkillError):
                raise TypeError(f"it returned {type(error).__name__}, not a SkillError")
        except Exception:
            logger.warning(
                "The function for %s in `exceptions` failed", cls.__name__, exc_info=True
            )
            return None
        return error


def _as_ours(error: SkillError) -> SkillError:
    return relay(error, error._declared) if error._origin == "received" else error


# What another service's error becomes for our own caller, and the hint of an error that we make.
#
# A retry repeats the whole handler, and we cannot know what that has already done. So only the
# provider's declaration invites one. A declaration is a `Retry`, or None if there is none.


def is_outage(received: SkillError) -> bool:
    """Tell the other service's failure from our own mistake in calling it, which is a crash."""
    status = received.status
    return status in (408, 429) or status >= 500 or received.code in RETRYABLE_CODES


def relay(received: SkillError, declared: Retry | None) -> SkillError:
    """Log an outage, and make our own 502 or 504 for it. Nothing of its text is passed on."""
    wait = hint_from_header(received.status, received.headers)
    details = {"error_id": log_failure(f"An upstream failed: {received._summary}")}
    error: SkillError
    if received.status in (408, 504) or isinstance(received, ExecutionTimeoutError):
        error = ExecutionTimeoutError("An upstream service timed out", details=details, retry=wait)
    else:
        message = "An upstream service failed"
        error = EndpointUnreachableError(message, status=502, details=details, retry=wait)
    if received.retry and repeat_of(received) is Repeat.NEVER:  # repeating cannot help
        set_repeat(error, Repeat.NEVER)
    return settle(error, declared)


def settle(error: SkillError, declared: Retry | None) -> SkillError:
    """Give an error that we made the hint that the declaration allows. A ban is never lifted."""
    error._origin = "settled"
    if repeat_of(error) is not Repeat.NEVER:
        set_repeat(error, Repeat.IF_IDEMPOTENT if declared is None else Repeat.YES)
        if declared is not None:
            error.retry = complete(declared, error.retry)
    return error

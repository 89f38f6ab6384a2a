"""The object that adapters call: it decides what each exception becomes.

An exception that is no `SkillError`, and that nothing translates to one, is called a crash.
"""

from collections.abc import Callable, Iterable
from typing import Any, Unpack

from . import handlers, marks
from .deadline import any_bans, hint_of_view, retries_are_banned
from .decision import Sending, decide, lower
from .errors import SkillError
from .headers import challenge, listed, with_default
from .levels import Level, copy_of, has_own_hint, level_over_http
from .log import log_failure, logger
from .options import CheckedOptions, Options
from .relay import is_outage, relay
from .render import Rendered, render_decided
from .retry import FINAL_CODES, Retry
from .urls import hide_url_secrets

Translate = Callable[[Exception, Any], SkillError | None]
_Found = tuple[SkillError, Exception, bool]  # the arguments of `_for_our_caller`


class Responder:
    """Turns exceptions into responses, under one application's options.

    Args:
        translate: `translate(exception, request)` returns the error that one of the framework's
            own exceptions stands for, or None.
        path_of: Returns a request's path. By default the request is the path itself.
        views_of: Returns the view that the router chose for a request, in a list. For a
            class-based view, add its method. Without this, no view counts as safe to repeat.
        options: See `Options`.

    Raises:
        TypeError, ValueError: An option is unknown or wrong.
    """

    def __init__(
        self,
        translate: Translate | None = None,
        path_of: Callable[[Any], str] = str,
        views_of: Callable[[Any], Iterable[object]] = lambda request: (),
        /,
        **options: Unpack[Options],
    ) -> None:
        self._translate = translate
        self._path_of = path_of
        self._views_of = views_of
        self._options = CheckedOptions(options)
        self._warned_of: set[str] = set()

    @property
    def known_exceptions(self) -> tuple[type[Exception], ...]:
        """The classes, other than the framework's own, that `respond` may answer."""
        return (SkillError, ExceptionGroup, *self._options.converters)

    def covers(self, request: Any) -> bool:
        """Return whether framework errors, mapped exceptions and crashes become envelopes."""
        prefixes = self._options.prefixes
        return prefixes is None or f"{self._path_of(request)}/".startswith(prefixes)

    def precedence(
        self, exc: Exception, request: Any, handled: type[Exception], *, is_frameworks: bool
    ) -> handlers.Precedence:
        """Return what to do where the framework has chosen a handler of the application's own.

        Args:
            exc: What was raised.
            request: Whatever `path_of` understands.
            handled: The class for which the handler was registered. For a handler of a status,
                give the framework's class of HTTP errors.
            is_frameworks: Whether the framework defines that class.

        Returns:
            Two booleans. If `envelope_first` is true, call the handler only if `respond` returns
            None. If `replace_response` is true, send the envelope in place of its response.
        """
        covers = self.covers(request)
        return handlers.precedence(
            exc,
            handled,
            self._options.converters if covers else (),
            is_frameworks=is_frameworks,
            is_under_paths=covers and self._options.prefixes is not None,
        )

    def warn_of_handlers(self, broad_handlers: Iterable[object]) -> None:
        """Log one warning that these handlers keep the envelope from callers, for lack of `paths`.

        Pass the application's handlers that take all HTTP errors, all validation errors or all
        crashes. None is named twice, and nothing is logged if `paths` is given.
        """
        if self._options.prefixes is not None:
            return
        if names := set(map(handlers.name_of, broad_handlers)) - self._warned_of:
            self._warned_of |= names
            logger().warning(
                "The application's own exception handlers answer some failures in place of the "
                "error envelope: %s. Give skill_errors the `paths` option, such as "
                'paths=["/skills"], to send the envelope there and keep their responses elsewhere.',
                ", ".join(sorted(names)),
            )

    def answer(
        self, exc: Exception, request: Any = "/", *, debug: bool = False, traceback: bool = False
    ) -> Rendered | None:
        """Return the response for any exception, or None to leave it to the framework.

        Call it once for a failure, and send what it returns: it logs, and calls `on_error`.

        Args:
            exc: What was raised.
            request: Whatever `translate` and `path_of` understand.
            debug: If true, return None for a crash, so that the framework's debugger shows it.
            traceback: Set it where neither the framework nor the server prints a crash.
        """
        rendered = self.respond(exc, request)
        if rendered is None and not debug and self.covers(request):
            return self.crash(exc, request, traceback=traceback)
        return rendered

    def respond(self, exc: Exception, request: Any = "/") -> Rendered | None:
        """Return the response for an expected exception, or None for a crash.

        Use it where the framework will still log and signal a crash itself.
        """
        is_sent_as_raised = not (self._options.converters or marks.is_received(exc))
        if is_sent_as_raised and isinstance(exc, SkillError):  # the usual case
            send = self._render if exc.code in FINAL_CODES else self.render
            return send(exc, exc, request)
        error = self.resolve(exc, request)
        return None if error is None else self.render(error, exc, request)

    def crash(
        self, exc: BaseException, request: Any = None, *, traceback: bool = False
    ) -> Rendered:
        """Log an unexpected exception under a new `error_id`, and return the 500 for it."""
        error_id = log_failure(f"Unhandled {type(exc).__name__}", exc if traceback else None)
        rendered = self._render(SkillError(details={"error_id": error_id}), exc, request)
        rendered.is_crash = True
        return rendered

    def resolve(self, exc: Exception, request: Any = "/") -> SkillError | None:
        """Return the `SkillError` to send for `exc`, or None to treat it as a crash."""
        if (found := self._errors_in(exc, request)) is None:
            return None
        if len(found) == 1:
            return _for_our_caller(*found[0])
        # A retry repeats every part of a group, so we send the least retryable error in it.
        return min((_for_our_caller(*each) for each in found), key=_retryability)

    def render(
        self, error: SkillError, exc: BaseException | None = None, request: Any = None
    ) -> Rendered:
        """Decide the error's retry hint, call `on_error`, and return the response."""
        if error.code not in FINAL_CODES:  # those have no hint to decide
            error = decide(error, exc, self._sending(error, exc, request))
        return self._render(error, exc, request)

    def _sending(self, error: SkillError, exc: BaseException | None, request: Any) -> Sending:
        """Return what the request and its view say about a retry."""
        # The OpenAI and Anthropic clients repeat a 409, which the protocol's consumers do not.
        may_be_retried = level_over_http(error) is not Level.NEVER or error.status == 409
        views = self._views(request) if may_be_retried else []
        exited = marks.pop_declarations(exc or error)
        return Sending(
            deadline_bans=retries_are_banned(),
            view_bans=any_bans(views),
            is_in_request=True,
            declared_hint=lambda: hint_of_view(views, exited) or self._hint_of_option(request),
        )

    def _render(self, error: SkillError, exc: BaseException | None, request: Any) -> Rendered:
        if self._options.auth:
            error = self._with_auth(error)
        rendered = render_decided(error, self._options.edition)
        if self._options.on_error is not None:
            try:
                self._options.on_error(error, exc, request)
            except Exception:
                logger().warning("The on_error function failed", exc_info=True)
        return rendered

    def _views(self, request: Any) -> list[object]:
        try:
            return list(self._views_of(request))
        except Exception:
            logger().warning("Could not find the request's view", exc_info=True)
            return []

    def _hint_of_option(self, request: Any) -> Retry | None:
        """Return a hint if the `idempotent` option declares the request safe to repeat."""
        option = self._options.idempotent
        try:
            return Retry() if (option(request) if callable(option) else option) is True else None
        except Exception:
            logger().warning("Could not tell whether the request is idempotent", exc_info=True)
            return None

    def _errors_in(self, exc: Exception, request: Any) -> list[_Found] | None:
        """Return the error for `exc`, or for each member of a group. Return None for any crash."""
        mapped = self._convert(exc) if self._options.converters and self.covers(request) else None
        error = mapped or (exc if isinstance(exc, SkillError) else None)
        if error is None and isinstance(exc, ExceptionGroup):
            members = [self._errors_in(member, request) for member in exc.exceptions]
            return None if None in members else [found for each in members for found in each or ()]
        if error is None and self._translate and self.covers(request):
            error = self._translate(exc, request)
        if error is None or (marks.is_received(error) and not is_outage(error)):
            return None
        return [(error, exc, mapped is not None and mapped is not exc)]

    def _with_auth(self, error: SkillError) -> SkillError:
        """Return the error with the `auth` option's details, or with a challenge for scopes."""
        details = error.details
        if error.code == "AUTH_REQUIRED" and "required_auth_type" not in details:
            error = copy_of(error)
            error.details = self._options.auth | details
        elif (
            error.status == 403
            and details.get("required_scopes")
            and self._options.auth["required_auth_type"] == "oauth2"
        ):
            error = copy_of(error)
            needed = challenge("oauth2", details["required_scopes"], "insufficient_scope")
            error.headers = tuple(with_default(listed(error.headers), "WWW-Authenticate", needed))
        return error

    def _convert(self, exc: Exception) -> SkillError | None:
        cls = next((cls for cls in type(exc).__mro__ if cls in self._options.converters), None)
        if cls is None:
            return None
        convert = self._options.converters[cls]
        try:
            # An error class would take the exception for its message, and send its text.
            is_class = isinstance(convert, type) and issubclass(convert, SkillError)
            error = convert() if is_class else convert(exc)
            if not isinstance(error, SkillError):
                raise TypeError(f"it returned {type(error).__name__}, not a SkillError")
        except Exception:
            logger().warning(
                "The function for %s in `exceptions` failed", cls.__name__, exc_info=True
            )
            return None
        return error


def _for_our_caller(error: SkillError, exc: Exception, is_mapped: bool) -> SkillError:
    """Return the error to send. `is_mapped` means that the `exceptions` option made it.

    Its hint is decided as far as the exception tells. `render` adds what the request tells.
    """
    if marks.is_received(error):
        return relay(error, exc)
    error = lower(error, exc, in_mid_work=is_mapped)
    if is_mapped:
        hide_url_secrets(exc)
    if is_mapped and error.status >= 500 and "error_id" not in error.details:
        # Nothing else prints this exception, and it may be a bug, such as a typo in SQL.
        error_id = log_failure(f"{type(exc).__name__} was mapped to {error.code}", exc)
        error = copy_of(error)
        error.details = error.details | {"error_id": error_id}
    return error


def _retryability(error: SkillError) -> tuple[Level, bool]:
    """Return a key that sorts first the error that is least likely to be retried."""
    return level_over_http(error), has_own_hint(error)  # a default hint may yet be withheld

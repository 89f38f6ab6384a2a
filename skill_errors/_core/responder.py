"""The object that adapters call: it decides what each exception becomes."""

import copy
import logging
import os
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any, TypedDict

from .errors import AuthRequiredError, SkillError
from .mapping import relay
from .render import Rendered, render
from .status import renamed_codes

if TYPE_CHECKING:
    from typing import Literal, Unpack

    from .descriptor import Auth

logger = logging.getLogger("skill_errors")

Translate = Callable[[Exception, Any], SkillError | None]


class Options(TypedDict, total=False):
    """The options that every adapter takes."""

    paths: Collection[str] | None
    exceptions: Mapping[Any, Callable[[Any], SkillError] | type[SkillError]] | None
    auth: "Mapping[str, Any] | Auth | None"
    edition: "Literal['blueprint', 'ssp-1.0']"


class Responder:
    """Turns exceptions into responses, under one application's options.

    An adapter describes its framework with two functions. `translate(exception, request)` gives
    the error that one of the framework's own exceptions stands for, or None. `path_of(request)`
    gives the path; by default the request is the path itself.
    """

    def __init__(
        self,
        translate: Translate | None = None,
        path_of: Callable[[Any], str] = str,
        /,
        **options: "Unpack[Options]",
    ) -> None:
        if unknown := sorted(options.keys() - Options.__optional_keys__):
            known = ", ".join(sorted(Options.__optional_keys__))
            raise TypeError(f"unknown option {unknown[0]!r}; the options are {known}")
        self._translate = translate
        self._path_of = path_of
        self._prefixes = _prefixes(options.get("paths"))
        self._converters = _converters(options.get("exceptions"))
        self._auth_details = _auth_details(options.get("auth"))
        self._edition = options.get("edition", "blueprint")
        renamed_codes(self._edition)  # refuses an unknown one

    @property
    def known_exceptions(self) -> tuple[type[Exception], ...]:
        """The classes, other than the framework's own, that `respond` may answer."""
        return (SkillError, ExceptionGroup, *self._converters)

    def covers(self, request: Any) -> bool:
        """Tell whether framework errors and crashes become envelopes for this request."""
        return self._prefixes is None or f"{self._path_of(request)}/".startswith(self._prefixes)

    def resolve(self, exc: Exception, request: Any = "/") -> SkillError | None:
        """Give the error that `exc` stands for, or None if it is a crash or not ours."""
        error = self._convert(exc) if self._converters else None
        if error is None and isinstance(exc, SkillError):
            error = exc
        if error is not None:
            return relay(error) if error._origin == "received" else error
        if isinstance(exc, ExceptionGroup):
            errors = [self.resolve(inner, request) for inner in exc.exceptions]
            # One part that must not be repeated is enough to withhold the invitation to retry.
            return None if None in errors else min(filter(None, errors), key=lambda e: e.retryable)
        if self._translate and self.covers(request):
            return self._translate(exc, request)
        return None

    def respond(self, exc: Exception, request: Any = "/") -> Rendered | None:
        """Render an expected failure. For anything else give None: let the framework see it."""
        error = self.resolve(exc, request)
        return None if error is None else self.render(error)

    def render(self, error: SkillError) -> Rendered:
        """Render `error` under the `auth` and `edition` options."""
        if self._auth_details and error.code == "AUTH_REQUIRED" and not error.details:
            error = copy.copy(error)  # the application may raise one instance again and again
            error.details = self._auth_details
        return render(error, edition=self._edition)

    def crash(self, exc: BaseException, *, traceback: bool = False) -> Rendered:
        """Log an unexpected exception under a new id, and render the 500 that has that id.

        Set `traceback` where neither the framework nor the server prints one.
        """
        error_id = os.urandom(16).hex()
        logger.warning(
            "Unhandled %s was answered with error_id %s",
            type(exc).__name__,
            error_id,
            exc_info=exc if traceback else None,
            extra={"error_id": error_id},
        )
        return render(SkillError(details={"error_id": error_id}))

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


def _prefixes(paths: Collection[str] | None) -> tuple[str, ...] | None:
    if paths is None:
        return None
    listed = list(paths) if isinstance(paths, Collection) and not isinstance(paths, str) else None
    if listed is None or not all(isinstance(path, str) for path in listed):
        raise TypeError(f"paths must be a list of prefixes such as ['/skills'], not {paths!r}")
    if not all(path.startswith("/") and set(path).isdisjoint("*{<") for path in listed):
        raise ValueError(f"paths must be plain prefixes that start with '/', not {listed!r}")
    return tuple(path.rstrip("/") + "/" for path in listed)


def _converters(exceptions: Mapping[Any, Any] | None) -> dict[Any, Callable[..., object]]:
    if not isinstance(exceptions, Mapping | None):
        raise TypeError("exceptions must map exception classes to functions")
    for cls, function in (exceptions or {}).items():
        if not (isinstance(cls, type) and issubclass(cls, Exception) and callable(function)):
            raise TypeError(f"exceptions must map exception classes to functions: see {cls!r}")
        if cls is Exception:
            raise ValueError("exceptions cannot map Exception itself: that would hide every crash")
    return dict(exceptions or {})


def _auth_details(auth: "Mapping[str, Any] | Auth | None") -> dict[str, Any]:
    if auth is None:
        return {}
    from .descriptor import Auth  # building the models is slow

    if not isinstance(auth, Auth):
        auth = Auth.model_validate(
            dict(auth) if isinstance(auth, Mapping) else auth, extra="forbid"
        )
    flow = auth.oauth2 if auth.type == "oauth2" else None
    return AuthRequiredError(
        required_auth_type=auth.type,
        authorization_url=flow.authorization_url if flow else None,
        scopes=list(flow.scopes) if flow else None,
        header=auth.header,
    ).details

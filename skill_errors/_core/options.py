"""The options that every adapter takes. A bad one fails here, at start-up."""

from collections.abc import Callable, Collection, Mapping
from inspect import iscoroutinefunction
from typing import TYPE_CHECKING, Any, Literal, TypedDict, cast

from .errors import AuthRequiredError, SkillError
from .status import renamed_codes

if TYPE_CHECKING:
    from .descriptor import Auth

OnError = Callable[[SkillError, Any, Any], object]


class Options(TypedDict, total=False):
    """The options that every adapter takes. A class or a function may be given as a dotted path.

    Attributes:
        paths: The path prefixes under which framework errors, mapped exceptions and crashes
            become envelopes, in place of the site's own error pages.
        exceptions: Your exception classes, each with a function that returns its `SkillError`.
        auth: The descriptor's `auth` object, which tells a caller how to authenticate.
        edition: The edition of the protocol to write.
        idempotent: True if every request is safe to repeat, or a function that returns True for
            each request that is. It gets the same request as `on_error`.
        on_error: Called with the error, the exception and the request for each failure.
    """

    paths: Collection[str] | None
    exceptions: Mapping[Any, Callable[[Any], SkillError] | type[SkillError] | str] | None
    auth: "Mapping[str, Any] | Auth | None"
    edition: Literal["blueprint", "ssp-1.0"]
    idempotent: bool | Callable[[Any], object] | str | None
    on_error: OnError | str | None


class CheckedOptions:
    """The options in the form that `Responder` uses.

    Raises:
        TypeError, ValueError: An option is unknown or wrong.
    """

    def __init__(self, options: Options) -> None:
        if unknown := sorted(options.keys() - Options.__optional_keys__):
            known = ", ".join(sorted(Options.__optional_keys__))
            raise TypeError(f"unknown option {unknown[0]!r}; the options are {known}")
        options = imported(options)
        self.prefixes = _read_paths(options.get("paths"))
        self.converters = _read_exceptions(options.get("exceptions"))
        self.auth = _read_auth(options.get("auth"))
        self.edition = options.get("edition", "blueprint")
        renamed_codes(self.edition)  # raises for an unknown one
        self.idempotent = options.get("idempotent")
        if not isinstance(self.idempotent, bool):
            read_callback("idempotent, if it is not True or False,", self.idempotent, "request")
        self.on_error = read_callback("on_error", options.get("on_error"), "error, exc, request")


def imported(options: Options) -> Options:
    """Return the options, with each dotted path replaced by the class or function that it names."""
    loaded: dict[str, Any] = dict(options)
    for name in loaded.keys() & {"idempotent", "on_error"}:
        loaded[name] = _load(loaded[name])
    if isinstance(mapped := loaded.get("exceptions"), Mapping):
        loaded["exceptions"] = {_load(cls): _load(function) for cls, function in mapped.items()}
    return cast(Options, loaded)


def _load(value: object) -> object:
    if not (isinstance(value, str) and "." in value):
        return value
    from pkgutil import resolve_name  # it is slow to import

    try:
        return resolve_name(value)
    except (AttributeError, ImportError) as exc:
        raise ValueError(f"cannot import {value!r}: {exc}") from exc


def _read_paths(paths: Collection[str] | None) -> tuple[str, ...] | None:
    """Return the prefixes, each ending in a slash so that only whole segments match."""
    if paths is None:
        return None
    listed = list(paths) if isinstance(paths, Collection) and not isinstance(paths, str) else None
    if listed is None or not all(isinstance(path, str) for path in listed):
        raise TypeError(f"paths must be a list of prefixes such as ['/skills'], not {paths!r}")
    if not all(path.startswith("/") and set(path).isdisjoint("*{<") for path in listed):
        raise ValueError(f"paths must be plain prefixes that start with '/', not {listed!r}")
    return tuple(path.rstrip("/") + "/" for path in listed)


def _read_exceptions(exceptions: Mapping[Any, Any] | None) -> dict[Any, Callable[..., object]]:
    """Return the function for each exception class."""
    if not isinstance(exceptions, Mapping | None):
        raise TypeError("exceptions must map exception classes to functions")
    for cls, function in (exceptions or {}).items():
        if not (isinstance(cls, type) and issubclass(cls, Exception) and callable(function)):
            raise TypeError(f"exceptions must map exception classes to functions: see {cls!r}")
        if cls is Exception:
            raise ValueError("exceptions cannot map Exception itself: that would hide every crash")
    return dict(exceptions or {})


def _read_auth(auth: "Mapping[str, Any] | Auth | None") -> dict[str, Any]:
    """Return the details that tell a caller how to authenticate."""
    if auth is None:
        return {}
    from .descriptor import Auth  # building the models is slow

    if not isinstance(auth, Auth):
        auth = Auth.model_validate(
            dict(auth) if isinstance(auth, Mapping) else auth, extra="forbid"
        )
    details = AuthRequiredError(required_auth_type=auth.type, header=auth.header).details
    if auth.type == "oauth2" and auth.oauth2:
        details["authorization_url"] = auth.oauth2.authorization_url
        details["scopes"] = list(auth.oauth2.scopes)
    if auth.type == "custom" and auth.custom:
        details["instructions"] = auth.custom.instructions
    return details


def read_callback(name: str, function: Any, arguments: str) -> Any:
    """Return a callback, or raise if it cannot be called or would have to be awaited."""
    if function is not None and (not callable(function) or iscoroutinefunction(function)):
        raise TypeError(f"{name} must be a sync function of ({arguments})")
    return function

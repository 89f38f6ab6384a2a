"""The protocol's errors, as plain data.

The protocol has two editions, "blueprint" and "ssp-1.0", which name a few things differently.
Both are always read.
"""

from collections.abc import Collection, Iterable, Mapping
from types import MappingProxyType
from typing import Any, Never, TypedDict, TypeVar, Unpack, cast

from . import marks
from .decision import lower
from .encoding import plain
from .headers import Headers, pairs
from .levels import Level, follow_headers, has_own_hint, level_of, withhold
from .retry import TIMEOUT_HINT, UNREACHABLE_HINT, Retry, complete, read_hint
from .status import ROWS, check_status, code_for, message_for, status_for
from .stored import StorableError, is_from_this_package
from .urls import public_url
from .violation import Violation, from_other_edition, hand_made_details, read_violations, summary

Error = TypeVar("Error", bound="SkillError")


class SkillError(StorableError):
    """An exception that is sent as the protocol's JSON error body, called the envelope.

    For a code of your own, subclass this and set `code` and `status`. The class attributes
    `message`, `retry` and `headers` set defaults.

    Args:
        message: A sentence for the caller. It is sent as it is.
        details: More for the caller. These too are sent as they are, so keep secrets out.
        retry: A retry hint, which tells the caller that repeating the call is safe, and how soon.
        status: 408 for a timeout, or 502 for an unreachable endpoint, in place of the default.
        headers: Headers for the response. A Retry-After on a 408, 429 or 5xx is a hint too.

    Raises:
        TypeError, ValueError: An argument is wrong.
    """

    code: str = "INTERNAL_ERROR"
    status: int = 500
    message: str = "Internal server error"
    details: dict[str, Any] = cast(Any, MappingProxyType({}))
    retry: Retry | None = None
    headers: tuple[tuple[str, str], ...] = ()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if not (isinstance(cls.code, str) and cls.code):
            raise TypeError(f"{cls.__name__}.code must be a non-empty string")
        if "status_code" in vars(cls) and "status" not in vars(cls):
            raise TypeError(f"{cls.__name__}: the attribute is `status`, not `status_code`")
        check_status(cls.__name__, cls.code, cls.status, ROWS.get(cls.code, range(400, 600)))
        cls.headers = pairs(cls.headers)
        owner_of_hint = next(base for base in cls.__mro__ if "retry" in vars(base))
        cls._class_has_own_hint = not is_from_this_package(owner_of_hint)
        if cls._class_has_own_hint and cls.retry is not None:
            cls.retry = complete(cls.retry, None)
        if "code" in vars(cls) and "message" not in vars(cls):
            cls.message = message_for(cls.code)

    def __init__(
        self,
        message: str | None = None,
        *_stored: Never,  # Celery hands a stored error's attributes back here
        details: Mapping[str, Any] | None = None,
        retry: Retry | None = None,
        status: int | None = None,
        headers: Headers | None = None,
    ) -> None:
        if message is not None:
            if not isinstance(message, str) and type(message).__str__ is object.__str__:
                raise TypeError(f"message must be text, not {type(message).__name__}")
            self.message = str(message)
        self.details = {} if details is None else {**details}
        if retry is not None:
            self.retry = complete(retry, self.retry)
        if status is not None:
            allowed = ROWS.get(self.code, (self.status,))
            check_status(type(self).__name__, self.code, status, allowed)
            self.status = int(status)
        if headers:
            self.headers = pairs(headers)
        if self.headers:
            follow_headers(self)
        if _stored:
            self._restore(*_stored)

    def __str__(self) -> str:
        error_id = self.details.get("error_id")
        return self.message if error_id is None else f"{self.message} (error_id {error_id})"

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.message!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        # Exception's own way calls the constructor, whose keywords it does not know.
        return _blank, *self._for_pickle()

    @property
    def retryable(self) -> bool:
        """Whether a consumer may repeat the call, even if the call is not idempotent."""
        return level_of(lower(self)) is Level.ALWAYS

    def to_dict(self) -> dict[str, Any]:
        """Return the envelope, in JSON's own types."""
        return cast(dict[str, Any], plain({"error": error_member(lower(self))}))

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> "SkillError":
        """Return the error in an envelope, or in a failed execution's status document.

        The error counts as your own, so a view that raises it sends it as it is. For another
        service's envelope, use `skill_errors.client.raise_for_failure`.

        Args:
            document: Parsed JSON with an `error` member.

        Raises:
            ValueError: The document is not an envelope.
        """
        member = document.get("error") if isinstance(document, Mapping) else None
        code = member.get("code") if isinstance(member, Mapping) else None
        if member is None or not (isinstance(code, str) and code):
            raise ValueError('not an envelope: it needs an "error" object with a string "code"')
        if code == "INVOCATION_TIMEOUT":
            code = ExecutionTimeoutError.code
        message = member.get("message")
        error = error_for(code, message if isinstance(message, str) else None, cls)
        error.details = _read_details(member.get("details"))
        error.retry = read_hint(member.get("retry"))
        return from_document(error)


class ErrorOptions(TypedDict, total=False):
    """The keywords that every error takes, and passes on to `SkillError`."""

    details: Mapping[str, Any] | None
    retry: Retry | None
    status: int | None
    headers: Headers | None


class SkillValidationError(SkillError):
    """A request or a descriptor is not valid.

    Args:
        violations: What is wrong. Values that may be secret are taken out of them.
    """

    code = "VALIDATION_ERROR"
    status = 400
    message = "Request validation failed"

    def __init__(
        self,
        message: str | None = None,
        *_stored: Never,
        violations: Iterable[Violation] | None = None,
        **options: Unpack[ErrorOptions],
    ) -> None:
        super().__init__(message, *_stored, **options)
        if violations is not None:
            self.details |= hand_made_details(violations)

    @property
    def violations(self) -> list[Violation]:
        """What is wrong, in the same shape from either edition."""
        return read_violations(self.details.get("violations"))

    def __str__(self) -> str:
        return super().__str__() + summary(self.details)


class AuthRequiredError(SkillError):
    """The skill was called without valid credentials.

    Args:
        required_auth_type: "api_key", "oauth2" or "custom". Without it, the `auth` option fills in.
        authorization_url: Where an OAuth 2.0 flow starts.
        scopes: The scopes to ask for.
        header: The header that carries an API key.
    """

    code = "AUTH_REQUIRED"
    status = 401
    message = "Authentication is required to invoke this skill"

    def __init__(
        self,
        message: str | None = None,
        *_stored: Never,
        required_auth_type: str | None = None,
        authorization_url: str | None = None,
        scopes: Collection[str] | None = None,
        header: str | None = None,
        **options: Unpack[ErrorOptions],
    ) -> None:
        super().__init__(message, *_stored, **options)
        if required_auth_type is not None:
            self.details["required_auth_type"] = required_auth_type
        if authorization_url is not None:
            self.details["authorization_url"] = authorization_url
        if scopes is not None:
            self.details["scopes"] = _scopes(scopes)
        if header is not None:
            self.details["header"] = header


class PermissionDeniedError(SkillError):
    """The credentials are valid, but do not reach this skill.

    Args:
        required_scopes: The scopes that the skill needs.
        current_scopes: The scopes that the caller has.
    """

    code = "PERMISSION_DENIED"
    status = 403
    message = "Insufficient permissions to invoke this skill"

    def __init__(
        self,
        message: str | None = None,
        *_stored: Never,
        required_scopes: Collection[str] | None = None,
        current_scopes: Collection[str] | None = None,
        **options: Unpack[ErrorOptions],
    ) -> None:
        super().__init__(message, *_stored, **options)
        if required_scopes is not None:
            self.details["required_scopes"] = _scopes(required_scopes)
        if current_scopes is not None:
            self.details["current_scopes"] = _scopes(current_scopes)


class SkillNotFoundError(SkillError):
    """There is no such skill or descriptor.

    Args:
        skill_id: The id that was asked for.
    """

    code = "SKILL_NOT_FOUND"
    status = 404
    message = "Skill was not found"

    def __init__(
        self,
        message: str | None = None,
        *_stored: Never,
        skill_id: str | None = None,
        **options: Unpack[ErrorOptions],
    ) -> None:
        if message is None and skill_id is not None and self.message is SkillNotFoundError.message:
            message = f"Skill '{skill_id}' was not found"
        super().__init__(message, *_stored, **options)
        if skill_id is not None:
            self.details["skill_id"] = skill_id


class ExecutionTimeoutError(SkillError):
    """The skill ran past its time limit.

    Raising it tells the caller to retry, so raise it only before the work has begun. In an `except`
    block, a stream or `to_envelope`, the caller is told to retry only if the call is idempotent.

    Args:
        timeout_ms: The limit.
        elapsed_ms: How long the skill ran.
    """

    code = "EXECUTION_TIMEOUT"
    status = 504
    message = "Skill execution exceeded the configured timeout"
    retry: Retry | None = TIMEOUT_HINT

    def __init__(
        self,
        message: str | None = None,
        *_stored: Never,
        timeout_ms: float | None = None,
        elapsed_ms: float | None = None,
        **options: Unpack[ErrorOptions],
    ) -> None:
        if message is None and timeout_ms and self.message is ExecutionTimeoutError.message:
            message = f"{self.message} of {timeout_ms}ms"
        super().__init__(message, *_stored, **options)
        if timeout_ms is not None:
            self.details["timeout_ms"] = timeout_ms
        if elapsed_ms is not None:
            self.details["elapsed_ms"] = elapsed_ms


class EndpointUnreachableError(SkillError):
    """The skill's endpoint, or a service that it needs, cannot be reached.

    Raising it tells the caller to retry, so raise it only before the work has begun. In an `except`
    block, a stream or `to_envelope`, the caller is told to retry only if the call is idempotent.

    Args:
        endpoint_url: What could not be reached. Its credentials and query are dropped.
        reason: Why, in words for the caller.
    """

    code = "ENDPOINT_UNREACHABLE"
    status = 503
    message = "Failed to connect to skill endpoint"
    retry: Retry | None = UNREACHABLE_HINT

    def __init__(
        self,
        message: str | None = None,
        *_stored: Never,
        endpoint_url: str | None = None,
        reason: str | None = None,
        **options: Unpack[ErrorOptions],
    ) -> None:
        super().__init__(message, *_stored, **options)
        if endpoint_url is not None:
            self.details["endpoint_url"] = public_url(str(endpoint_url))
        if reason is not None:
            self.details["reason"] = reason


class VersionIncompatibleError(SkillError):
    """The protocol versions of the two sides do not suit each other.

    Args:
        descriptor_version: The version of the other side.
        consumer_supported_range: The versions that would do, such as "1.x.x".
        upgrade_url: Where to read about upgrading.
    """

    code = "VERSION_INCOMPATIBLE"
    status = 422
    message = "Protocol version is not compatible"

    def __init__(
        self,
        message: str | None = None,
        *_stored: Never,
        descriptor_version: str | None = None,
        consumer_supported_range: str | None = None,
        upgrade_url: str | None = None,
        **options: Unpack[ErrorOptions],
    ) -> None:
        if message is None and self.message is VersionIncompatibleError.message:
            message = self.message
            if descriptor_version is not None:
                message = f"Protocol version {descriptor_version} is not compatible"
            if consumer_supported_range is not None:
                message += f" with consumer version {consumer_supported_range}".replace(
                    ".x.x", ".x"
                )
        super().__init__(message, *_stored, **options)
        if descriptor_version is not None:
            self.details["descriptor_version"] = descriptor_version
        if consumer_supported_range is not None:
            self.details["consumer_supported_range"] = consumer_supported_range
        if upgrade_url is not None:
            self.details["upgrade_url"] = upgrade_url


_CLASSES = {cls.code: cls for cls in SkillError.__subclasses__()}


def error_for(code: str, message: str | None, wanted: type[SkillError] = SkillError) -> SkillError:
    """Return an error with any code. It has the class `wanted` if that class has this code."""
    error = _blank(wanted if wanted.code == code else _CLASSES.get(code, SkillError))
    if error.code != code:
        error.code, error.status, error.message = code, status_for(code), message_for(code)
    SkillError.__init__(error, message)
    return error


def from_document(error: Error) -> Error:
    """Mark an error as made by reading or validating a document, and return it."""
    marks.set_from_document(error)
    return error


def error_member(error: SkillError) -> dict[str, Any]:
    """Return the envelope's `error` object, whose values may not be JSON's own types yet."""
    member: dict[str, Any] = {"code": error.code, "message": error.message}
    if details := error.details:
        if "endpoint_url" in details:
            url = plain(details["endpoint_url"])
            details = {**details, "endpoint_url": public_url(url) if isinstance(url, str) else None}
        member["details"] = details
    if error.retry:
        member["retry"] = error.retry.to_dict()
    return member


def _scopes(scopes: Collection[str]) -> Collection[str]:
    return scopes.split() if isinstance(scopes, str) else scopes  # as OAuth writes them


def _read_details(details: object) -> dict[str, Any]:
    """Return `details` as a dict. The ssp/1.0 edition allows it to be any JSON."""
    if details is None or isinstance(details, Mapping):
        return dict(details or {})
    if not isinstance(details, list):
        return {"value": details}
    if not all(isinstance(item, dict) and ("path" in item or "field" in item) for item in details):
        return {"errors": details}
    return {"violations": from_other_edition(details)} if details else {}


def _blank(cls: type[SkillError], *args: object) -> SkillError:
    """Return an error made without its constructor. Stored pickles name this function."""
    error = cls.__new__(cls)
    error.args = args
    return error


def http_error(
    status: int, detail: object = None, headers: Headers | None = None
) -> SkillError | None:
    """Return the error for a framework's HTTP exception, or None below 400.

    Args:
        status: The exception's status, which is kept.
        detail: What the application gave the exception. A text becomes the message, and a
            structure the details. Pass None for the framework's own text.
        headers: The exception's headers. A Retry-After among them becomes the hint.

    Raises:
        ValueError: A header's name is not valid.
    """
    if status < 400:
        return None
    detail = plain(detail)
    usual = "Not found" if status == 404 else None  # what is missing need not be a skill
    error = error_for(code_for(status), detail if detail and isinstance(detail, str) else usual)
    error.status = int(status)
    if isinstance(detail, dict | list):
        error.details = detail if isinstance(detail, dict) else {"errors": detail}
    if headers:
        error.headers = pairs(headers)
    if headers and status != 408:  # a framework's 408 says that the request may have run
        follow_headers(error)
    if error.retry and not has_own_hint(error):  # the application did not ask for the default
        withhold(error)
    return error

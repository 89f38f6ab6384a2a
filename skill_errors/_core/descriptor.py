"""Typed models of a skill's descriptor. `validate_descriptor` makes them.

URLs and dates stay the strings that they were, so `model_dump()` gives back an equal document.
"""

import re
from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Any, Literal, TypeAlias, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    GetPydanticSchema,
    PlainSerializer,
    SerializeAsAny,
    SerializerFunctionWrapHandler,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_serializer,
)
from pydantic_core import PydanticKnownError, Url, core_schema

from .version import VERSION, VERSION_MESSAGE, VERSION_PHRASE

_NUMBER = r"(?:0|[1-9][0-9]*)"
_PRERELEASE = rf"(?:{_NUMBER}|[0-9]*[A-Za-z-][0-9A-Za-z-]*)"
_SEMVER = re.compile(
    rf"{_NUMBER}\.{_NUMBER}\.{_NUMBER}(?:-{_PRERELEASE}(?:\.{_PRERELEASE})*)?"
    r"(?:\+[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*)?"
)


def _format(expected: str, message: str, accepts: Callable[[str], object]) -> GetPydanticSchema:
    """Return an annotation that checks a string's format without converting the string."""

    def check(text: str) -> str:
        if not accepts(text):
            raise ValueError(message)
        return text

    return GetPydanticSchema(
        lambda source, handler: core_schema.custom_error_schema(
            core_schema.no_info_after_validator_function(check, handler(source)),
            "string_format",
            custom_error_message=message,
            custom_error_context={"expected": expected},
        )
    )


def _is_uri(text: str) -> bool:
    # The URL parser forgives white space, and takes "localhost:8000" for a scheme and a path.
    return not re.search(r"[\s\x00-\x1f]|^[^/:]+:\d+(/|$)", text) and bool(Url(text))


def _without_null(source: Any, handler: Any) -> Any:
    return handler(source)["schema"]


def _check_only(value: object, check: ValidatorFunctionWrapHandler) -> object:
    check(value)
    return value


_T = TypeVar("_T")
# An optional member may be left out, but not be null.
_Optional: TypeAlias = Annotated[_T | None, GetPydanticSchema(_without_null), SerializeAsAny()]
# pydantic keeps an error for each fault of each item, so a list of any length could fill memory.
_List: TypeAlias = Annotated[list[_T], Field(max_length=10_000)]
_Uri = Annotated[str, _format("string (URI format)", "Invalid URI", _is_uri)]
_SemVer = Annotated[str, _format("string (SemVer format)", "Invalid version", _SEMVER.fullmatch)]
_Version = Annotated[str, _format(VERSION_PHRASE, VERSION_MESSAGE, VERSION.fullmatch)]
_Moment = Annotated[
    str, _format("string (ISO 8601 format)", "Invalid date", datetime.fromisoformat)
]
# Any JSON number will do, and 30000 must not come back as 30000.0.
_AS_WRITTEN = (WrapValidator(_check_only), PlainSerializer(lambda number: number))
_ZeroOrMore = Annotated[float, Field(ge=0, allow_inf_nan=False), *_AS_WRITTEN]
_OneOrMore = Annotated[float, Field(ge=1, allow_inf_nan=False), *_AS_WRITTEN]

_LEFT_OUT: Any = object()


class _Model(BaseModel):
    model_config = ConfigDict(strict=True, extra="allow", serialize_by_alias=True)

    @model_serializer(mode="wrap")
    def _without_absent_members(self, dump: SerializerFunctionWrapHandler) -> Any:
        members = dump(self)
        for name, field in type(self).model_fields.items():
            if name not in self.model_fields_set:
                members.pop(field.alias if field.alias in members else name, None)
        return members


class Protocol(_Model):
    """The version of the protocol that the descriptor follows."""

    version: _Version
    changelog_url: _Optional[str] = None


class Provider(_Model):
    """Who serves the skill."""

    name: str
    url: _Optional[str] = None
    contact: _Optional[str] = None
    fay_id: _Optional[str] = None


class EndpointRetry(_Model):
    """The endpoint's standing advice on retries."""

    max_attempts: _OneOrMore
    backoff_ms: _ZeroOrMore


class Endpoint(_Model):
    """Where and how the skill is called."""

    url: _Uri
    method: Literal["GET", "POST", "PUT", "DELETE"]
    content_type: _Optional[str] = None
    status_url: _Optional[str] = None
    result_url: _Optional[str] = None
    timeout_ms: _Optional[_OneOrMore] = None
    retry: _Optional[EndpointRetry] = None


class Parameter(_Model):
    """One input. Its `schema` member is `schema_` here, as pydantic has taken the name."""

    name: str
    type: str
    description: str
    required: bool
    default: Any = None
    schema_: _Optional[dict[str, Any]] = Field(default=None, alias="schema")


class Output(_Model):
    """What the skill returns."""

    content_type: str
    schema_: _Optional[dict[str, Any]] = Field(default=None, alias="schema")
    description: _Optional[str] = None


class OAuth2(_Model):
    """The OAuth 2.0 flow that issues a token for the skill."""

    authorization_url: str
    token_url: str
    scopes: dict[str, str]


class CustomAuth(_Model):
    """A way of authenticating that is the provider's own."""

    instructions: str
    parameters: _List[Parameter]


def _needed_for(auth_type: str) -> WrapValidator:
    # A model validator would not run while another field has a violation.
    def check(value: object, validate: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
        if value is not _LEFT_OUT:
            return validate(value)
        if info.data.get("type") == auth_type:
            raise PydanticKnownError("missing")
        return None

    return WrapValidator(check)


class Auth(_Model):
    """How a consumer authenticates."""

    type: Literal["api_key", "oauth2", "custom", "none"]
    description: _Optional[str] = None
    header: _Optional[str] = None
    oauth2: Annotated[_Optional[OAuth2], _needed_for("oauth2")] = Field(
        default_factory=lambda: _LEFT_OUT, validate_default=True
    )
    custom: Annotated[_Optional[CustomAuth], _needed_for("custom")] = Field(
        default_factory=lambda: _LEFT_OUT, validate_default=True
    )


class Descriptor(_Model):
    """A skill's descriptor."""

    protocol: Protocol
    id: str
    name: str
    version: _SemVer
    capability_type: Literal["plugin", "api", "knowledge", "task"]
    description: str
    provider: Provider
    endpoint: Endpoint
    inputs: _List[Parameter]
    output: Output
    auth: Auth
    access: Literal["public", "restricted", "private"]
    tags: _Optional[_List[str]] = None
    documentation_url: _Optional[str] = None
    created_at: _Optional[_Moment] = None
    updated_at: _Optional[_Moment] = None
    execution_mode: _Optional[Literal["automated", "human_in_the_loop"]] = None
    proof: _Optional[dict[str, Any]] = None

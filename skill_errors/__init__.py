"""The error layer of the Skill Sharing Protocol."""

from ._adapters.envelope import to_envelope
from ._client.upstream import upstream
from ._core.deadline import check_deadline, deadline, remaining_ms
from ._core.errors import (
    AuthRequiredError,
    EndpointUnreachableError,
    ErrorOptions,
    ExecutionTimeoutError,
    PermissionDeniedError,
    SkillError,
    SkillNotFoundError,
    SkillValidationError,
    VersionIncompatibleError,
    http_error,
)
from ._core.options import Options
from ._core.render import Rendered, render
from ._core.responder import Responder
from ._core.retry import Retry
from ._core.version import check_version
from ._core.violation import Violation
from ._validation.json_schema.inputs import validate_inputs
from ._validation.pydantic.validate import validate, validate_descriptor, validation_error

__all__ = [
    "AuthRequiredError",
    "EndpointUnreachableError",
    "ErrorOptions",
    "ExecutionTimeoutError",
    "Options",
    "PermissionDeniedError",
    "Rendered",
    "Responder",
    "Retry",
    "SkillError",
    "SkillNotFoundError",
    "SkillValidationError",
    "VersionIncompatibleError",
    "Violation",
    "check_deadline",
    "check_version",
    "deadline",
    "http_error",
    "remaining_ms",
    "render",
    "to_envelope",
    "upstream",
    "validate",
    "validate_descriptor",
    "validate_inputs",
    "validation_error",
]

"""The adapter for Django: "skill_errors.django.SkillErrorMiddleware", first in MIDDLEWARE."""

from ._adapters.checks import require

require("django", extra="django")

from ._adapters.django.forms import validation_error
from ._adapters.django.middleware import SkillErrorMiddleware
from ._adapters.django.responses import error_response

__all__ = ["SkillErrorMiddleware", "error_response", "validation_error"]

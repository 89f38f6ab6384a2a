"""pydantic's errors, and the groups of their types that we treat alike."""

from collections.abc import Mapping
from typing import Any

Error = Mapping[str, Any]

MISSING = {
    "missing",
    "missing_argument",
    "missing_keyword_only_argument",
    "missing_positional_only_argument",
}
EXTRA = ("extra_forbidden", "unexpected_keyword_argument")
CHOICES = ("literal_error", "enum")
TAG_ERRORS = ("union_tag_invalid", "union_tag_not_found")

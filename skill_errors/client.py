"""For consumers: read a provider's errors, and retry without running a skill twice by accident."""

from ._recovery.policy import RetryPolicy
from ._recovery.responses import parse_error, raise_for_error

__all__ = ["RetryPolicy", "parse_error", "raise_for_error"]

"""For consumers: read a provider's errors, and retry without running a skill twice by accident."""

from ._client.policy import RetryPolicy
from ._client.responses import parse_error, raise_for_error, raise_for_failure

__all__ = ["RetryPolicy", "parse_error", "raise_for_error", "raise_for_failure"]

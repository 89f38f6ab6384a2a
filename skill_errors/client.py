"""For consumers: read a provider's errors, and retry without running a skill twice by accident."""

from ._clients.responses import parse_error, raise_for_error
from ._consumer.policy import RetryPolicy

__all__ = ["RetryPolicy", "parse_error", "raise_for_error"]

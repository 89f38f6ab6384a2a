"""For consumers: read a provider's errors, and retry without running a skill twice by accident."""

from ._clients.responses import parse_error, raise_for_error
from ._consumer.executions import raise_for_failure
from ._consumer.policy import RetryPolicy

__all__ = ["RetryPolicy", "parse_error", "raise_for_error", "raise_for_failure"]

"""OpenAPI descriptions of the errors, drawn from the classes that write the envelopes."""

from ._adapters.openapi import error_responses

__all__ = ["error_responses"]

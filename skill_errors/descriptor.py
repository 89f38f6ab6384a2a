"""Typed models of a skill's descriptor. `validate_descriptor` makes them."""

from ._core.descriptor import (
    Auth,
    CustomAuth,
    Descriptor,
    Endpoint,
    EndpointRetry,
    OAuth2,
    Output,
    Parameter,
    Protocol,
    Provider,
)

__all__ = [
    "Auth",
    "CustomAuth",
    "Descriptor",
    "Endpoint",
    "EndpointRetry",
    "OAuth2",
    "Output",
    "Parameter",
    "Protocol",
    "Provider",
]

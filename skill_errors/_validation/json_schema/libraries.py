"""The libraries of the extra `inputs`, and the settings with which we use them."""

from functools import partial

try:
    import regex
    from jsonschema_rs import Draft202012Validator, RegexOptions
except ModuleNotFoundError as missing:
    raise ImportError(
        "validate_inputs needs jsonschema-rs and regex: install skill-errors[inputs]",
        name=missing.name,
    ) from missing

__all__ = ["compile_schema", "regex"]

# These options choose the engine that matches a pattern in linear time.
_LINEAR = RegexOptions(size_limit=2**20, dfa_size_limit=2**18)

compile_schema = partial(Draft202012Validator, offline=True, pattern_options=_LINEAR)

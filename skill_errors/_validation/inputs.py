"""Checking a call's inputs against the parameters of a skill's descriptor."""

import weakref
from copy import deepcopy
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from skill_errors._core.descriptor import Descriptor, Parameter


class _Compiled:
    def __init__(self, parameters: list["Parameter"]) -> None:
        from .json_schema import Checker  # it loads jsonschema-rs

        self.checker = Checker(parameters)
        self.with_default = [p for p in parameters if "default" in p.model_fields_set]
        # To notice a change, we compare these with the descriptor, and with how they were.
        self.parameters = list(parameters)
        self.members = list(map(vars, parameters))
        self.members_then = deepcopy(self.members)


# By each descriptor's `id`. Kept on the descriptor, it would be compared, copied and pickled.
_compiled: dict[int, _Compiled] = {}


def validate_inputs(descriptor: "Descriptor", inputs: object) -> dict[str, Any]:
    """Check a call's inputs against a descriptor, and fill in the defaults.

    It needs the extra `inputs`. Nothing that a schema refers to is ever fetched.

    Args:
        descriptor: What `validate_descriptor` returned. Its schemas are compiled at the first
            call, and again if they are changed.
        inputs: The `inputs` member of the request, as parsed JSON.

    Returns:
        A new dict, with all of `inputs` and a copy of the default of each parameter left out.

    Raises:
        SkillValidationError: The inputs are not valid. Its pointers start with `/inputs`.
        ValueError: A parameter's type or schema cannot be used. This is the descriptor's fault,
            so in a handler it is a crash.
        TypeError: `descriptor` is not a typed descriptor.
        ImportError: The extra is not installed.
    """
    compiled = _compiled.get(id(descriptor))
    if not (
        compiled
        and compiled.parameters == descriptor.inputs
        and compiled.members == compiled.members_then
    ):
        compiled = _compile(descriptor)
    if not compiled.checker.is_valid(inputs):
        from .schema_errors import refusal

        raise refusal(compiled.checker, inputs)
    complete: dict[str, Any] = {**inputs}  # type: ignore[dict-item]
    for parameter in compiled.with_default:
        if parameter.name not in complete:
            complete[parameter.name] = deepcopy(parameter.default)
    return complete


def _compile(descriptor: "Descriptor") -> _Compiled:
    if not hasattr(descriptor, "inputs"):
        raise TypeError("descriptor must be what validate_descriptor returns")
    compiled, key = _Compiled(descriptor.inputs), id(descriptor)
    if key not in _compiled:
        weakref.finalize(descriptor, _compiled.pop, key, None)
    _compiled[key] = compiled
    return compiled

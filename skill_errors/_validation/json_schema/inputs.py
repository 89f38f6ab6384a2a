"""Check a call's inputs against the parameters of a skill's descriptor."""

import weakref
from copy import deepcopy
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from skill_errors._core.descriptor import Descriptor

    from .parameters import Parameters

# By each descriptor's `id`. Kept on the descriptor, it would be compared, copied and pickled.
_compiled: dict[int, "_Compiled"] = {}


def validate_inputs(descriptor: "Descriptor", inputs: object) -> dict[str, Any]:
    """Check a call's inputs against a descriptor, and fill in the defaults.

    It needs the extra `inputs`. Nothing that a schema refers to is ever fetched.

    An input that the descriptor does not name is refused, since the skill would otherwise run with
    the default of the parameter that was meant. If it is null, it is dropped instead.

    Keywords beside a `$ref` always apply, even in draft-07. In patterns, `\\w` and `\\d` are ASCII.
    A key of `patternProperties` may have no look-around or back-reference.

    Args:
        descriptor: What `validate_descriptor` returned. Its schemas are compiled at the first
            call, and again if they are changed.
        inputs: The `inputs` member of the request, as parsed JSON.

    Returns:
        A new dict, with all of `inputs` and a copy of the default of each parameter left out.
        Null for an optional parameter counts as left out, unless its type or schema names null.

    Raises:
        SkillValidationError: The inputs are not valid. Its pointers start with `/inputs`.
        ValueError: A parameter's type or schema cannot be used. This is the descriptor's fault,
            so in a handler it is a crash.
        TypeError: `descriptor` is not a typed descriptor.
        ImportError: The extra is not installed.
    """
    compiled = _compiled.get(id(descriptor))
    if not compiled or compiled.models != descriptor.inputs or compiled.fields != compiled.copies:
        compiled = _compile(descriptor)
    parameters = compiled.parameters
    if not parameters.checker.needs_budget:
        return _check(parameters, inputs)
    with parameters.budget(inputs):
        return _check(parameters, inputs)


def _check(parameters: "Parameters", inputs: Any) -> dict[str, Any]:
    if not parameters.checker.accepts(parameters.root, inputs):
        from .violations import refusal

        raise refusal(parameters, inputs)
    sent = {**inputs}
    if None in sent.values():
        for name, value in inputs.items():
            if value is None and parameters.null_means_not_sent(name):
                del sent[name]
    for name in parameters.defaults:
        if name not in sent:
            sent[name] = deepcopy(parameters.defaults[name])
    return sent


class _Compiled:
    """A descriptor's compiled parameters, and what it takes to notice a later change to them."""

    def __init__(self, descriptor: "Descriptor") -> None:
        from .parameters import Parameters  # it loads the libraries of the extra

        self.parameters = Parameters(descriptor.inputs)
        self.models = list(descriptor.inputs)
        # The dicts in which the models keep their fields compare far quicker than the models.
        self.fields = [vars(model) for model in self.models]
        self.copies = deepcopy(self.fields)


def _compile(descriptor: "Descriptor") -> _Compiled:
    if not hasattr(descriptor, "inputs"):
        raise TypeError("descriptor must be what validate_descriptor returns")
    key, compiled = id(descriptor), _Compiled(descriptor)
    if key not in _compiled:
        weakref.finalize(descriptor, _compiled.pop, key, None)
    _compiled[key] = compiled
    return compiled

"""Check a call's inputs against the parameters of a skill's descriptor."""

import weakref
from copy import deepcopy
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from skill_errors._core.descriptor import Descriptor

    from .checker import Checker

# By each descriptor's `id`. Kept on the descriptor, it would be compared, copied and pickled.
_compiled: dict[int, tuple["Checker", list[Any], list[Any], list[Any]]] = {}


def validate_inputs(descriptor: "Descriptor", inputs: object) -> dict[str, Any]:
    """Check a call's inputs against a descriptor, and fill in the defaults.

    It needs the extra `inputs`. Nothing that a schema refers to is ever fetched.

    Keywords beside a `$ref` always apply, even in draft-07. In patterns, `\\w` and `\\d` are ASCII.
    A key of `patternProperties` may have no look-around or back-reference. One match cannot be
    interrupted, so a look-ahead inside a repetition may run past the limit for the call.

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
    checker, parameters, members, copied = _compiled.get(id(descriptor)) or _compile(descriptor)
    if parameters != descriptor.inputs or members != copied:
        checker = _compile(descriptor)[0]
    if checker.has_budget:
        checker.start_budget(inputs)
    if not checker.accepts(checker.root.name, inputs):
        from .violations import refusal

        raise refusal(checker, inputs)
    complete: dict[str, Any] = {**inputs}  # type: ignore[dict-item]
    if None in complete.values():
        for name, value in list(complete.items()):
            if value is None and not checker.accepts(f"null{name}", None):
                del complete[name]
    for name in checker.defaults:
        if name not in complete:
            complete[name] = deepcopy(checker.defaults[name])
    return complete


def _compile(descriptor: "Descriptor") -> tuple["Checker", list[Any], list[Any], list[Any]]:
    """Return a checker, and what shows a later change: the parameters, their members and a copy."""
    from .checker import Checker  # it loads jsonschema-rs

    if not hasattr(descriptor, "inputs"):
        raise TypeError("descriptor must be what validate_descriptor returns")
    key, parameters = id(descriptor), descriptor.inputs
    checker, members = Checker(parameters), list(map(vars, parameters))
    if key not in _compiled:
        weakref.finalize(descriptor, _compiled.pop, key, None)
    _compiled[key] = checker, list(parameters), members, deepcopy(members)
    return _compiled[key]

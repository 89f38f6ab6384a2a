"""Make the error for a call's faults."""

from collections.abc import Callable
from functools import cache
from typing import Any

from skill_errors._core.errors import SkillValidationError
from skill_errors._core.listing import Listing
from skill_errors._validation.refusals import invalid

from . import wording
from .budget import ROOT
from .parameters import Parameters
from .search import Fault, find_faults


def refusal(
    parameters: Parameters, inputs: Any, misspelled: dict[str, list[str]], meets_schemas: bool
) -> SkillValidationError:
    """Return the error for inputs that misspell a parameter, or do not meet their schemas."""
    listing = Listing()
    for name, meant in misspelled.items():
        expected, message = wording.for_misspelling(meant)
        is_secret = not parameters.secret_names.isdisjoint(meant)
        listing.add((*ROOT, name), expected, inputs[name], message, secret=is_secret, unknown=True)
    if not meets_schemas:
        _add_faults(listing, parameters, inputs)
    return invalid(listing)


def _add_faults(listing: Listing, parameters: Parameters, inputs: Any) -> None:
    merge = cache(wording.for_any_of)  # many items may fail alike
    for fault in find_faults(parameters, inputs):
        texts = wording.NO_MATCH if listing.is_full else _texts(fault, merge)
        listing.add(
            fault.path,
            texts.expected,
            fault.value,
            texts.message,
            secret=fault.is_secret or not parameters.secret_names.isdisjoint(fault.path),
            unknown=wording.UNKNOWN.expected in fault.texts,
        )


def _texts(fault: Fault, merge: Callable[..., wording.Texts]) -> wording.Texts:
    texts = merge(*fault.texts.values())
    return wording.for_string(fault.value, texts) if isinstance(fault.value, str) else texts

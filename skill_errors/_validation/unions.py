"""Which of a union's branches to report.

pydantic reports every branch, but the caller meant one. The JSON type of the value shows which,
and so does a member that is a `Literal` in each branch.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from enum import IntEnum
from typing import Any

from .expected import CHOICES, MISSING, TAG_ERRORS
from .locate import Branch, Place

Found = tuple[Place, Mapping[str, Any]]

_MISMATCHES = (*CHOICES, "none_required", "is_instance_of")


class _Fit(IntEnum):
    """How near a branch came to taking the value."""

    WRONG_TYPE = 0
    WRONG_TAG = 1
    CHOSEN = 2


def of_chosen_branches(found: list[Found]) -> Iterator[Found]:
    """Keep the errors of the branches that fit best. Where no tag fits, keep those at the tag."""
    fits: dict[Any, dict[Any, set[_Fit]]] = defaultdict(lambda: defaultdict(set))
    for place, error in found:
        for branch in place.branches:
            fits[branch.union][branch.label].add(_fit(branch, place, error))
    best = {union: max(map(_of_branch, branches.values())) for union, branches in fits.items()}
    for place, error in found:
        if all(
            _of_branch(fits[branch.union][branch.label]) == best[branch.union]
            and (
                best[branch.union] == _Fit.CHOSEN
                or best[branch.union] == _fit(branch, place, error)
            )
            for branch in place.branches
        ):
            yield place, error


def _of_branch(fits: set[_Fit]) -> _Fit:
    return _Fit.WRONG_TAG if _Fit.WRONG_TAG in fits else max(fits)


def _fit(branch: Branch, place: Place, error: Mapping[str, Any]) -> _Fit:
    """Say what one error shows of a branch that it lies in."""
    kind, beneath = error["type"], place.path[branch.depth :]
    if branch.tag is not None and (
        (beneath == (branch.tag,) and kind in (*CHOICES, *MISSING))
        or (not beneath and kind in TAG_ERRORS)
    ):
        return _Fit.WRONG_TAG
    # A scalar fails every branch at one place, and those errors merge.
    is_mismatch = kind.endswith("_type") or kind in _MISMATCHES
    if not beneath and is_mismatch and isinstance(place.value, dict | list):
        return _Fit.WRONG_TYPE
    return _Fit.CHOSEN

"""Which of a union's branches to report.

pydantic reports every branch, but the caller meant one. The JSON type of the value shows which,
and so does a member that is a `Literal` in each branch.
"""

from collections.abc import Mapping
from enum import IntEnum
from itertools import groupby
from typing import Any

from .expected import CHOICES, MISSING, TAG_ERRORS
from .locate import Branch, Place
from .shape import Path

Found = tuple[Place, Mapping[str, Any]]

_MISMATCHES = (*CHOICES, "none_required", "is_instance_of")


class _Fit(IntEnum):
    """How near a branch came to taking the value."""

    WRONG_TYPE = 0
    WRONG_TAG = 1
    CHOSEN = 2


def of_chosen_branches(found: list[Found], level: int = 0) -> list[Found]:
    """Keep the errors of the branches that fit best. `level` counts the unions around these."""
    kept: list[Found] = []
    for union, errors in groupby(found, lambda each: _union_at(each[0], level)):
        if union is None:
            kept += errors
            continue
        by_label = groupby(errors, lambda each: each[0].branches[level].label)
        # The inner unions go first: a branch that was not chosen says nothing of the outer one.
        judged = [_judge(of_chosen_branches(list(own), level + 1), level) for _, own in by_label]
        best = max(fit for fit, _ in judged)
        kept += (each for fit, own in judged if fit == best for each in own)
    return kept


def rejected_branch(place: Place, error: Mapping[str, Any]) -> Path | None:
    """If this error is at a branch's tag, give the start of `loc` for that branch's errors."""
    if place.branches and _fit(branch := place.branches[-1], place, error) is _Fit.WRONG_TAG:
        return (*branch.union, branch.label)
    return None


def _union_at(place: Place, level: int) -> Path | None:
    return place.branches[level].union if level < len(place.branches) else None


def _judge(errors: list[Found], level: int) -> tuple[_Fit, list[Found]]:
    """Say how well one branch fits. If its tag is wrong, its other errors do not matter."""
    fits = [_fit(place.branches[level], place, error) for place, error in errors]
    at_tag = [each for each, fit in zip(errors, fits, strict=True) if fit is _Fit.WRONG_TAG]
    return (_Fit.WRONG_TAG, at_tag) if at_tag else (max(fits), errors)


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

"""Which of a union's branches to report.

pydantic reports every branch, but the caller meant one. The JSON type of the value shows which, and
so does a member that is a `Literal` in each branch.
"""

from collections.abc import Mapping
from enum import IntEnum
from itertools import groupby

from skill_errors._validation.paths import Path

from .error_types import CHOICES, MISSING, TAG_ERRORS, Error
from .place import Branch, Place
from .shape import ends

Found = tuple[Place, Error]

BAD_TAG = (*CHOICES, *MISSING)  # the types of error that a `Literal` tag can have
_MISMATCHES = (*CHOICES, "none_required", "is_instance_of")


class _Fit(IntEnum):
    """How near a branch came to taking the value."""

    WRONG_TYPE = 0
    UNRELATED = 1  # the value has a tag, and nothing that belongs to this branch without one
    WRONG_TAG = 2
    DEFAULT_TAG = 3
    POSSIBLE = 4
    RIGHT_TAG = 5


def of_chosen_branches(found: list[Found], level: int = 0) -> list[Found]:
    """Return the errors of the branches that fit best. `level` counts the unions around these."""
    kept: list[Found] = []
    for union, errors in groupby(found, lambda each: _union_at(each[0], level)):
        if union is None:
            kept += errors
            continue
        by_label = groupby(errors, lambda each: each[0].branches[level].loc[-1])
        # The inner unions go first: a branch that was not chosen says nothing of the outer one.
        judged = [_judge(of_chosen_branches(list(own), level + 1), level) for _, own in by_label]
        best = max(fit for fit, _ in judged)
        kept += (each for fit, own in judged if fit == best for each in own)
    return kept


def _union_at(place: Place, level: int) -> Path | None:
    return place.branches[level].loc[:-1] if level < len(place.branches) else None


def _judge(errors: list[Found], level: int) -> tuple[_Fit, list[Found]]:
    """Return how well one branch fits. If its tag is wrong, its other errors do not matter."""
    branch = errors[0][0].branches[level]
    if at_tag := [each for each in errors if _is_at_tag(branch, *each)]:
        return _Fit.WRONG_TAG, at_tag
    if all(_is_wrong_type(branch, *each) for each in errors):
        return _Fit.WRONG_TYPE, errors
    return _fit_by_tag(branch), errors


def _is_at_tag(branch: Branch, place: Place, error: Error) -> bool:
    tag, beneath = branch.union.literal_tag, place.path[branch.depth :]
    kinds = TAG_ERRORS if not beneath else BAD_TAG if beneath == (tag,) else ()
    return tag is not None and error["type"] in kinds


def _is_wrong_type(branch: Branch, place: Place, error: Error) -> bool:
    # A scalar fails every branch at one place, and those errors merge.
    is_mismatch = error["type"].endswith("_type") or error["type"] in _MISMATCHES
    return is_mismatch and len(place.path) == branch.depth and isinstance(place.value, dict | list)


def _fit_by_tag(branch: Branch) -> _Fit:
    """Return the fit of a branch that has no error at the tag, perhaps because it has no tag."""
    tag, own = branch.union.literal_tag, ends(branch.shape)
    if tag is None or not isinstance(branch.value, Mapping):
        return _Fit.POSSIBLE
    if all(end.choices(tag) for end in own):
        return _Fit.RIGHT_TAG if tag in branch.value else _Fit.DEFAULT_TAG
    names = {name for end in own for name in end.members}
    shared = {name for end in ends(branch.union) if end.choices(tag) for name in end.members}
    is_related = not names or tag in names or any(name in branch.value for name in names - shared)
    return _Fit.POSSIBLE if is_related or tag not in branch.value else _Fit.UNRELATED

"""Make the error for a call's faults."""

from functools import cache
from typing import Any

from skill_errors._core.errors import SkillValidationError
from skill_errors._core.listing import Listing
from skill_errors._validation.faults import Fault, texts_for_alternatives
from skill_errors._validation.paths import value_at
from skill_errors._validation.refusals import invalid
from skill_errors._validation.spelling import Speller, asking_about_tag

from . import wording
from .budget import ROOT
from .parameters import Parameters
from .search import Cause, find_faults
from .wording import Texts


def refusal(parameters: Parameters, inputs: Any) -> SkillValidationError:
    """Return the error for inputs that are known not to be valid."""
    report = _Report(parameters, inputs)
    for fault in find_faults(parameters, inputs):
        report.add(fault)
    return invalid(report.listing)


class _Report:
    def __init__(self, parameters: Parameters, inputs: Any) -> None:
        self.listing = Listing()
        self._parameters = parameters
        self._inputs = inputs
        self._speller = Speller()
        self._merge = cache(wording.for_any_of)  # many items may fail alike

    def add(self, fault: Fault[Cause]) -> None:
        if self.listing.is_full:
            self.listing.leave_out()
        elif fault.alternatives:
            expected, message = texts_for_alternatives(
                fault, lambda member: member.causes[0].texts.in_brief, self._speller.meant
            )
            self.listing.add((*ROOT, *fault.path), expected, {}, message)
        else:
            texts, value = self._texts(fault), fault.causes[0].value
            if isinstance(value, str):
                texts = wording.for_string(value, texts)
            message, is_secret = texts.message, self._parameters.is_secret_at(fault.path)
            if fault.tag_of and fault.is_missing and not is_secret:
                message = asking_about_tag(self._inputs, fault.path, fault.tag_of)
            self.listing.add(
                (*ROOT, *fault.path),
                texts.expected,
                value,
                message,
                secret=is_secret,
                unknown=fault.is_unknown,
            )

    def _texts(self, fault: Fault[Cause]) -> Texts:
        first = fault.causes[0]
        if len(fault.causes) == 1 and not first.allowed:
            return first.texts
        texts = [cause.texts for cause in fault.causes if not cause.allowed]
        if allowed := [cause.allowed for cause in fault.causes if cause.allowed]:
            sent = value_at(self._inputs, fault.path[:-1])
            message = self._speller.message(fault.path, sent, *allowed)
            texts.append(Texts(wording.UNKNOWN.expected, message))
        return self._merge(*texts)

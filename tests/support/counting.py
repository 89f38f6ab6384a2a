"""Counting how often a consumer makes a skill run."""

import pytest

from skill_errors import SkillError
from skill_errors.client import RetryPolicy


class Impatient(RetryPolicy):
    """The default policy, without the protocol's waits of several seconds."""

    def delay_ms(self, *arguments, **keywords):
        return super().delay_ms(*arguments, **keywords) and 0


class Counted:
    """Charges a card, and then fails as `fail` does."""

    def __init__(self, fail):
        self.fail, self.charges = fail, 0

    def __call__(self, *_):
        self.charges += 1
        self.fail()

    def run_on(self, site):
        """Return the charges under a default consumer, and under one that says `idempotent`."""
        counts = []
        for idempotent in (False, True):
            self.charges = 0
            with pytest.raises(SkillError) as caught:
                Impatient(idempotent=idempotent).call(site.post)
            self.error = caught.value
            counts.append(self.charges)
        return tuple(counts)


# The charges that `run_on` finds for each kind of hint.
WITHHELD, FORBIDDEN, INVITED = (1, 6), (1, 1), (6, 6)

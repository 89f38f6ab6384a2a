"""Whether two protocol versions suit each other."""

import re

from .errors import SkillValidationError, VersionIncompatibleError
from .violation import Violation

VERSION = re.compile(r"([0-9]{1,9})\.([0-9]{1,9})(?:\.[0-9]{1,9})?")
VERSION_PHRASE = "string (two or three numbers, as in 1.0.0)"
VERSION_MESSAGE = "Invalid protocol version"

_RANGE = re.compile(r"([0-9]+)(?:\.(?:[0-9]+|x)){0,2}")


def check_version(version: str, supported: str = "1.x.x", upgrade_url: str | None = None) -> None:
    """Raise `VersionIncompatibleError` unless `version` has the major number of `supported`."""
    ours = _RANGE.fullmatch(supported)
    if ours is None:
        raise ValueError(f"supported must look like '1.x.x', not {supported!r}")
    theirs = VERSION.fullmatch(version) if isinstance(version, str) else None
    if theirs is None:
        violation = Violation("", VERSION_PHRASE, version, VERSION_MESSAGE)
        raise SkillValidationError(VERSION_MESSAGE, violations=[violation])
    if int(theirs[1]) != int(ours[1]):
        raise VersionIncompatibleError(
            descriptor_version=version, consumer_supported_range=supported, upgrade_url=upgrade_url
        )

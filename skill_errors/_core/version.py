"""Whether two protocol versions suit each other."""

import re

from .errors import SkillValidationError, VersionIncompatibleError, from_document
from .violation import Violation

VERSION = re.compile(r"([0-9]{1,9})\.([0-9]{1,9})(?:\.[0-9]{1,9})?")
VERSION_PHRASE = "string (two or three numbers, as in 1.0.0)"
VERSION_MESSAGE = "Invalid protocol version"

_RANGE = re.compile(r"([0-9]+)(?:\.(?:[0-9]+|x)){0,2}")


def check_version(version: str, supported: str = "1.x.x", upgrade_url: str | None = None) -> None:
    """Raise unless the other side's version of the protocol has our major number.

    Args:
        version: Their version, such as "1.0.0", "1.0" or "ssp/1.0".
        supported: Ours, such as "1.x.x".
        upgrade_url: Where to read about upgrading. It goes into the error's details.

    Raises:
        VersionIncompatibleError: The major numbers differ.
        SkillValidationError: `version` is not a version.
        ValueError: `supported` is not a range.
    """
    ours = _RANGE.fullmatch(supported)
    if ours is None:
        raise ValueError(f"supported must look like '1.x.x', not {supported!r}")
    theirs = VERSION.fullmatch(version.removeprefix("ssp/")) if isinstance(version, str) else None
    if theirs is None:
        violation = Violation("", VERSION_PHRASE, version, VERSION_MESSAGE)
        raise from_document(SkillValidationError(VERSION_MESSAGE, violations=[violation]))
    if int(theirs[1]) != int(ours[1]):
        raise from_document(
            VersionIncompatibleError(
                descriptor_version=version,
                consumer_supported_range=supported,
                upgrade_url=upgrade_url,
            )
        )

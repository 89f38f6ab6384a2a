"""Reading where an exception has been, for what other libraries do not put in it."""

from traceback import walk_tb
from types import FrameType


def frames_of(exc: BaseException) -> list[FrameType]:
    """List the frames that `exc` passed through, the outermost first."""
    return [frame for frame, _ in walk_tb(exc.__traceback__)]


def package_of(frame: FrameType) -> str:
    """Name the package whose code a frame runs."""
    return str(frame.f_globals.get("__name__")).partition(".")[0]

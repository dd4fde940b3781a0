"""The exceptions of the C++ library, each also one of Python's own."""

import sys
import warnings
from collections.abc import Iterable
from types import FrameType


class Error(RuntimeError):
    """The base of krig's exceptions. The message is one line that names the cause."""


class InvalidArgument(Error, ValueError):
    """A wrong shape, a value that is not finite or out of range, or a kernel that overflows."""


class NotPositiveDefinite(Error, ArithmeticError):
    """A covariance matrix that cannot be factorised.

    `item` is its place in its batch, and `pivot` the first row that failed, both from 0.
    """

    def __init__(self, message: str, item: int = 0, pivot: int = 0) -> None:
        super().__init__(message)
        self.item = item
        self.pivot = pivot


class NotConverged(Error, ArithmeticError):
    """An iteration that did not reach its tolerance."""


class OutOfMemory(Error, MemoryError):
    """Too little host or device memory. Existing objects stay valid. `bytes_needed` is 0 if unknown."""

    def __init__(self, message: str, bytes_needed: int = 0) -> None:
        super().__init__(message)
        self.bytes_needed = bytes_needed


class DeviceError(Error):
    """A GPU that is missing, that this build has no code for, or that reported a failure."""


class FileError(Error, OSError):
    """A file that cannot be read, written or trusted."""


class Unsupported(Error, NotImplementedError):
    """A request that the model or method in use cannot serve."""


class Exhausted(Error):
    """A search space that has no untried point left."""


class Cancelled(Error):
    """The progress callback returned False."""


class ModelWarning(UserWarning):
    """An entry of `Summary.warnings`, or the estimate that comes before long work."""


# Tracebacks and pickles then use the public names.
for _class in (Error, *Error.__subclasses__(), ModelWarning):
    _class.__module__ = "krig"


def warn(messages: Iterable[str], known: Iterable[str] = ()) -> None:
    """Issues each message that is not known already, at the first caller outside krig."""
    for message in messages:
        if message in known:
            continue
        level = 1
        frame: FrameType | None = sys._getframe()
        while frame is not None and frame.f_globals.get("__package__") == "krig":
            frame, level = frame.f_back, level + 1
        warnings.warn(message, ModelWarning, stacklevel=level)

"""The base of the classes that hold a C++ value."""

import atexit
import time
from typing import Any, TypeVar

from . import _core

_Self = TypeVar("_Self", bound="Held")


@atexit.register
def _stop_daemon_threads() -> None:
    while _core.end_other_calls() > 0:
        time.sleep(0.01)


class Held:
    _native: Any

    def __init__(self) -> None:
        raise TypeError(f"a {type(self).__name__} is not made directly; see help(krig.{type(self).__name__})")

    @classmethod
    def _holding(cls: type[_Self], native: Any) -> _Self:
        """How the compiled module returns a value."""
        held = object.__new__(cls)
        held._native = native
        return held

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError(f"a {type(self).__name__} cannot be pickled; pickle what it was made from")


class Immutable(Held):
    def __copy__(self: _Self) -> _Self:
        return self

    def __deepcopy__(self: _Self, memo: object) -> _Self:
        return self

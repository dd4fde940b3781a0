"""Progress from calls that take no callback."""

from __future__ import annotations

from contextvars import ContextVar, Token

from ._errors import warn
from ._options import Progress, ProgressCallback

_callback: ContextVar[ProgressCallback | None] = ContextVar("krig progress", default=None)


class ProgressScope:
    """Inside `with ProgressScope(callback):` any long call of this thread reports to the callback.

    It is told at most 20 times a second, and stops the call with Cancelled by returning False.
    """

    def __init__(self, callback: ProgressCallback) -> None:
        if not callable(callback):
            raise TypeError("callback must be callable")
        self._callback = callback
        self._tokens: list[Token[ProgressCallback | None]] = []

    def __enter__(self) -> ProgressScope:
        self._tokens.append(_callback.set(self._callback))
        return self

    def __exit__(self, *raised: object) -> None:
        _callback.reset(self._tokens.pop())

    @staticmethod
    def _tell(progress: Progress) -> bool | None:
        if progress.advice:
            warn([progress.advice])
        callback = _callback.get()
        if callback is None:
            return None
        silence = _callback.set(None)  # The callback may itself call krig.
        try:
            return callback(progress)
        finally:
            _callback.reset(silence)

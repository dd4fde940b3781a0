"""Streams of data."""

import os
import threading
from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike

from . import _core
from ._columns import Table, new_rows, observations, points
from ._errors import Unsupported, warn
from ._held import Held
from ._options import FitOptions, ProgressCallback, Summary
from ._posterior import Posterior, Prediction


class OnlinePosterior(Held):
    """A posterior that changes in place. With window > 0, only that many of the latest rows are kept.

    Methods raise as Posterior's do, and one that raises changes nothing. Threads take turns.
    Raises Unsupported unless the method is exact.
    """

    def __init__(self, start: Posterior, window: int = 0) -> None:
        self._native = _core.online(start, window)._native
        self._window = window
        self._columns = start.columns
        self._turns = threading.RLock()
        self._process = os.getpid()
        self._busy: Callable[..., Any] | None = None

    @property
    def _lock(self) -> threading.RLock:
        # A forked child has none of the other threads, so it must not wait for them.
        if self._process != os.getpid():
            if self._busy in (_core.online_add, _core.online_remove, _core.online_refit):
                raise Unsupported("this process was forked while another thread changed the OnlinePosterior")
            self._turns, self._process, self._busy = threading.RLock(), os.getpid(), None
        return self._turns

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        with self._lock:
            if self._busy is not None:
                raise Unsupported("an OnlinePosterior cannot be used from its own callback")
            try:
                self._busy = function
                return function(self, *arguments)
            finally:
                self._busy = None

    def add(self, x_new: Table, y_new: ArrayLike, noise_new: ArrayLike | None = None) -> None:
        """Appends q rows in O(n^2 q). Arguments as for `Posterior.update`."""
        with self._lock:
            rows, columns = new_rows(x_new, self._columns, "x_new")
            known = self.summary.warnings
            self._call(_core.online_add, rows, observations(y_new, columns, "y_new"), noise_new)
            self._columns = columns
            warn(self.summary.warnings, known)

    def remove(self, row: int) -> None:
        """Removes one row in O(n^2); 0 is the oldest. The last remaining row cannot be removed."""
        self._call(_core.online_remove, row)

    def refit(
        self, fit_options: FitOptions | None = None, progress: ProgressCallback | None = None
    ) -> Summary:
        """Learns the parameters again on the current rows; by default from the current values alone."""
        summary: Summary = self._call(_core.online_refit, fit_options or FitOptions(restarts=False), progress)
        warn(summary.warnings)
        return summary

    def predict(self, x_test: Table) -> Prediction:
        """The latent function, without noise."""
        return self._call(_core.online_predict, points(x_test, self._columns, "x_test"))

    def predict_noisy(self, x_test: Table) -> Prediction:
        """The moments of new observations."""
        return self._call(_core.online_predict_noisy, points(x_test, self._columns, "x_test"))

    def log_marginal_likelihood(self) -> float:
        """The total over the current rows."""
        return self._call(_core.online_log_marginal_likelihood)

    def snapshot(self) -> Posterior:
        """An independent copy of the current state, in O(n^2)."""
        with self._lock:
            return self._call(_core.online_snapshot).with_columns(self._columns)

    @property
    def rows(self) -> int:
        """How many it holds now."""
        return self._call(_core.online_rows)

    @property
    def summary(self) -> Summary:
        """How the current state was computed."""
        return self._call(_core.online_summary)

    def __reduce__(self) -> tuple[Any, ...]:
        return OnlinePosterior, (self.snapshot(), self._window)

    def __repr__(self) -> str:
        return f"<OnlinePosterior of {self.rows} rows>"

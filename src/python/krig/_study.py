"""A whole optimisation campaign. docs/studies.md explains it."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any, Literal, NamedTuple

from . import _core
from ._arrays import is_missing
from ._errors import InvalidArgument, warn
from ._frames import Frame, frame_of, named_columns
from ._held import Held
from ._options import Options
from ._posterior import native_path
from ._space import Space, listed, native_space


class Estimate(NamedTuple):
    """What a study expects of an outcome without its noise, with a 95% interval."""

    mean: float
    lower: float
    upper: float


class Trial(dict[str, Any]):
    """One experiment, as a dictionary of its inputs and, once it is told, of its outcomes."""

    id: int = -1
    """Its place in `Study.trials`."""
    state: Literal["pending", "complete", "failed", "withdrawn"] = "pending"
    inputs: dict[str, Any]
    outcomes: dict[str, float]
    predicted: dict[str, Estimate]
    """Once two trials are complete."""
    candidate: int | None = None
    """The place of the row of the candidates that was suggested."""


def _state(trial: Mapping[str, Any]) -> str:
    return trial.state if isinstance(trial, Trial) else "pending"


def _outcome(name: str, value: Any) -> float:
    if is_missing(value) or (isinstance(value, str) and value.strip().lower() == "failed"):
        return math.nan
    if isinstance(value, str) or not hasattr(value, "__float__"):
        raise TypeError(f"the outcome {name!r} must be a number, not {type(value).__name__}")
    return float(value)


def _frame(table: Any, name: str) -> Frame | None:
    if table is None:
        return None
    if isinstance(table, Sequence) and all(isinstance(row, Mapping) for row in table):
        table = [
            {**row, "trial state": "failed"} if _state(row) == "failed" else row
            for row in table
            if _state(row) != "withdrawn"
        ]
        if not table and name == "trials":
            return None
        table = {
            key: [row.get(key) for row in table] for key in dict.fromkeys(key for row in table for key in row)
        }
    named = named_columns(table, name)
    if named is None:
        raise InvalidArgument(f"{name} must have named columns: a DataFrame, a dictionary, or a list of them")
    return frame_of(named, name)


class Study(Held):
    """Suggests experiments and learns from their outcomes. Threads may share it.

    `where` has linear constraints between inputs, such as "a + b <= 1", and `require` has limits on outcomes,
    such as "impurity <= 2". With `candidates`, a table, only its rows are suggested. Its columns are the
    inputs, unless `space` or `inputs` names them.

    `trials` is a table of earlier runs, in which a row without outcomes is pending, and one that says
    "failed" has failed. `exact` says that outcomes have no noise, and `digits` rounds the suggestions.
    """

    def __init__(
        self,
        space: Space | None = None,
        *,
        maximize: str | Iterable[str] = (),
        minimize: str | Iterable[str] = (),
        where: str | Iterable[str] = (),
        require: str | Iterable[str] = (),
        candidates: Any = None,
        inputs: str | Iterable[str] = (),
        trials: Any = None,
        seed: int = 0,
        initial_trials: int = 0,
        exact: bool = False,
        digits: int = 0,
        options: Options | None = None,
    ) -> None:
        goals = SimpleNamespace(
            maximize=listed(maximize),
            minimize=listed(minimize),
            require=listed(require),
            seed=seed,
            initial_trials=initial_trials,
            exact=exact,
            digits=digits,
        )
        study, messages = _core.study(
            native_space({} if space is None else space, where),
            goals,
            options or Options(),
            _frame(trials, "trials"),
            _frame(candidates, "candidates"),
            listed(inputs),
        )
        self._native = study._native
        warn(messages)

    def _trials(self, natives: Iterable[tuple[Any, ...]]) -> list[Trial]:
        inputs = _core.study_inputs(self)
        trials = []
        for values, labels, number, outcomes, state, candidate, predicted in natives:
            trial = Trial()
            for name, is_integer in inputs:
                value = labels[name] if name in labels else values[name]
                trial[name] = int(value) if is_integer and value.is_integer() else value
            trial.id, trial.state, trial.candidate = number, state, candidate if candidate >= 0 else None
            trial.inputs, trial.outcomes, trial.predicted = dict(trial), outcomes, predicted
            trial.update(outcomes | trial.inputs)
            trials.append(trial)
        return trials

    def _native_trial(self, trial: Mapping[str, Any]) -> tuple[Any, ...]:
        if not hasattr(trial, "items"):
            raise TypeError(f"trial must be one mapping of inputs by name, not {type(trial).__name__}")
        inputs = {name: trial[name] for name, _ in _core.study_inputs(self) if name in trial}
        labels = {name: value for name, value in inputs.items() if isinstance(value, str)}
        values = {name: value for name, value in inputs.items() if name not in labels}
        return values, labels, trial.id if isinstance(trial, Trial) else -1, _state(trial)

    def _outcomes(self, outcomes: Any) -> dict[str, float]:
        if hasattr(outcomes, "items"):
            return {name: _outcome(name, value) for name, value in outcomes.items()}
        names = _core.study_outcomes(self)
        only = _outcome(names[0], outcomes)
        if len(names) > 1 and math.isfinite(only):
            raise InvalidArgument(f"outcomes must be a mapping with each of {list(names)}")
        return {names[0]: only}

    def ask(self, count: int = 1) -> list[Trial]:
        """The next experiments, which are pending until they are told.

        A finite space may have fewer left, with a warning; with none it raises Exhausted.
        """
        trials = self._trials(_core.study_ask(self, count))
        if len(trials) < count:
            warn([f"the space is used up: {len(trials)} untried point(s) were left"])
        return trials

    def tell(self, trial: Mapping[str, Any], outcomes: Mapping[str, float | None] | float | None) -> None:
        """Records the outcomes, by name, of a pending trial or of other inputs. NaN or None is a failure.

        With one outcome a number will do.
        """
        _core.study_tell(self, self._native_trial(trial), self._outcomes(outcomes))

    def withdraw(self, trial: Mapping[str, Any]) -> None:
        """Ends a pending trial that will not be run, without counting it as failed."""
        _core.study_withdraw(self, self._native_trial(trial))

    def add(self, trial: Mapping[str, Any]) -> None:
        """Appends a trial that was not asked for, with the outcomes that it has. With none it is pending."""
        native = self._native_trial(trial)
        outcomes = {name: trial[name] for name in _core.study_outcomes(self) if name in trial}
        _core.study_add(self, native, self._outcomes(outcomes))

    @property
    def trials(self) -> list[Trial]:
        """All of them, in order."""
        return self._trials(_core.study_trials(self))

    def pareto_front(self) -> list[Trial]:
        """The complete trials that meet the limits and that no other beats in every objective.

        An objective with noise is judged by its model's mean.
        """
        return self._trials(_core.study_pareto_front(self))

    def best(self) -> Trial | None:
        """The first of those, if there is one. Raises Unsupported if there are several objectives."""
        best = _core.study_best(self)
        return None if best is None else self._trials([best])[0]

    def is_exhausted(self) -> bool:
        """Whether `ask` has no point left."""
        return _core.study_is_exhausted(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes JSON atomically, so that a kill leaves the old file or the new. Raises FileError."""
        _core.study_save(self, native_path(path))

    @staticmethod
    def load(path: str | os.PathLike[str], options: Options | None = None) -> Study:
        """A saved study, which goes on with the same suggestions. Raises FileError."""
        return _core.study_load(native_path(path), options or Options())

    def to_json(self) -> str:
        """The text of its file."""
        return _core.study_to_json(self)

    @staticmethod
    def from_json(text: str, options: Options | None = None) -> Study:
        """As `load`, from that text."""
        return _core.study_from_json(text, options or Options())

    def __reduce__(self) -> tuple[Any, ...]:
        return Study.from_json, (self.to_json(),)

    def __repr__(self) -> str:
        return f"<Study of {len(self.trials)} trials>"

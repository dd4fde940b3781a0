"""krig as an Optuna sampler. It needs Optuna 5 or later. docs/optuna.md has an example."""

from __future__ import annotations

import math
import random
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.samplers._base import _process_constraints_after_trial
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from ._errors import Exhausted, InvalidArgument, Unsupported
from ._options import Options
from ._space import Integer, Real
from ._study import Study

__all__ = ["KrigSampler"]

# A running trial has no parameters until it asks for each, so its suggestion is stored for other workers.
_SUGGESTION = "krig:suggestion"
# A study takes none larger. Such values are penalties, so they count as failures.
_LARGEST_OUTCOME = 1e100
# Threads take turns, so that each sees the others' suggestions.
_ASKING = threading.Lock()


def _variable(distribution: BaseDistribution) -> Real | Integer | list[str]:
    if isinstance(distribution, CategoricalDistribution):
        return [str(place) for place in range(len(distribution.choices))]
    if isinstance(distribution, IntDistribution):
        return Integer(distribution.low, distribution.high, log=distribution.log, step=distribution.step)
    if isinstance(distribution, FloatDistribution):
        return Real(distribution.low, distribution.high, log=distribution.log, step=distribution.step)
    raise Unsupported(f"KrigSampler cannot search a {type(distribution).__name__}")


def _inputs(trial: FrozenTrial, space: Mapping[str, BaseDistribution]) -> dict[str, Any] | None:
    """Under names of krig's own, since Optuna's may be any text. None if the trial is not in the space."""
    suggestion = trial.system_attrs.get(_SUGGESTION, {})
    inputs = {}
    for place, (name, distribution) in enumerate(space.items()):
        if trial.distributions.get(name) == distribution:
            number = distribution.to_internal_repr(trial.params[name])
        elif name in suggestion and name not in trial.params:
            number = suggestion[name]
        else:
            return None
        inputs[f"x{place}"] = (
            str(int(number)) if isinstance(distribution, CategoricalDistribution) else number
        )
    return inputs


def _outcomes(trial: FrozenTrial, objectives: Sequence[str], limits: Mapping[str, str]) -> dict[str, float]:
    """None for a running trial. One that ended without them all counts as failed."""
    if trial.state == TrialState.RUNNING:
        return {}
    if trial.state != TrialState.COMPLETE:
        return dict.fromkeys([*objectives, *limits], math.nan)
    constraints = {name: trial.constraints.get(key, math.nan) for name, key in limits.items()}
    values = dict(zip(objectives, trial.values, strict=True)) | constraints
    return {name: value if abs(value) <= _LARGEST_OUTCOME else math.nan for name, value in values.items()}


class KrigSampler(optuna.samplers.BaseSampler):
    """Bayesian optimisation by `krig.Study`, for any number of objectives.

    It models the parameters that all complete trials share; others, and the first trial, are drawn by
    `independent_sampler`. Constraints are those of `Trial.set_constraint`, or of `constraints_func`. It keeps
    away from running trials, and from where trials failed or were pruned. `n_startup_trials` is the size of
    the space-filling design, by default 5 to 10.
    """

    def __init__(
        self,
        *,
        seed: int | None = None,
        independent_sampler: optuna.samplers.BaseSampler | None = None,
        n_startup_trials: int | None = None,
        deterministic_objective: bool = False,
        constraints_func: Callable[[FrozenTrial], Sequence[float]] | None = None,
        options: Options | None = None,
    ) -> None:
        if n_startup_trials is not None and n_startup_trials < 0:
            raise InvalidArgument(f"n_startup_trials is {n_startup_trials}, but cannot be negative")
        self._seed = random.SystemRandom().getrandbits(32) if seed is None else seed
        self._independent = independent_sampler or optuna.samplers.RandomSampler(seed)
        self._initial_trials = 0 if n_startup_trials is None else max(n_startup_trials, 1)
        self._is_exact = deterministic_objective
        self._constraints_func = constraints_func
        self._options = options

    def reseed_rng(self) -> None:
        """The design keeps its seed, so that workers fill the space together."""
        self._independent.reseed_rng()

    def infer_relative_search_space(
        self, study: optuna.Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        shared = optuna.search_space.intersection_search_space(study.get_trials(deepcopy=False))
        return {name: distribution for name, distribution in shared.items() if not distribution.single()}

    def sample_relative(
        self, study: optuna.Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        if not search_space:
            return {}
        with _ASKING:
            try:
                (inputs,) = self._study_of(study, trial, search_space).ask()
            except Exhausted:
                return {}
            numbers = {name: float(inputs[f"x{place}"]) for place, name in enumerate(search_space)}
            study._storage.set_trial_system_attr(trial._trial_id, _SUGGESTION, numbers)
        return {name: search_space[name].to_external_repr(number) for name, number in numbers.items()}

    def _study_of(
        self, study: optuna.Study, asking: FrozenTrial, space: Mapping[str, BaseDistribution]
    ) -> Study:
        trials = [
            trial
            for trial in study._storage.get_all_trials(study._study_id, deepcopy=False)
            if trial.number != asking.number and trial.state != TrialState.WAITING
        ]
        objectives = {f"y{place}": direction for place, direction in enumerate(study.directions)}
        keys = sorted(
            {key for trial in trials if trial.state == TrialState.COMPLETE for key in trial.constraints}
        )
        limits = {f"c{place}": key for place, key in enumerate(keys)}
        campaign = Study(
            {f"x{place}": _variable(distribution) for place, distribution in enumerate(space.values())},
            maximize=[name for name, direction in objectives.items() if direction == StudyDirection.MAXIMIZE],
            minimize=[name for name, direction in objectives.items() if direction != StudyDirection.MAXIMIZE],
            require=[f"{name} <= 0" for name in limits],
            seed=self._seed,
            initial_trials=self._initial_trials,
            exact=self._is_exact,
            options=self._options,
        )
        for trial in trials:
            if (inputs := _inputs(trial, space)) is not None:
                campaign.add(inputs | _outcomes(trial, list(objectives), limits))
        return campaign

    def sample_independent(
        self, study: optuna.Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        return self._independent.sample_independent(study, trial, param_name, param_distribution)

    def before_trial(self, study: optuna.Study, trial: FrozenTrial) -> None:
        self._independent.before_trial(study, trial)

    def after_trial(
        self, study: optuna.Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        if self._constraints_func is not None:
            _process_constraints_after_trial(self._constraints_func, study, trial, state)
        self._independent.after_trial(study, trial, state, values)

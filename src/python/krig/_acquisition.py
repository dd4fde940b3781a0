"""Bayesian optimisation and active learning. docs/bayesian-optimisation.md has the formulas.

`pending` (p x d) holds experiments that are under way, and `seed` decides every random choice.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import Array
from ._columns import Columns, Table, model_frame, points, warned
from ._errors import InvalidArgument, warn
from ._held import Immutable
from ._options import Bounds, ProgressCallback
from ._posterior import Posterior, points_for
from ._space import Space, native_space

Goal: TypeAlias = Literal["maximize", "minimize"]


@dataclass(frozen=True, eq=False)
class Box:
    """Where to search, in the data's units: d lower and d upper ends. Equal ends hold an input.

    Ends with names, as mappings or pandas Series, are matched to a model's inputs by name.
    """

    lower: ArrayLike | Mapping[str, Any]
    upper: ArrayLike | Mapping[str, Any]
    integers: Sequence[int] = ()
    """The columns, from 0, that take whole numbers. Categories and an index column always do."""


@dataclass(frozen=True)
class Constraint:
    """Asks that another model's latent function of the same inputs lie within bounds."""

    posterior: Posterior
    bounds: Bounds | tuple[float, float]
    output: int = 0


@dataclass(frozen=True)
class ObjectiveModel:
    """One of several objectives: a model's latent function, taken as independent of the others."""

    posterior: Posterior
    goal: Goal = "maximize"
    reference: float | None = None
    """The worst value that is of any use. Left out, a little past the front."""
    output: int = 0


class SobolIndices(NamedTuple):
    """Each input's share of the variance of the posterior mean: alone, and with all its interactions."""

    first_order: Array
    total: Array


@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    """How hard `suggest` searches."""

    raw_samples: int = 1024
    """The points that are scored to choose the starts."""
    starts: int = 16
    max_evaluations: int = 200
    """For each climb."""
    progress: ProgressCallback | None = None


class AcquisitionGradient(NamedTuple):
    """Each of b sets' values, and their (b*q) x d slopes by the sets' own points."""

    value: Array
    gradient: Array


class Suggestion(NamedTuple):
    """count x d points, and the acquisition's value at each with the rows before it pending."""

    x: Array
    value: Array


class Acquisition(Immutable):
    """The worth of experiments, larger being better whatever the goal; see `log_expected_improvement`.

    x is (b*q) x d: b sets of q points, stacked by rows. q > 1 raises Unsupported unless `scores_sets`.
    """

    _columns: Columns

    def value(self, x: Table, q: int = 1) -> Array:
        """One for each set."""
        return _core.acquisition_value(self, points(x, self._columns, "x"), q)

    def value_with_gradient(self, x: Table, q: int = 1) -> AcquisitionGradient:
        """The values and their slopes."""
        return _core.acquisition_value_with_gradient(self, points(x, self._columns, "x"), q)

    @property
    def scores_sets(self) -> bool:
        """Whether it can value several points together."""
        return _core.acquisition_scores_sets(self)


def _named_ends(ends: Any) -> dict[str, Any] | None:
    named = dict(ends.items()) if hasattr(ends, "items") and not hasattr(ends, "columns") else {}
    return named if any(isinstance(name, str) for name in named) else None


def _in_model_order(box: Box, columns: Columns) -> Box:
    lower, upper = _named_ends(getattr(box, "lower", None)), _named_ends(getattr(box, "upper", None))
    if not columns.inputs or (lower is None and upper is None):
        return box
    if lower is not None and upper is not None and lower.keys() != upper.keys():
        raise InvalidArgument(f"box has lower ends for {list(lower)}, but upper ends for {list(upper)}")

    def encoded(first: dict[str, Any], second: dict[str, Any]) -> Array:
        ends = {str(name): np.array([first[name], second[name]], dtype=object) for name in first}
        return warned(_core.table_box_ends(model_frame(ends, columns, "box"), columns))[0]

    return replace(
        box,
        lower=box.lower if lower is None else encoded(lower, upper or lower)[0],
        upper=box.upper if upper is None else encoded(lower or upper, upper)[1],
    )


def _make(
    factory: Callable[..., Acquisition], posterior: Posterior, box: Box, pending: Table | None, **rest: Any
) -> Acquisition:
    rows = None if pending is None else points_for(posterior, pending, "pending")
    columns: Columns = _core.posterior_columns(posterior)
    acquisition = factory(posterior, _in_model_order(box, columns), SimpleNamespace(pending=rows, **rest))
    acquisition._columns = columns
    return acquisition


def log_expected_improvement(
    posterior: Posterior,
    box: Box,
    *,
    goal: Goal = "maximize",
    best: float | None = None,
    constraints: Sequence[Constraint] = (),
    pending: Table | None = None,
    samples: int = 128,
    seed: int = 0,
) -> Acquisition:
    """The logarithm of the expected amount by which the best point of a set beats `best` and all pending.

    A point counts only where the constraints hold. Left out, `best` is the best posterior mean at the
    training inputs.
    """
    constraints = tuple(constraints)
    acquisition = _make(
        _core.log_expected_improvement,
        posterior,
        box,
        pending,
        goal=goal,
        best=best,
        constraints=constraints,
        samples=samples,
        seed=seed,
    )
    for constraint in constraints:
        _core.table_check_same_inputs(posterior.columns, constraint.posterior.columns, "a constraint's model")
    return acquisition


def log_expected_hypervolume_improvement(
    objectives: Sequence[ObjectiveModel],
    box: Box,
    *,
    constraints: Sequence[Constraint] = (),
    pending: Table | None = None,
    samples: int = 64,
    seed: int = 0,
) -> Acquisition:
    """The logarithm of the expected growth of the volume that the feasible rows and pending points dominate.

    It allows for noise. The rows, the box and the points are those of the first objective's model.
    """
    objectives, constraints = tuple(objectives), tuple(constraints)
    if not objectives or not all(isinstance(own, ObjectiveModel) for own in objectives):
        raise TypeError("objectives must be one or more of krig.ObjectiveModel")
    first = objectives[0].posterior

    def factory(_: Posterior, *rest: Any) -> Acquisition:
        return _core.log_expected_hypervolume_improvement(objectives, *rest)

    acquisition = _make(factory, first, box, pending, constraints=constraints, samples=samples, seed=seed)
    for other in [own.posterior for own in objectives] + [own.posterior for own in constraints]:
        _core.table_check_same_inputs(first.columns, other.columns, "another outcome's model")
    return acquisition


def hypervolume(values: ArrayLike, reference: ArrayLike, goal: Goal = "maximize") -> float:
    """The volume between a reference point and what the rows of `values` (n x m) dominate."""
    return _core.hypervolume(values, reference, goal)


def sobol_indices(posterior: Posterior, box: Box, samples: int = 8192, seed: int = 0) -> SobolIndices:
    """Sensitivity indices of the posterior mean, with the inputs independent and uniform over the box."""
    return _core.sobol_indices(
        posterior, _in_model_order(box, _core.posterior_columns(posterior)), samples, seed
    )


def upper_confidence_bound(
    posterior: Posterior,
    box: Box,
    *,
    goal: Goal = "maximize",
    deviations: float = 2.0,
    pending: Table | None = None,
    seed: int = 0,
) -> Acquisition:
    """The mean, or its negative when minimising, plus `deviations` standard deviations."""
    return _make(
        _core.upper_confidence_bound, posterior, box, pending, goal=goal, deviations=deviations, seed=seed
    )


def knowledge_gradient(
    posterior: Posterior,
    box: Box,
    *,
    goal: Goal = "maximize",
    pending: Table | None = None,
    samples: int = 32,
    seed: int = 0,
    costs: ArrayLike | None = None,
) -> Acquisition:
    """The expected gain in the best posterior mean over the box. It needs Gaussian noise.

    With a cost for each fidelity, the box's index column may vary, and the gain is for each unit of cost.
    """
    return _make(
        _core.knowledge_gradient, posterior, box, pending, goal=goal, samples=samples, seed=seed, costs=costs
    )


def variance_reduction(
    posterior: Posterior,
    box: Box,
    *,
    points: Table | None = None,
    weights: ArrayLike | None = None,
    pending: Table | None = None,
    seed: int = 0,
) -> Acquisition:
    """The fall in the weighted sum of latent variances at `points`; by default their mean over the box."""
    rows = None if points is None else points_for(posterior, points, "points")
    return _make(_core.variance_reduction, posterior, box, pending, points=rows, weights=weights, seed=seed)


def thompson_sampling(
    posterior: Posterior,
    box: Box,
    *,
    goal: Goal = "maximize",
    pending: Table | None = None,
    features: int = 1024,
    seed: int = 0,
) -> Acquisition:
    """One function drawn from the posterior, and a new one for each point of a batch."""
    return _make(_core.thompson_sampling, posterior, box, pending, goal=goal, features=features, seed=seed)


def suggest(
    acquisition: Acquisition | Callable[[Array], tuple[ArrayLike, ArrayLike]],
    count: int = 1,
    options: SearchOptions | None = None,
    *,
    space: Space | None = None,
    where: str | Sequence[str] = (),
    candidates: ArrayLike | None = None,
    seed: int = 0,
) -> Suggestion:
    """The next `count` experiments, in the box and distinct. Ctrl-C stops it.

    With a `space`, as for Study, `acquisition` may be a function of your own. It takes m x d points, in which
    a label is its place in its list, and returns their m values and m x d gradients. The result is then the
    best distinct points that the search found.
    """
    options = options or SearchOptions()
    if space is None:
        if where or candidates is not None or seed != 0:
            raise InvalidArgument(
                "where, candidates and seed need a space; an acquisition has its own box and seed"
            )
        x, value, messages = _core.suggest(acquisition, count, options)
    else:
        function = acquisition.value_with_gradient if isinstance(acquisition, Acquisition) else acquisition

        def scored(at: Array) -> SimpleNamespace:
            values, gradient = function(at)
            return SimpleNamespace(value=values, gradient=gradient)

        x, value, messages = _core.suggest_over_space(
            scored, native_space(space, where, candidates), count, options, seed
        )
    warn(messages)
    return Suggestion(x, value)


class SamplePaths(Immutable):
    """Functions drawn from a posterior, which can be evaluated anywhere in O(n + features) a point.

    Raises Unsupported for a Wendland kernel or a polynomial of high degree.
    """

    def __init__(self, posterior: Posterior, count: int = 1, seed: int = 0, features: int = 1024) -> None:
        self._native = _core.paths(posterior, count, seed, features)._native
        self._columns = posterior.columns

    @property
    def count(self) -> int:
        """How many paths there are."""
        return _core.paths_count(self)

    def value(self, x: Table) -> Array:
        """m x count, for x of m x d."""
        return _core.paths_value(self, points(x, self._columns, "x"))

    def gradient(self, x: Table, path: int = 0) -> Array:
        """m x d: the slope of one path at each row of x."""
        return _core.paths_gradient(self, points(x, self._columns, "x"), path)

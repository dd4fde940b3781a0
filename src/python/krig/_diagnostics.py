"""Checking a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import Array
from ._columns import Table, observations
from ._posterior import Posterior, points_for


class Coverage(NamedTuple):
    """The share of observations inside the central interval of a level. Calibrated, the two are equal."""

    level: float
    observed: float


@dataclass(frozen=True, kw_only=True)
class Score:
    """How well observations were predicted, noise included."""

    rmse: float
    nlpd: float
    """The mean negative log predictive density."""
    coverage95: float
    calibration: Sequence[Coverage]
    accuracy: float | None = None
    """For labels: the share that the likeliest class got right."""
    calibration_error: float | None = None
    """The mean gap between that share and its probability, over ten bins of the probability."""


def score(posterior: Posterior, x_test: Table, y_test: ArrayLike, noise: ArrayLike | None = None) -> Score:
    """Against m observations, whose noise variances may be given."""
    return _core.score(
        posterior,
        points_for(posterior, x_test, "x_test"),
        observations(y_test, posterior.columns, "y_test", posterior),
        noise,
    )


def score_leave_one_out(posterior: Posterior) -> Score:
    """The score of `Posterior.leave_one_out`."""
    return _core.score_leave_one_out(posterior)


@dataclass(frozen=True, kw_only=True, eq=False)
class CrossValidation:
    """Each training row, predicted from the rows of the other folds."""

    score: Score
    fold: Sequence[int]
    mean: Array
    """Of the observation. With several classes, the probability of the row's own."""
    variance: Array
    residual: Array


def cross_validate(
    posterior: Posterior,
    folds: int = 10,
    *,
    blocks: bool = False,
    seed: int = 0,
    groups: ArrayLike | None = None,
) -> CrossValidation:
    """K-fold cross-validation at the posterior's hyperparameters, for any method.

    `blocks` makes folds of neighbouring rows. `groups` gives each row's fold instead, by any labels.
    """
    numbers = () if groups is None else np.unique(np.asarray(groups), return_inverse=True)[1].ravel().tolist()
    return _core.cross_validate(
        posterior, SimpleNamespace(folds=folds, blocks=blocks, seed=seed, groups=numbers)
    )


def input_relevance(posterior: Posterior) -> Array:
    """Each input's share of the change in the mean when one column at a time is taken from other rows."""
    return _core.input_relevance(posterior)

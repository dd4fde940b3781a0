"""Hypothetical updates of a posterior, and their gradients."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

from numpy.typing import ArrayLike

from . import _core
from ._arrays import Array
from ._columns import Columns, Table, points
from ._held import Immutable

if TYPE_CHECKING:
    from ._posterior import Posterior

TestPoints: TypeAlias = Literal["shared", "per_set", "per_sample"]
"""Whom the rows of x_test belong to.

shared: m x d, for every set and sample; results have b*m rows, set after set.
per_set: (b*m) x d; results have a row for each row of x_test.
per_sample: (b*s*m) x d, by set and then by sample; likewise, and means have one column.
"""


@dataclass(frozen=True, eq=False)
class Candidates:
    """b alternative sets of q new points, stacked by rows, each with s samples of its targets.

    Give either y_samples or base_samples, each (b*q) x s, or q x s to serve every set.
    """

    x_new: Table
    sets: int = 1
    y_samples: ArrayLike | None = None
    base_samples: ArrayLike | None = None
    """Standard normal numbers, from which the targets are drawn as a differentiable function of x_new."""
    noise_new: ArrayLike | None = None
    """b*q or q variances; None is the likelihood's noise."""


class FantasyPrediction(NamedTuple):
    """Latent moments. A column of `mean` is a sample; the variance is the same for all samples."""

    mean: Array
    variance: Array


class FantasyJointPrediction(NamedTuple):
    """Latent means, and the m x m covariances stacked by rows."""

    mean: Array
    covariance: Array


@dataclass(frozen=True, eq=False, kw_only=True)
class FantasyWeights:
    """Defines the scalar sum(weight * result). Each has its result's shape, or is None for zero."""

    mean: ArrayLike | None = None
    variance: ArrayLike | None = None
    covariance: ArrayLike | None = None
    y_samples: ArrayLike | None = None
    by_x_test: bool = True
    """False leaves the gradient by x_test empty, and saves O(n^2 m)."""


@dataclass(frozen=True, eq=False)
class CandidatesGradient:
    """A gradient by one step's candidates."""

    x_new: Array
    """(b*q) x d."""
    y_new: Array
    """(b*q) x s: by the targets if they were given, and by the base samples if they were drawn."""


@dataclass(frozen=True, eq=False)
class FantasyGradient(CandidatesGradient):
    """A gradient by the latest candidates, the test points and any earlier candidates, oldest first."""

    x_test: Array
    prediction: FantasyPrediction
    """What `Fantasy.predict` returns, at no further cost."""
    earlier: Sequence[CandidatesGradient]


class Fantasy(Immutable):
    """Hypothetical updates, from `Posterior.fantasize`. It never changes, and threads may share it."""

    _columns: Columns

    def predict(self, x_test: Table, layout: TestPoints = "shared") -> FantasyPrediction:
        """The latent moments under each set and sample."""
        return _core.fantasy_predict(self, points(x_test, self._columns, "x_test"), layout)

    def predict_joint(self, x_test: Table, layout: TestPoints = "shared") -> FantasyJointPrediction:
        """As `predict`, with covariances between the test points."""
        return _core.fantasy_predict_joint(self, points(x_test, self._columns, "x_test"), layout)

    def gradient(
        self,
        x_test: Table,
        mean_weights: ArrayLike | FantasyWeights | None = None,
        variance_weights: ArrayLike | None = None,
        *,
        layout: TestPoints = "shared",
    ) -> FantasyGradient:
        """The gradient of sum(mean_weights * mean) + sum(variance_weights * variance).

        Pass `FantasyWeights` in place of both to weight covariances or the drawn targets too.
        """
        if not isinstance(mean_weights, FantasyWeights):
            mean_weights = FantasyWeights(mean=mean_weights, variance=variance_weights)
        elif variance_weights is not None:
            raise TypeError("variance_weights cannot be given beside FantasyWeights")
        return _core.fantasy_gradient(self, points(x_test, self._columns, "x_test"), mean_weights, layout)

    def fantasize(
        self,
        x_new: Table | Candidates,
        y_samples: ArrayLike | None = None,
        noise_new: ArrayLike | None = None,
    ) -> Fantasy:
        """One more step of look-ahead, with arguments as for `Posterior.fantasize`.

        With b sets, each set goes on: the samples must number a multiple k of s, and sample j follows
        sample j // k. With b*s sets, set i follows sample i % s of set i // s.
        """
        return make_fantasy(_core.fantasy_fantasize, self, self._columns, x_new, y_samples, noise_new)

    def to_posterior(self, sample: int, set: int = 0) -> Posterior:
        """One sample of one set as an ordinary posterior, in O(n^2 q)."""
        return _core.fantasy_to_posterior(self, sample, set)

    @property
    def sets(self) -> int:
        """b."""
        return _core.fantasy_sets(self)

    @property
    def samples(self) -> int:
        """s."""
        return _core.fantasy_samples(self)

    @property
    def y_samples(self) -> Array:
        """The targets of the latest candidates, given or drawn: (b*q) x s."""
        return _core.fantasy_y_samples(self)

    @property
    def jitter(self) -> Array:
        """For each set, the variance added to its new points' noise so that they would factorise."""
        return _core.fantasy_jitter(self)

    def __repr__(self) -> str:
        return f"<Fantasy: sets={self.sets}, samples={self.samples}>"


def make_fantasy(
    fantasize: Callable[..., Fantasy],
    parent: Posterior | Fantasy,
    columns: Columns,
    x_new: Table | Candidates,
    y_samples: ArrayLike | None,
    noise_new: ArrayLike | None,
) -> Fantasy:
    if not isinstance(x_new, Candidates):
        x_new = Candidates(x_new, y_samples=y_samples, noise_new=noise_new)
    elif y_samples is not None or noise_new is not None:
        raise TypeError("y_samples and noise_new cannot be given beside Candidates")
    fantasy = fantasize(parent, replace(x_new, x_new=points(x_new.x_new, columns, "x_new")))
    fantasy._columns = columns
    return fantasy


def sobol_normal(rows: int, samples: int, seed: int = 0) -> Array:
    """rows x samples standard normal numbers from a scrambled Sobol sequence, for `base_samples`."""
    return _core.sobol_normal(rows, samples, seed)

"""Multivariate normal distributions. Of the options, the device and the thread count apply."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from . import _core
from ._arrays import Array
from ._held import Immutable
from ._options import Options


class Gaussian(Immutable):
    """A normal distribution in m dimensions, whose covariance may be singular. Samples are columns.

    `rounding` is the absolute error that the covariance's eigenvalues may carry. The first call that
    factorises it raises NotPositiveDefinite for one below -(1e-6 * the largest + rounding).
    """

    def __init__(
        self, mean: ArrayLike, covariance: ArrayLike, options: Options | None = None, rounding: float = 0.0
    ) -> None:
        self._native = _core.gaussian(mean, covariance, options or Options(), rounding)._native

    @staticmethod
    def from_samples(samples: ArrayLike, options: Options | None = None) -> Gaussian:
        """The mean and unbiased covariance of m x count samples. One sample raises InvalidArgument."""
        return _core.gaussian_from_samples(samples, options or Options())

    @property
    def size(self) -> int:
        """m."""
        return _core.gaussian_size(self)

    @property
    def mean(self) -> Array:
        """A copy of the mean."""
        return _core.gaussian_mean(self)

    @property
    def covariance(self) -> Array:
        """A copy of the covariance, m x m."""
        return _core.gaussian_covariance(self)

    @property
    def variance(self) -> Array:
        """The covariance's diagonal, never negative."""
        return _core.gaussian_variance(self)

    @property
    def rounding(self) -> float:
        """The absolute error that the covariance's eigenvalues may carry."""
        return _core.gaussian_rounding(self)

    def rank(self) -> int:
        """The dimension of the support, as far as float64 can tell."""
        return _core.gaussian_rank(self)

    def marginal(self, indices: Iterable[int]) -> Gaussian:
        """The distribution of the given coordinates, from 0, in that order."""
        return _core.gaussian_marginal(self, indices)

    def sample(self, count: int, seed: int = 0) -> Array:
        """m x count. The same seed gives the same samples."""
        return _core.gaussian_sample(self, count, seed)

    def log_density(self, points: ArrayLike) -> Array:
        """At each column of points (m x count): the density within the support, and -inf off it."""
        return _core.gaussian_log_density(self, points)

    def __reduce__(self) -> tuple[Any, ...]:
        return Gaussian, (self.mean, self.covariance, None, self.rounding)

    def __repr__(self) -> str:
        return f"<Gaussian of size {self.size}>"


class GaussianLoss(NamedTuple):
    """A function of a Gaussian, and its derivatives by the mean and by the covariance."""

    value: float
    mean_gradient: Array
    covariance_gradient: Array


def kl_divergence(p: Gaussian, q: Gaussian) -> float:
    """KL(p || q), in nats: inf if the supports differ, and finite on a shared support."""
    return _core.kl_divergence(p, q)


def wasserstein2(p: Gaussian, q: Gaussian) -> float:
    """The 2-Wasserstein distance, which is finite whatever the ranks."""
    return _core.wasserstein2(p, q)


def wasserstein2_loss(p: Gaussian, q: Gaussian) -> GaussianLoss:
    """The squared distance and its gradient by p; for a singular p, along changes that keep its rank."""
    return _core.wasserstein2_loss(p, q)


def gradient_by_samples(samples: ArrayLike, loss: GaussianLoss, options: Options | None = None) -> Array:
    """Carries the gradient of a loss of `Gaussian.from_samples(samples)` back to the samples."""
    return _core.gradient_by_samples(samples, loss, options or Options())


def symmetric_sqrt(matrix: ArrayLike, options: Options | None = None) -> Array:
    """The positive semi-definite S with S @ S = matrix. Raises InvalidArgument or NotPositiveDefinite."""
    return _core.symmetric_sqrt(matrix, options or Options())


def nearest_positive_semidefinite(matrix: ArrayLike, options: Options | None = None) -> Array:
    """The symmetric positive semi-definite matrix nearest in the Frobenius norm to a square matrix."""
    return _core.nearest_positive_semidefinite(matrix, options or Options())

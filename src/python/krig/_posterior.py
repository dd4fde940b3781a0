"""Gaussian processes conditioned on data, and their files."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from numpy.typing import ArrayLike

from . import _core
from ._arrays import Array
from ._columns import Columns, Table, new_rows, observations, points
from ._errors import InvalidArgument, warn
from ._fantasy import Candidates, Fantasy, make_fantasy
from ._gaussian import Gaussian
from ._held import Immutable
from ._kernels import Kernel, Parameters
from ._likelihoods import Likelihood
from ._means import Mean
from ._operators import CovarianceOperator
from ._options import Options, ProgressCallback, Summary

if TYPE_CHECKING:
    from ._gp import GP


class Prediction(NamedTuple):
    """Marginal moments at m points."""

    mean: Array
    variance: Array


class Interval(NamedTuple):
    """The ends of an interval at each of m points."""

    lower: Array
    upper: Array


class PredictionWithGradient(NamedTuple):
    """Latent moments and their slopes. Row i of a gradient (m x d) is point i's derivative by x_test[i]."""

    mean: Array
    variance: Array
    mean_gradient: Array
    variance_gradient: Array


class SetPrediction(NamedTuple):
    """The means of b sets of q points, and their q x q covariances, stacked by rows."""

    mean: Array
    covariance: Array


class DataGradient(NamedTuple):
    """A gradient by the training inputs, the targets, and each row's noise variance."""

    x: Array
    y: Array
    noise: Array


class Posterior(Immutable):
    """A Gaussian process conditioned on data, from `GP.condition`, `GP.fit` or `load`.

    It never changes, and threads may share it. x_test is m x d; a DataFrame is matched by column name.
    Methods raise InvalidArgument for a wrong shape or a value that is not finite.
    """

    def _points(self, x_test: Table) -> Array:
        return points(x_test, self.columns, "x_test", self)

    def predict_mean(self, x_test: Table) -> Array:
        """The mean alone, in O(nm)."""
        return _core.predict_mean(self, self._points(x_test))

    def predict(self, x_test: Table) -> Prediction:
        """The latent function, without noise."""
        return _core.predict(self, self._points(x_test))

    def predict_term(self, x_test: Table, term: int) -> Prediction:
        """The part of the latent function that has one of `kernel.terms()` as its kernel."""
        return _core.predict_term(self, self._points(x_test), term)

    def predict_noisy(self, x_test: Table, noise: ArrayLike | None = None) -> Prediction:
        """The moments of new observations, with the likelihood's noise or with m variances in its place.

        For labels the mean is the probability of 1.
        """
        return _core.predict_noisy(self, self._points(x_test), noise)

    def predict_interval(
        self, x_test: Table, level: float = 0.95, *, noise: ArrayLike | None = None
    ) -> Interval:
        """The central interval that holds a new observation with probability `level`."""
        return _core.predict_interval(self, self._points(x_test), noise, level)

    def predict_median(self, x_test: Table) -> Array:
        """The median of a new observation."""
        return _core.predict_median(self, self._points(x_test))

    def predict_probabilities(self, x_test: Table) -> Array:
        """For labels: m x classes, in the order of `columns.classes`, each row summing to 1."""
        return _core.predict_probabilities(self, self._points(x_test))

    def log_predictive_density(self, x_test: Table, y_test: ArrayLike) -> Array:
        """For each row, the log density or log probability of observing y_test."""
        return _core.log_predictive_density(
            self, self._points(x_test), observations(y_test, self.columns, "y_test", self)
        )

    def predict_sets(self, x_test: Table, q: int) -> SetPrediction:
        """The latent means and covariances of b sets of q points: x_test is (b*q) x d."""
        return _core.predict_sets(self, self._points(x_test), q)

    def sets_gradient(self, x_test: Table, mean_weights: ArrayLike, covariance_weights: ArrayLike) -> Array:
        """(b*q) x d: the gradient of the weighted sum of those, for weights of their shapes."""
        return _core.sets_gradient(self, self._points(x_test), mean_weights, covariance_weights)

    def predict_joint(self, x_test: Table) -> Gaussian:
        """The joint distribution of the latent function."""
        return _core.predict_joint(self, self._points(x_test))

    def predict_joint_noisy(self, x_test: Table, noise: ArrayLike | None = None) -> Gaussian:
        """The joint distribution of new observations; `noise` as for `predict_noisy`."""
        return _core.predict_joint_noisy(self, self._points(x_test), noise)

    def sample(self, x_test: Table, count: int, seed: int = 0) -> Array:
        """Conditional simulation: m x count draws of the latent function, a draw to a column."""
        return _core.posterior_sample(self, self._points(x_test), count, seed)

    def predict_with_gradient(self, x_test: Table) -> PredictionWithGradient:
        """The latent moments and their slopes by the test points."""
        return _core.predict_with_gradient(self, self._points(x_test))

    def training_covariance(self) -> CovarianceOperator:
        """K + noise + jitter on the training rows, sharing an exact posterior's factorisation."""
        return _core.training_covariance(self)

    def latent_covariance(self, x_test: Table) -> CovarianceOperator:
        """The covariance of `predict_joint`. A product with it stores no m x m matrix."""
        return _core.latent_covariance(self, self._points(x_test))

    def leave_one_out(self) -> Prediction:
        """Each training target predicted from the other rows, with noise. For exact and Vecchia models."""
        return _core.leave_one_out(self)

    def with_variance_cache(
        self, tolerance: float = 0.01, progress: ProgressCallback | None = None
    ) -> Posterior:
        """For an iterative posterior, one that predicts variances with no further solves."""
        cached: Posterior = _core.with_variance_cache(self, tolerance, progress)
        warn(cached.summary.warnings, self.summary.warnings)
        return cached

    def with_joint_prediction(self) -> Posterior:
        """Under Vecchia's approximation, one that predicts each call's points together, for wide gaps."""
        return _core.with_joint_prediction(self)

    def with_prediction_neighbours(self, count: int) -> Posterior:
        """The same Vecchia model, with each test point conditioned on this many rows."""
        return _core.with_prediction_neighbours(self, count)

    def log_marginal_likelihood(self) -> float:
        """The total over all rows. It is approximate for Laplace and Vecchia, and a bound if variational."""
        return _core.log_marginal_likelihood(self)

    def log_marginal_likelihood_error(self) -> float:
        """Its standard error, since conjugate gradients estimate it; 0 for other solvers."""
        return _core.log_marginal_likelihood_error(self)

    def log_marginal_likelihood_gradient(self) -> Parameters:
        """Its derivative by each of `parameters`, in natural units."""
        return _core.log_marginal_likelihood_gradient(self)

    def log_marginal_likelihood_data_gradient(self) -> DataGradient:
        """Its gradient by the data, for an exact model without a linear or quadratic mean."""
        return _core.log_marginal_likelihood_data_gradient(self)

    def update(self, x_new: Table, y_new: ArrayLike, noise_new: ArrayLike | None = None) -> Posterior:
        """This posterior with q more rows, in O(n^2 q). `noise_new` holds their own noise variances."""
        rows, columns = new_rows(x_new, self.columns, "x_new", self)
        updated: Posterior = _core.update(self, rows, observations(y_new, columns, "y_new", self), noise_new)
        warn(updated.summary.warnings, self.summary.warnings)
        return updated if columns == self.columns else updated.with_columns(columns)

    def fantasize(
        self,
        x_new: Table | Candidates,
        y_samples: ArrayLike | None = None,
        noise_new: ArrayLike | None = None,
    ) -> Fantasy:
        """What the posterior would be after observing each column of y_samples (q x s) at x_new (q x d).

        Pass `Candidates` alone for many sets of points, or for targets that are drawn. Raises
        NotPositiveDefinite, naming the set. Unless the noise is Gaussian, the targets must be given.
        """
        return make_fantasy(_core.fantasize, self, self.columns, x_new, y_samples, noise_new)

    def transformed(self) -> Posterior:
        """The posterior of the transformed targets, which is Gaussian."""
        return _core.posterior_transformed(self)

    def members(self) -> Sequence[Posterior]:
        """The posteriors at each draw of the hyperparameters. A point estimate is its own only member."""
        return _core.posterior_members(self)

    def member_weights(self) -> Array:
        """Their weights, which sum to 1."""
        return _core.posterior_member_weights(self)

    def parameters(self) -> Parameters:
        """Every parameter, by name."""
        return _core.posterior_parameters(self)

    def with_columns(self, columns: Columns) -> Posterior:
        """The same posterior with its data named."""
        return _core.posterior_with_columns(self, columns)

    @property
    def model(self) -> GP:
        """The model, with every parameter filled in."""
        model: GP = _core.posterior_model(self)
        model._noise_column = self.columns.noise
        return model

    @property
    def kernel(self) -> Kernel:
        """The model's."""
        return self.model.kernel

    @property
    def likelihood(self) -> Likelihood:
        """The model's."""
        return self.model.likelihood

    @property
    def mean(self) -> Mean:
        """The model's prior mean."""
        return self.model.mean

    @property
    def x(self) -> Array:
        """A copy of the training inputs, n x d."""
        return _core.posterior_x(self)

    @property
    def y(self) -> Array:
        """A copy of the training targets."""
        return _core.posterior_y(self)

    @property
    def summary(self) -> Summary:
        """How it was computed."""
        return _core.posterior_summary(self)

    @property
    def columns(self) -> Columns:
        """The names of its data."""
        return self._columns

    @cached_property
    def _columns(self) -> Columns:
        return _core.posterior_columns(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.mean, to_bytes(self))

    def __repr__(self) -> str:
        summary = self.summary
        return f"<Posterior of {summary.rows} rows on {summary.device}: {self.kernel}>"


def points_for(posterior: Posterior, x: Table, name: str) -> Array:
    """x as an argument that should be a posterior takes it."""
    return points(x, _core.posterior_columns(posterior), name, posterior)


def _unpickle(mean: Mean, data: bytes) -> Posterior:
    """Unpickling the mean has registered its function, if it has one."""
    return _core.from_bytes(data, Options())


def save(posterior: Posterior, path: str | os.PathLike[str]) -> None:
    """Writes a model file, which C++ and the command line also read, atomically. Raises FileError."""
    _core.save(posterior, native_path(path))


def load(path: str | os.PathLike[str], options: Options | None = None) -> Posterior:
    """Reads a model file. Raises FileError, or Unsupported if its mean function is not registered."""
    posterior: Posterior = _core.load(native_path(path), options or Options())
    warn(posterior.summary.warnings)
    return posterior


def to_bytes(posterior: Posterior) -> bytes:
    """The content of its model file."""
    return _core.to_bytes(posterior)


def from_bytes(data: bytes, options: Options | None = None) -> Posterior:
    """As `load`, from the content of a model file."""
    posterior: Posterior = _core.from_bytes(data, options or Options())
    warn(posterior.summary.warnings)
    return posterior


def native_path(path: str | os.PathLike[str]) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise InvalidArgument(f"the path {path!r} holds a null character")
    return encoded

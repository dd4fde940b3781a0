"""krig as a scikit-learn estimator. It needs scikit-learn 1.6 or later."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from ._arrays import Array
from ._columns import Column, Table
from ._errors import InvalidArgument
from ._frames import holds_numbers, named_columns
from ._gp import ExactGP
from ._kernels import Fixed, Kernel, Value
from ._likelihoods import GaussianLikelihood
from ._means import Mean
from ._options import FitOptions, Options, Precision, Solver

__all__ = ["GaussianProcessRegressor"]

_MEANS = {"zero": Mean.zero, "constant": Mean.constant, "linear": Mean.linear, "quadratic": Mean.quadratic}


def _seed(random_state: Any) -> int:
    if isinstance(random_state, int | np.integer):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))


def _has_only_numbers(X: Table) -> bool:
    """Otherwise krig reads the table, since scikit-learn would refuse its text or take codes as numbers."""
    return all(map(holds_numbers, (named_columns(X, "X") or {}).values()))


class GaussianProcessRegressor(RegressorMixin, BaseEstimator):
    """Exact Gaussian-process regression of one target. Neither inputs nor targets need scaling.

    Parameters
    ----------
    kernel : krig.Kernel, str or None
        None is a scaled Matérn-5/2 with one lengthscale for each feature, and `categorical` for categories.
    noise : float, krig.fixed(float) or None
        The noise variance to start from, or to keep. None leaves it to the data.
    mean : "zero", "constant", "linear", "quadratic" or krig.Mean
    optimize : bool
        Whether to learn the parameters. False uses them as given.
    default_priors : bool
        Weak priors scaled to the data. False is plain maximum likelihood.
    device, precision, solver, threads
        As in `krig.Options`.
    random_state : int, RandomState or None

    Attributes
    ----------
    posterior_ : krig.Posterior
        With the features' names, for `krig.save` and everything else that krig does.
    kernel_ : krig.Kernel
    noise_ : float
        With `row_noise`, its average.
    log_marginal_likelihood_value_ : float
    n_features_in_, feature_names_in_
    """

    def __init__(
        self,
        kernel: Kernel | str | None = None,
        *,
        noise: Value = None,
        mean: Literal["zero", "constant", "linear", "quadratic"] | Mean = "constant",
        optimize: bool = True,
        default_priors: bool = True,
        device: str = "auto",
        precision: Precision = "auto",
        solver: Solver = "auto",
        threads: int = 0,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.kernel = kernel
        self.noise = noise
        self.mean = mean
        self.optimize = optimize
        self.default_priors = default_priors
        self.device = device
        self.precision = precision
        self.solver = solver
        self.threads = threads
        self.random_state = random_state

    def fit(self, X: Table, y: ArrayLike, row_noise: ArrayLike | None = None) -> GaussianProcessRegressor:
        """Fits n x d features to n targets. `row_noise` holds known noise variances, in place of `noise`."""
        if _has_only_numbers(X):
            features, targets = validate_data(self, X, y, y_numeric=True)
        else:
            features = validate_data(self, X, skip_check_array=True)
            targets = column_or_1d(y, warn=True)
        model = self._model(row_noise)
        options = Options(
            device=self.device,
            precision=self.precision,
            solver=self.solver,
            threads=self.threads,
            seed=_seed(self.random_state),
        )
        if self.optimize:
            fit_options = FitOptions(default_priors=self.default_priors)
            posterior = model.fit(features, targets, options, fit_options).posterior
        else:
            posterior = model.condition(features, targets, options)
        inputs = posterior.columns.inputs or tuple(map(Column, getattr(self, "feature_names_in_", ())))
        names = replace(posterior.columns, inputs=inputs, targets=tuple(named_columns(y, "y") or ()))
        self.posterior_ = posterior.with_columns(names)
        self.kernel_ = posterior.kernel
        noise = posterior.likelihood.noise
        self.noise_ = noise.value if isinstance(noise, Fixed) else noise
        return self

    def _model(self, row_noise: ArrayLike | None) -> ExactGP:
        if not isinstance(self.mean, Mean) and self.mean not in _MEANS:
            raise InvalidArgument(f"mean is {self.mean!r}, but must be a krig.Mean or one of {list(_MEANS)}")
        if row_noise is not None and self.noise is not None:
            raise InvalidArgument("noise and row_noise cannot both be given")
        likelihood = (
            GaussianLikelihood(self.noise) if row_noise is None else GaussianLikelihood.per_row(row_noise)
        )
        return ExactGP(
            self.kernel, likelihood, self.mean if isinstance(self.mean, Mean) else _MEANS[self.mean]()
        )

    @property
    def log_marginal_likelihood_value_(self) -> float:
        """The total over the training rows."""
        return self.posterior_.log_marginal_likelihood()

    def predict(
        self, X: Table, return_std: bool = False, return_cov: bool = False, *, include_noise: bool = False
    ) -> Array | tuple[Array, Array]:
        """The mean, and perhaps its standard deviation or covariance: without noise unless asked for."""
        if return_std and return_cov:
            raise InvalidArgument("at most one of return_std and return_cov can be asked for")
        points = self._points(X)
        posterior = self.posterior_
        if return_cov:
            joint = (
                posterior.predict_joint_noisy(points) if include_noise else posterior.predict_joint(points)
            )
            return joint.mean, joint.covariance
        if return_std:
            mean, variance = posterior.predict_noisy(points) if include_noise else posterior.predict(points)
            return mean, np.sqrt(variance)
        return posterior.predict_mean(points)

    def sample_y(
        self,
        X: Table,
        n_samples: int = 1,
        random_state: int | np.random.RandomState | None = 0,
        *,
        include_noise: bool = False,
    ) -> Array:
        """m x n_samples joint samples of the latent function, or of new observations."""
        points = self._points(X)
        posterior = self.posterior_
        joint = posterior.predict_joint_noisy(points) if include_noise else posterior.predict_joint(points)
        return joint.sample(n_samples, _seed(random_state))

    def _points(self, X: Table) -> Table:
        check_is_fitted(self)
        is_plain = _has_only_numbers(X) and not any(each.encoding for each in self.posterior_.columns.inputs)
        return validate_data(self, X, reset=False, skip_check_array=not is_plain)

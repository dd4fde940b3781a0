"""The regressor of `krig.sklearn`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from ._arrays import Array
from ._columns import Table
from ._errors import InvalidArgument, NotPositiveDefinite
from ._frames import named_columns
from ._gp import ExactGP
from ._kernels import Fixed, Kernel, Value
from ._likelihoods import GaussianLikelihood
from ._means import Mean
from ._options import FitOptions, Precision, Solver
from ._posterior import Posterior
from ._sklearn_base import Estimator, has_only_numbers, quietly, seed_of
from ._sklearn_kernels import Translation, is_sklearn_kernel

_MEANS = {"zero": Mean.zero, "constant": Mean.constant, "linear": Mean.linear, "quadratic": Mean.quadratic}
_DEFAULT_ALPHA = 1e-10


def _side_by_side(results: Sequence[Array], axis: int = -1) -> Array:
    """One target has no axis of its own."""
    return results[0] if len(results) == 1 else np.stack(results, axis)


class GaussianProcessRegressor(RegressorMixin, Estimator):
    """Exact Gaussian-process regression.

    By default it has one target, learns its noise under weak priors, and needs no scaling. Given a
    scikit-learn kernel, or any of the keywords from `alpha` on, it is scikit-learn's model instead: maximum
    likelihood within the kernel's bounds, for any number of targets.

    Parameters
    ----------
    kernel : krig.Kernel, str, a scikit-learn kernel or None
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
    alpha, optimizer, n_restarts_optimizer, normalize_y, copy_X_train, n_targets
        As in scikit-learn, with its defaults once any is given. The training data are always copied.

    Attributes
    ----------
    posterior_ : krig.Posterior
        With the features' names, for `krig.save` and everything else that krig does.
    posteriors_ : tuple of krig.Posterior
        One for each target.
    kernel_ : krig.Kernel, or a scikit-learn kernel
    noise_ : float
        With `row_noise`, its average.
    log_marginal_likelihood_value_ : float
    n_features_in_, feature_names_in_, and in scikit-learn's model X_train_, y_train_, L_ and alpha_
    """

    _SKLEARN_KEYWORDS: ClassVar[dict[str, Any]] = {
        "alpha": None,
        "optimizer": "auto",
        "n_restarts_optimizer": None,
        "normalize_y": None,
        "copy_X_train": None,
        "n_targets": None,
    }
    _KRIG_KEYWORDS: ClassVar[dict[str, Any]] = {
        "noise": None,
        "mean": "constant",
        "optimize": True,
        "default_priors": True,
    }

    def __init__(
        self,
        kernel: Kernel | str | Any = None,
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
        alpha: ArrayLike | None = None,
        optimizer: str | Callable[..., Any] | None = "auto",
        n_restarts_optimizer: int | None = None,
        normalize_y: bool | None = None,
        copy_X_train: bool | None = None,
        n_targets: int | None = None,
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
        self.alpha = alpha
        self.optimizer = optimizer
        self.n_restarts_optimizer = n_restarts_optimizer
        self.normalize_y = normalize_y
        self.copy_X_train = copy_X_train
        self.n_targets = n_targets

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle from before scikit-learn's keywords lacks them."""
        fitted = {"posteriors_": (state["posterior_"],)} if "posterior_" in state else {}
        super().__setstate__(self._SKLEARN_KEYWORDS | fitted | state)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self._follows_sklearn()
        tags.requires_fit = not self._follows_sklearn()
        return tags

    def fit(self, X: Table, y: ArrayLike, row_noise: ArrayLike | None = None) -> GaussianProcessRegressor:
        """Fits n x d features to n targets. `row_noise` holds known noise variances, in place of `noise`."""
        follows_sklearn = self._follows_sklearn()
        if has_only_numbers(X):
            features, targets = validate_data(self, X, y, y_numeric=True, multi_output=follows_sklearn)
        else:
            features = validate_data(self, X, skip_check_array=True)
            targets = check_array(y, ensure_2d=False) if follows_sklearn else column_or_1d(y, warn=True)
        if follows_sklearn and row_noise is not None:
            raise InvalidArgument("in scikit-learn's model, each row's noise goes in alpha, not row_noise")
        posteriors = (
            self._fit_as_sklearn(features, targets)
            if follows_sklearn
            else [self._fit_as_krig(features, targets, row_noise)]
        )
        names = tuple(named_columns(y, "y") or ())
        self.posteriors_ = tuple(self._named(own, names[k : k + 1]) for k, own in enumerate(posteriors))
        self.posterior_ = self.posteriors_[0]
        noise = self.posterior_.likelihood.noise
        self.noise_ = noise.value if isinstance(noise, Fixed) else noise
        return self

    def _fit_as_krig(self, features: Table, targets: Array, row_noise: ArrayLike | None) -> Posterior:
        if not isinstance(self.mean, Mean) and self.mean not in _MEANS:
            raise InvalidArgument(f"mean is {self.mean!r}, but must be a krig.Mean or one of {list(_MEANS)}")
        if row_noise is not None and self.noise is not None:
            raise InvalidArgument("noise and row_noise cannot both be given")
        likelihood = (
            GaussianLikelihood(self.noise) if row_noise is None else GaussianLikelihood.per_row(row_noise)
        )
        model = ExactGP(
            self.kernel, likelihood, self.mean if isinstance(self.mean, Mean) else _MEANS[self.mean]()
        )
        if self.optimize:
            posterior = model.fit(
                features, targets, self._options(), FitOptions(default_priors=self.default_priors)
            ).posterior
        else:
            posterior = model.condition(features, targets, self._options())
        self.kernel_: Any = posterior.kernel
        return posterior

    def _fit_as_sklearn(self, features: Any, targets: Array) -> Sequence[Posterior]:
        kernel = self._sklearn_kernel()
        columns = targets.reshape(len(targets), -1).astype(float)
        if self.n_targets is not None and self.n_targets != columns.shape[1]:
            raise InvalidArgument(
                f"The number of targets seen in `y` is {columns.shape[1]}, but n_targets is {self.n_targets}"
            )
        self._alpha = np.asarray(_DEFAULT_ALPHA if self.alpha is None else self.alpha, dtype=float)
        if self._alpha.size not in (1, len(targets)):
            raise InvalidArgument("alpha must be a scalar or an array with same number of entries as y")
        self._y_train_mean = columns.mean(axis=0) if self.normalize_y else np.zeros(columns.shape[1])
        spread = columns.std(axis=0) if self.normalize_y else np.ones(columns.shape[1])
        self._y_train_std = np.where(
            spread > 10 * np.finfo(float).eps * np.abs(self._y_train_mean), spread, 1
        )
        self.X_train_ = features.copy()
        self.y_train_ = ((columns - self._y_train_mean) / self._y_train_std).reshape(targets.shape)
        self._optimise(kernel, self._evidence)
        self.kernel_ = kernel

        # The posteriors are in the targets' own units.
        translation = Translation(kernel, self.n_features_in_)
        self._white_noise = translation.noise * self._y_train_std**2
        posteriors = [
            self._sklearn_model(translation, spread**2, Mean.constant(centre)).condition(
                features, y, self._options()
            )
            for y, centre, spread in zip(columns.T, self._y_train_mean, self._y_train_std, strict=True)
        ]
        if posteriors[0].summary.jitter > 0 and not self._alpha.any():
            raise np.linalg.LinAlgError(
                f"{kernel} gives no positive definite matrix on these rows; give an alpha above 0"
            )
        return posteriors

    def _sklearn_model(self, translation: Translation, variance: float, mean: Mean) -> ExactGP:
        noise = variance * (self._alpha.ravel() + translation.noise)
        likelihood = GaussianLikelihood(noise[0]) if noise.size == 1 else GaussianLikelihood.per_row(noise)
        return ExactGP(
            translation.kernel if variance == 1 else Fixed(variance) * translation.kernel, likelihood, mean
        )

    def _evidence(self, kernel: Any, with_gradient: bool) -> tuple[float, Array]:
        translation = Translation(kernel, self.n_features_in_)
        model = self._sklearn_model(translation, 1, Mean.zero())
        value, gradient = np.float64(0), np.zeros(kernel.n_dims)
        for y in self.y_train_.reshape(len(self.y_train_), -1).T:
            try:
                posterior = model.condition(self.X_train_, y, self._options())
            except NotPositiveDefinite:
                return -np.inf, np.zeros(kernel.n_dims)
            value += posterior.log_marginal_likelihood()
            if with_gradient:
                gradient += translation.theta_gradient(posterior.log_marginal_likelihood_gradient())
        return value, gradient

    def log_marginal_likelihood(
        self, theta: ArrayLike | None = None, eval_gradient: bool = False, clone_kernel: bool = True
    ) -> Any:
        """That of the fit, or at the logarithms `theta` of a scikit-learn kernel, and its gradient."""
        if (kernel := self._kernel_at(self.kernel_, theta, eval_gradient, clone_kernel)) is None:
            return self.log_marginal_likelihood_value_
        with quietly():
            value, gradient = self._evidence(kernel, eval_gradient)
        return (value, gradient) if eval_gradient else value

    @property
    def log_marginal_likelihood_value_(self) -> float:
        """The total over the training rows; under `normalize_y`, of the normalised targets."""
        total = np.sum([posterior.log_marginal_likelihood() for posterior in self.posteriors_])
        if not is_sklearn_kernel(self.kernel_):
            return total
        return total + len(self.y_train_) * float(np.log(self._y_train_std).sum())

    @property
    def L_(self) -> Array:
        """The lower Cholesky factor of the training covariance, which is made on each use."""
        variance = self._y_train_std[0] ** 2
        return np.linalg.cholesky(self.posterior_.training_covariance().to_dense() / variance).astype(float)

    @property
    def alpha_(self) -> Array:
        """That covariance's inverse times `y_train_`."""
        return self._y_train_std[0] ** 2 * self.posterior_.training_covariance().solve(self.y_train_)

    def predict(
        self, X: Table, return_std: bool = False, return_cov: bool = False, *, include_noise: bool = False
    ) -> Array | tuple[Array, Array]:
        """The mean, and perhaps its standard deviation or covariance: without noise unless asked for.

        As in scikit-learn, that of a `WhiteKernel` is always in, and its model predicts the prior before a
        fit.
        """
        if return_std and return_cov:
            raise InvalidArgument("At most one of return_std or return_cov can be requested.")
        if not (return_std or return_cov) and hasattr(self, "posteriors_"):
            points = self._points(X, self.posterior_)
            return _side_by_side([posterior.predict_mean(points) for posterior in self.posteriors_])
        means, spreads = zip(*self._moments(X, return_cov, include_noise), strict=True)
        if not (return_std or return_cov):
            return _side_by_side(means)
        return _side_by_side(means), _side_by_side(spreads) if return_cov else np.sqrt(_side_by_side(spreads))

    def _moments(self, X: Table, is_joint: bool, include_noise: bool) -> Sequence[tuple[Array, Array]]:
        """Each target's means, and its variances or covariance."""
        if self._follows_sklearn() and not hasattr(self, "posteriors_"):
            kernel, rows = self._sklearn_kernel(), check_array(X)
            return [(np.zeros(len(rows)), kernel(rows) if is_joint else kernel.diag(rows))] * (
                self.n_targets or 1
            )
        check_is_fitted(self)
        points, results = self._points(X, self.posterior_), []
        for k, posterior in enumerate(self.posteriors_):
            white = self._white_noise[k] if is_sklearn_kernel(self.kernel_) and not include_noise else 0
            if is_joint:
                joint = (
                    posterior.predict_joint_noisy(points)
                    if include_noise
                    else posterior.predict_joint(points)
                )
                results.append((joint.mean, joint.covariance + white * np.eye(len(joint.mean))))
            else:
                mean, variance = (
                    posterior.predict_noisy(points) if include_noise else posterior.predict(points)
                )
                results.append((mean, variance + white))
        return results

    def sample_y(
        self,
        X: Table,
        n_samples: int = 1,
        random_state: int | np.random.RandomState | None = 0,
        *,
        include_noise: bool = False,
    ) -> Array:
        """m x n_samples joint samples of the latent function, or of new observations.

        Several targets lie along an axis between those two.
        """
        if self._follows_sklearn():
            draw = check_random_state(random_state).multivariate_normal
            return _side_by_side(
                [draw(*moments, n_samples).T for moments in self._moments(X, True, include_noise)], axis=1
            )
        check_is_fitted(self)
        points, posterior = self._points(X, self.posterior_), self.posterior_
        joint = posterior.predict_joint_noisy(points) if include_noise else posterior.predict_joint(points)
        return joint.sample(n_samples, seed_of(random_state))

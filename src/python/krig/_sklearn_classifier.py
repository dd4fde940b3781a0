"""The classifier of `krig.sklearn`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.gaussian_process.kernels import CompoundKernel
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from ._arrays import Array
from ._columns import Table
from ._errors import InvalidArgument, Unsupported
from ._frames import named_columns
from ._gp import GP, LaplaceGP
from ._kernels import Kernel
from ._likelihoods import BernoulliLikelihood, SoftmaxLikelihood
from ._means import Mean
from ._options import FitOptions, Precision, Solver
from ._posterior import Posterior
from ._sklearn_base import Estimator, has_only_numbers, quietly
from ._sklearn_kernels import Translation


class GaussianProcessClassifier(ClassifierMixin, Estimator):
    """Gaussian-process classification.

    By default two classes have a logistic link and more a softmax, under weak priors, and the features need
    no scaling. Given a scikit-learn kernel, or any of the keywords from `optimizer` on, it is scikit-learn's
    model instead: Laplace's approximation of each class against the rest, by maximum likelihood within
    bounds.

    Parameters
    ----------
    kernel, optimize, default_priors, device, precision, solver, threads, random_state
        As in `GaussianProcessRegressor`.
    optimizer, n_restarts_optimizer, multi_class
        As in scikit-learn, but only "one_vs_rest".
    max_iter_predict, warm_start, copy_X_train, n_jobs
        Taken for scikit-learn's sake. The mode is always sought to convergence, over `threads`.

    Attributes
    ----------
    posteriors_ : tuple of krig.Posterior
        One, or one for each class against the rest. `posterior_` is the first.
    classes_, n_classes_, kernel_, log_marginal_likelihood_value_, n_features_in_, feature_names_in_
    """

    _SKLEARN_KEYWORDS: ClassVar[dict[str, Any]] = {
        "optimizer": "auto",
        "n_restarts_optimizer": None,
        "multi_class": None,
        "max_iter_predict": None,
        "warm_start": None,
        "copy_X_train": None,
    }
    _KRIG_KEYWORDS: ClassVar[dict[str, Any]] = {"optimize": True, "default_priors": True}

    def __init__(
        self,
        kernel: Kernel | str | Any = None,
        *,
        optimize: bool = True,
        default_priors: bool = True,
        device: str = "auto",
        precision: Precision = "auto",
        solver: Solver = "auto",
        threads: int = 0,
        random_state: int | np.random.RandomState | None = 0,
        optimizer: str | Callable[..., Any] | None = "auto",
        n_restarts_optimizer: int | None = None,
        multi_class: str | None = None,
        max_iter_predict: int | None = None,
        warm_start: bool | None = None,
        copy_X_train: bool | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.optimize = optimize
        self.default_priors = default_priors
        self.device = device
        self.precision = precision
        self.solver = solver
        self.threads = threads
        self.random_state = random_state
        self.optimizer = optimizer
        self.n_restarts_optimizer = n_restarts_optimizer
        self.multi_class = multi_class
        self.max_iter_predict = max_iter_predict
        self.warm_start = warm_start
        self.copy_X_train = copy_X_train
        self.n_jobs = n_jobs

    def fit(self, X: Table, y: ArrayLike) -> GaussianProcessClassifier:
        """Fits n x d features to n labels."""
        if has_only_numbers(X):
            features, labels = validate_data(self, X, y)
        else:
            features, labels = validate_data(self, X, skip_check_array=True), column_or_1d(y, warn=True)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        self.n_classes_ = len(self.classes_)
        if self.n_classes_ < 2:
            raise InvalidArgument(f"y has 1 class, {self.classes_[0]}, but needs at least 2")
        posteriors = (self._fit_as_sklearn if self._follows_sklearn() else self._fit_as_krig)(features, codes)
        self.posteriors_ = tuple(self._named(own, tuple(named_columns(y, "y") or ())) for own in posteriors)
        if len(posteriors) == 1:
            named = replace(self.posteriors_[0].columns, classes=tuple(map(str, self.classes_)))
            self.posteriors_ = (self.posteriors_[0].with_columns(named),)
        self.posterior_ = self.posteriors_[0]
        self.log_marginal_likelihood_value_ = np.mean([own.log_marginal_likelihood() for own in posteriors])
        return self

    def _fit_as_krig(self, features: Table, codes: NDArray[Any]) -> Sequence[Posterior]:
        model = GP(
            self.kernel, BernoulliLikelihood() if self.n_classes_ == 2 else SoftmaxLikelihood(self.n_classes_)
        )
        if self.optimize:
            posterior = model.fit(
                features, codes, self._options(), FitOptions(default_priors=self.default_priors)
            ).posterior
        else:
            posterior = model.condition(features, codes, self._options())
        self.kernel_: Any = posterior.kernel
        return [posterior]

    def _fit_as_sklearn(self, features: Any, codes: NDArray[Any]) -> Sequence[Posterior]:
        if isinstance(self.kernel, CompoundKernel):
            raise InvalidArgument("kernel cannot be a CompoundKernel")
        if self.multi_class not in (None, "one_vs_rest"):
            raise Unsupported(
                f"multi_class is {self.multi_class!r}; for pairs, use sklearn.multiclass.OneVsOneClassifier"
            )
        self._features = features.copy()
        self._indicators = [
            1.0 * (codes == k) for k in ([1] if self.n_classes_ == 2 else range(self.n_classes_))
        ]
        kernels = [self._sklearn_kernel() for _ in self._indicators]
        for kernel, y in zip(kernels, self._indicators, strict=True):
            self._optimise(kernel, functools.partial(self._evidence, y))
        self.kernel_ = kernels[0] if len(kernels) == 1 else CompoundKernel(kernels)
        return [self._laplace(y, kernel)[0] for kernel, y in zip(kernels, self._indicators, strict=True)]

    def _laplace(self, y: Array, kernel: Any) -> tuple[Posterior, Translation]:
        translation = Translation(kernel, self.n_features_in_, white_is_noise=False)
        model = LaplaceGP(translation.kernel, BernoulliLikelihood(), Mean.zero())
        return model.condition(self._features, y, self._options()), translation

    def _evidence(self, y: Array, kernel: Any, with_gradient: bool) -> tuple[float, Array]:
        posterior, translation = self._laplace(y, kernel)
        gradient = (
            translation.theta_gradient(posterior.log_marginal_likelihood_gradient())
            if with_gradient
            else np.empty(0)
        )
        return posterior.log_marginal_likelihood(), gradient

    def log_marginal_likelihood(
        self, theta: Any = None, eval_gradient: bool = False, clone_kernel: bool = True
    ) -> Any:
        """That of the fit, or at the logarithms `theta` of a scikit-learn kernel; the mean over classes."""
        check_is_fitted(self)
        if theta is None or not isinstance(self.kernel_, CompoundKernel):
            kernels = [self._kernel_at(self.kernel_, theta, eval_gradient, clone_kernel)]
        elif eval_gradient:
            raise Unsupported("with several classes the log marginal likelihood has no gradient")
        else:
            # One theta may serve every class.
            size = self.kernel_.kernels[0].n_dims
            thetas = np.broadcast_to(np.reshape(theta, (-1, size)), (self.n_classes_, size))
            kernels = [
                self._kernel_at(own, at, False, clone_kernel)
                for own, at in zip(self.kernel_.kernels, thetas, strict=True)
            ]
        if theta is None:
            return self.log_marginal_likelihood_value_
        with quietly():
            results = [
                self._evidence(y, own, eval_gradient)
                for y, own in zip(self._indicators, kernels, strict=True)
            ]
        return results[0] if eval_gradient else np.mean([value for value, _ in results])

    def predict_proba(self, X: Table) -> Array:
        """m x classes, in the order of `classes_`."""
        check_is_fitted(self)
        points = self._points(X, self.posterior_)
        if len(self.posteriors_) == 1:
            return self.posterior_.predict_probabilities(points)
        each = np.column_stack([own.predict_probabilities(points)[:, 1] for own in self.posteriors_])
        return each / each.sum(axis=1, keepdims=True)

    def predict(self, X: Table) -> NDArray[Any]:
        """The likeliest class of each row."""
        probabilities = self.predict_proba(X)
        return self.classes_[probabilities.argmax(axis=1)]

    def latent_mean_and_variance(self, X: Table) -> tuple[Array, Array]:
        """Those of the function whose logistic is the probability of the second of two classes."""
        check_is_fitted(self)
        if self.n_classes_ > 2:
            raise InvalidArgument(f"one latent function needs two classes, but there are {self.n_classes_}")
        return self.posterior_.predict(self._points(X, self.posterior_))

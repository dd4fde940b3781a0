"""What the two scikit-learn estimators share."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.gaussian_process import kernels
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from ._arrays import Array
from ._columns import Column, Table
from ._errors import InvalidArgument, ModelWarning
from ._frames import holds_numbers, named_columns
from ._options import Options
from ._posterior import Posterior
from ._sklearn_kernels import is_sklearn_kernel, optimise


def seed_of(random_state: Any) -> int:
    if isinstance(random_state, int | np.integer):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))


def has_only_numbers(X: Table) -> bool:
    """Otherwise krig reads the table, since scikit-learn would refuse its text or take codes as numbers."""
    return all(map(holds_numbers, (named_columns(X, "X") or {}).values()))


@contextmanager
def quietly() -> Iterator[None]:
    """For the steps of a search, of which only the last matters."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ModelWarning)
        yield


class Estimator(BaseEstimator):
    """It has krig's meaning, unless it is given one of scikit-learn's kernels or keywords."""

    # The keywords of each meaning, with the values that they have when they are not given.
    _SKLEARN_KEYWORDS: ClassVar[dict[str, Any]]
    _KRIG_KEYWORDS: ClassVar[dict[str, Any]]

    def _given(self, keywords: dict[str, Any]) -> list[str]:
        values = {name: getattr(self, name) for name in keywords}
        return [
            name
            for name, own in values.items()
            if type(own) is not type(keywords[name]) or own != keywords[name]
        ]

    def _follows_sklearn(self) -> bool:
        return is_sklearn_kernel(self.kernel) or bool(self._given(self._SKLEARN_KEYWORDS))

    def _sklearn_kernel(self) -> Any:
        """A copy to fit. Raises InvalidArgument if krig's own keywords are given too."""
        ours = self._given(self._KRIG_KEYWORDS)
        if self.kernel is not None and not is_sklearn_kernel(self.kernel):
            ours.append("a krig kernel")
        if ours:
            theirs = self._given(self._SKLEARN_KEYWORDS) or ["a scikit-learn kernel"]
            raise InvalidArgument(f"{theirs[0]} asks for scikit-learn's model, and cannot go with {ours[0]}")
        return kernels.ConstantKernel() * kernels.RBF() if self.kernel is None else clone(self.kernel)

    def _options(self) -> Options:
        # scikit-learn's restarts must be the first to draw from a RandomState.
        seed = 0 if self._follows_sklearn() else seed_of(self.random_state)
        return Options(
            device=self.device, precision=self.precision, solver=self.solver, threads=self.threads, seed=seed
        )

    def _optimise(self, kernel: Any, evidence: Any) -> None:
        optimizer = (
            "fmin_l_bfgs_b"
            if isinstance(self.optimizer, str) and self.optimizer == "auto"
            else self.optimizer
        )

        def at(theta: Array, with_gradient: bool) -> tuple[float, Array]:
            kernel.theta = theta
            with quietly():
                return evidence(kernel, with_gradient)

        optimise(kernel, at, optimizer, self.n_restarts_optimizer or 0, self.random_state)

    @staticmethod
    def _kernel_at(kernel: Any, theta: Any, eval_gradient: bool, clone_kernel: bool) -> Any:
        """None without a theta."""
        if theta is None and eval_gradient:
            raise InvalidArgument("Gradient can only be evaluated for theta!=None")
        if theta is None:
            return None
        if not is_sklearn_kernel(kernel):
            raise InvalidArgument(
                "theta needs a scikit-learn kernel; see posterior_.log_marginal_likelihood_gradient()"
            )
        if clone_kernel:
            return kernel.clone_with_theta(theta)
        kernel.theta = theta
        return kernel

    def _named(self, posterior: Posterior, targets: tuple[str, ...]) -> Posterior:
        inputs = posterior.columns.inputs or tuple(map(Column, getattr(self, "feature_names_in_", ())))
        return posterior.with_columns(replace(posterior.columns, inputs=inputs, targets=targets))

    def _points(self, X: Table, posterior: Posterior) -> Table:
        is_plain = has_only_numbers(X) and not any(each.encoding for each in posterior.columns.inputs)
        return validate_data(self, X, reset=False, skip_check_array=not is_plain)

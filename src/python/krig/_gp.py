"""Models, before they see data."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import Array
from ._columns import CATEGORY, Columns, Table, describe, encode, named_columns
from ._errors import InvalidArgument, warn
from ._held import Immutable
from ._kernels import Kernel, matern
from ._likelihoods import GaussianLikelihood, Likelihood
from ._means import Mean
from ._options import FitOptions, Options, Summary
from ._posterior import Posterior


class Fit(NamedTuple):
    """What `GP.fit` learned, and how."""

    posterior: Posterior
    summary: Summary


def _parts(
    kernel: Kernel | str | None, likelihood: Likelihood | None, mean: Mean | None
) -> tuple[Kernel, Likelihood, Mean]:
    if kernel is None:
        kernel = None * matern()
    return (
        Kernel.parse(kernel) if isinstance(kernel, str) else kernel,
        GaussianLikelihood() if likelihood is None else likelihood,
        Mean.automatic() if mean is None else mean,
    )


def _label_columns(kernel: Kernel, width: int) -> set[int]:
    """The columns that the kernel takes as labels rather than as quantities."""
    found: set[int] = set()
    for family, arguments in re.findall(
        r"\b(categorical|coregional)\(((?:[^()]|\([^()]*\))*)\)", str(kernel)
    ):
        if dims := re.search(r"dims=\[(.*?)\]", arguments):
            found.update(map(int, dims[1].split(",")))
        else:
            found.update(range(width) if family == "categorical" else [width - 1])
    return found


class GP(Immutable):
    """A Gaussian-process prior and a likelihood.

    Inference is exact under Gaussian noise, and by Laplace's approximation otherwise. The kernel may be
    given as text. The defaults are a scaled Matérn-5/2 kernel, `GaussianLikelihood()` and `Mean.automatic()`.
    """

    _noise_column = ""

    def __init__(
        self,
        kernel: Kernel | str | None = None,
        likelihood: Likelihood | None = None,
        mean: Mean | None = None,
    ) -> None:
        self._adopt(_core.gp(*_parts(kernel, likelihood, mean)), likelihood)

    def _adopt(self, made: GP, likelihood: Likelihood | None) -> None:
        self._native = made._native
        self._noise_column = "" if likelihood is None else likelihood._noise_column

    @classmethod
    def _holding(cls, native: Any) -> GP:
        model = super()._holding(native)
        if model.inducing_count > 0:
            model.__class__ = SparseGP
        return model

    @property
    def kernel(self) -> Kernel:
        """The prior covariance."""
        return _core.gp_kernel(self)

    @property
    def likelihood(self) -> Likelihood:
        """How observations arise."""
        likelihood: Likelihood = _core.gp_likelihood(self)
        likelihood._noise_column = self._noise_column
        return likelihood

    @property
    def mean(self) -> Mean:
        """The prior mean."""
        return _core.gp_mean(self)

    @property
    def inducing_count(self) -> int:
        """0 unless this is a SparseGP."""
        return _core.gp_inducing_count(self)

    @property
    def inducing_points(self) -> Array:
        """inducing_count x d, or empty while they are left to the data."""
        return _core.gp_inducing_points(self)

    def condition(self, x: Table, y: ArrayLike, options: Options | None = None) -> Posterior:
        """The posterior with the parameters as given; those left out are guessed from the data.

        x is n x d and y has n values. The names of a DataFrame's columns go into the posterior.
        Raises the subclasses of `Error`, and issues each of the summary's warnings as a `ModelWarning`.
        """
        points, columns = self._read(x, y)
        posterior: Posterior = _core.gp_condition(self, points, y, options or Options())
        warn(posterior.summary.warnings)
        return posterior.with_columns(columns)

    def fit(
        self, x: Table, y: ArrayLike, options: Options | None = None, fit_options: FitOptions | None = None
    ) -> Fit:
        """Learns every parameter that is not fixed, and a variance for each term of the kernel without one.

        Otherwise as `condition`. Ctrl-C stops it.
        """
        points, columns = self._read(x, y)
        fit: Fit = _core.gp_fit(self, points, y, options or Options(), fit_options or FitOptions())
        warn(fit.summary.warnings)
        return Fit(fit.posterior.with_columns(columns), fit.summary)

    def _read(self, x: Table, y: ArrayLike) -> tuple[Array, Columns]:
        points, inputs = encode(x, describe(x, "x"), "x", add_levels=True)
        for place, column in enumerate(inputs):
            if column.encoding == CATEGORY and place not in _label_columns(self.kernel, len(inputs)):
                raise InvalidArgument(
                    f"column {column.name!r} holds text or categories, "
                    f"so the kernel needs a factor categorical(dims=[{place}])"
                )
        targets = tuple(named_columns(y, "y") or ())
        return points, Columns(inputs, targets, self._noise_column)

    def _arguments(self) -> tuple[Any, ...]:
        return self.kernel, self.likelihood, self.mean

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self._arguments()))})"


class ExactGP(GP):
    """A GP whose inference is exact. Raises InvalidArgument unless the likelihood `is_gaussian`."""

    def __init__(
        self,
        kernel: Kernel | str | None = None,
        likelihood: Likelihood | None = None,
        mean: Mean | None = None,
    ) -> None:
        self._adopt(_core.gp_exact(*_parts(kernel, likelihood, mean)), likelihood)


class SparseGP(GP):
    """Titsias's variational approximation (SGPR), in O(n r^2) for r inducing points, which a fit learns.

    `inducing` is the most points to choose from the data, or the r x d points to start from.
    """

    def __init__(
        self,
        kernel: Kernel | str | None,
        likelihood: Likelihood | None,
        inducing: int | ArrayLike,
        mean: Mean | None = None,
    ) -> None:
        kernel, likelihood, mean = _parts(kernel, likelihood, mean)
        if np.ndim(inducing) == 0:
            made = _core.gp_sparse_by_count(kernel, likelihood, inducing, mean)
        else:
            made = _core.gp_sparse_by_points(kernel, likelihood, inducing, mean)
        self._adopt(made, likelihood)

    def _arguments(self) -> tuple[Any, ...]:
        inducing = self.inducing_points if self.inducing_points.size else self.inducing_count
        return self.kernel, self.likelihood, inducing, self.mean

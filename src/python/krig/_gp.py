"""Models, before they see data."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import Array
from ._columns import Column, Columns, Table, as_points, coding_of, points, read_targets, warned
from ._errors import InvalidArgument, warn
from ._frames import frame_of, named_columns
from ._held import Immutable
from ._kernels import Kernel, matern
from ._likelihoods import GaussianLikelihood, Likelihood, SoftmaxLikelihood
from ._means import Mean
from ._operators import CovarianceOperator
from ._options import FitOptions, Options, Summary, VecchiaOptions
from ._posterior import Posterior
from ._transform import Transform

_Model = TypeVar("_Model", bound="GP")
_NO_COLUMNS = Columns()


class Fit(NamedTuple):
    """What `GP.fit` learned, and how."""

    posterior: Posterior
    summary: Summary


def _default_kernel() -> Kernel:
    return None * matern()


def _stacked_kernel(inputs: tuple[Column, ...], given: Kernel | None) -> Kernel:
    """The kernel for rows that `stack_outputs` made of tables."""
    index = inputs[-1]
    if given is None and len(index.levels) > 1:
        columns = Columns(inputs[:-1], index.levels)
    else:
        # A given kernel already says what the index means.
        columns = Columns((*inputs[:-1], Column(index.name)))
    kernel: Kernel
    try:
        kernel, messages = _core.table_kernel(columns, given)
    except InvalidArgument as error:
        if given is None or not any(column.levels for column in inputs[:-1]):
            raise
        kernel, messages = given, [f"the kernel reads the codes of the categories as quantities: {error}"]
    warn(messages)
    return kernel


def _parts(
    kernel: Kernel | str | None, likelihood: Likelihood | None, mean: Mean | None
) -> tuple[Kernel, Likelihood, Mean]:
    if kernel is None:
        kernel = _default_kernel()
    return (
        Kernel.parse(kernel) if isinstance(kernel, str) else kernel,
        GaussianLikelihood() if likelihood is None else likelihood,
        Mean.automatic() if mean is None else mean,
    )


class GP(Immutable):
    """A Gaussian-process prior and a likelihood.

    Inference is exact under Gaussian noise, by Laplace's approximation for a `BernoulliLikelihood`, and
    variational otherwise. The kernel may be given as text. The defaults are a scaled Matérn-5/2 kernel,
    `Mean.automatic()` and `GaussianLikelihood()`, or `SoftmaxLikelihood()` for targets of text.
    For a table's categories the default kernel gets a factor `categorical`, as on the command line.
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
        if model.requested_method is not None:
            model.__class__ = LaplaceGP if model.requested_method == "laplace" else VariationalGP
        elif model.inducing_count > 0:
            model.__class__ = SparseGP
        elif model.vecchia is not None:
            model.__class__ = VecchiaGP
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
        """0 unless this is a SparseGP, or a VariationalGP with inducing points."""
        return _core.gp_inducing_count(self)

    @property
    def inducing_points(self) -> Array:
        """inducing_count x d, or empty while they are left to the data."""
        return _core.gp_inducing_points(self)

    @property
    def vecchia(self) -> VecchiaOptions | None:
        """None unless this is a VecchiaGP."""
        return _core.gp_vecchia_options(self)

    @property
    def requested_method(self) -> Literal["laplace", "variational"] | None:
        """None unless this is a LaplaceGP or a VariationalGP."""
        return _core.gp_requested_method(self)

    @property
    def transform(self) -> Transform:
        """Of the targets."""
        return _core.gp_transform(self)

    def with_transform(self: _Model, transform: Transform | str) -> _Model:
        """The same model of transformed targets: a Transform, or "none", "log", "box-cox" or "auto"."""
        transform = Transform.parse(transform) if isinstance(transform, str) else transform
        model = object.__new__(type(self))
        vars(model).update(vars(self), _native=_core.gp_with_transform(self, transform)._native)
        vars(model).pop("_class_rule", None)
        return model

    def covariance(self, x: ArrayLike, options: Options | None = None) -> CovarianceOperator:
        """The prior covariance of observations at x (n x d): the kernel's operator plus the noise's."""
        return _core.gp_covariance(self, x, options or Options())

    def condition(self, x: Table, y: Table, options: Options | None = None) -> Posterior:
        """The posterior with the parameters as given; those left out are guessed from the data.

        x is n x d and y has n values. The names of a DataFrame's columns go into the posterior.
        With such an x, y may be a table of several targets, which are stacked as by `stack_outputs`.
        Raises the subclasses of `Error`, and issues each of the summary's warnings as a `ModelWarning`.
        """
        model, rows, targets, columns = self._read(x, y)
        posterior: Posterior = _core.gp_condition(model, rows, targets, options or Options())
        warn(_core.posterior_warnings(posterior))
        return posterior if columns == _NO_COLUMNS else posterior.with_columns(columns)

    def fit(
        self, x: Table, y: Table, options: Options | None = None, fit_options: FitOptions | None = None
    ) -> Fit:
        """Learns every parameter that is not fixed, and a variance for each term of the kernel without one.

        Otherwise as `condition`. Ctrl-C stops it.
        """
        model, rows, targets, columns = self._read(x, y)
        fit: Fit = _core.gp_fit(
            model, rows, targets, options or Options(), self._fit_options(fit_options, columns)
        )
        warn(fit.summary.warnings)
        posterior = fit.posterior.with_columns(columns)
        return Fit(posterior, posterior.summary)

    def _fit_options(self, given: FitOptions | None, columns: Columns) -> FitOptions:
        is_open = len(columns.targets) > 1 and self._given_kernel is None
        return (
            replace(given or FitOptions(), try_independent_outputs=True) if is_open else given or FitOptions()
        )

    def _read(self, x: Table, y: Table) -> tuple[GP, Array, Any, Columns]:
        """The model for these data, the data as it takes them, and their names."""
        named, names = named_columns(x, "x"), tuple(named_columns(y, "y") or ())
        targets, classes = read_targets(y, _NO_COLUMNS, "y", class_rule=self._class_rule)
        given = self._given_kernel
        if named is None:
            rows, inputs = as_points(x, "x"), coding_of(x)
            warn(_core.table_label_warnings(rows, self.kernel))
            outputs = tuple(inputs[-1].levels) if inputs else ()
            columns = Columns(inputs, outputs or names, self._noise_column, classes=classes)
            if not inputs and not classes and self._maker() in (GP, ExactGP):
                return self, rows, targets, columns
            kernel = _stacked_kernel(inputs, given) if inputs else self.kernel
            return self._for_table(kernel, columns), rows, targets, columns

        rows, inputs = warned(_core.table_training_inputs(frame_of(named, "x"), given, len(names)))
        columns = Columns(inputs, names, self._noise_column, classes=classes)
        kernel, messages = _core.table_kernel(columns, given)
        warn(messages if given else (*messages, *_core.table_longitude_warnings(columns, rows)))
        if len(names) > 1:
            rows, targets, _ = _core.stack_outputs(rows, targets)
            columns = _core.table_with_index_column(columns)
        return self._for_table(kernel, columns), rows, targets, columns

    @cached_property
    def _given_kernel(self) -> Kernel | None:
        return None if self.kernel == _default_kernel() else self.kernel

    @cached_property
    def _class_rule(self) -> str:
        likelihood = self.likelihood
        is_default = likelihood.kind == "gaussian" and likelihood.noise is None
        is_open = is_default and type(self) in (GP, VariationalGP) and self.transform.kind == "none"
        return _core.table_class_rule(None if is_open else likelihood.kind)

    def _for_table(self, kernel: Kernel, columns: Columns) -> GP:
        """The same model with this kernel, and with a classifier's likelihood if the targets need one."""
        _, likelihood, *rest = self._arguments_for(columns)
        if columns.classes and likelihood.is_gaussian:
            likelihood = SoftmaxLikelihood()
        return _rebuilt(self._maker(), (kernel, likelihood, *rest), self.transform)

    def _maker(self) -> type[GP]:
        """Its class, or the one of krig's that a user's class is derived from."""
        return next(base for base in type(self).__mro__ if base.__module__ == __name__)

    def _arguments(self) -> tuple[Any, ...]:
        return self.kernel, self.likelihood, self.mean

    def _arguments_for(self, columns: Columns) -> tuple[Any, ...]:
        return self._arguments()

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (type(self), self._arguments(), self.transform)

    def __repr__(self) -> str:
        transform = "" if self.transform.kind == "none" else f".with_transform({self.transform!r})"
        return f"{type(self).__name__}({', '.join(map(repr, self._arguments()))}){transform}"


def _rebuilt(maker: type[GP], arguments: tuple[Any, ...], transform: Transform) -> GP:
    model = maker(*arguments)
    return model if transform.kind == "none" else model.with_transform(transform)


class ExactGP(GP):
    """A GP whose inference is exact. Raises InvalidArgument unless the likelihood `is_gaussian`."""

    def __init__(
        self,
        kernel: Kernel | str | None = None,
        likelihood: Likelihood | None = None,
        mean: Mean | None = None,
    ) -> None:
        self._adopt(_core.gp_exact(*_parts(kernel, likelihood, mean)), likelihood)


class LaplaceGP(GP):
    """Laplace's approximation at the mode, for the Student-t, Bernoulli or Poisson likelihood."""

    def __init__(self, kernel: Kernel | str | None, likelihood: Likelihood, mean: Mean | None = None) -> None:
        self._adopt(_core.gp_laplace(*_parts(kernel, likelihood, mean)), likelihood)


class _InducingGP(GP):
    _inducing_table: Mapping[str, Any] | None = None

    def _adopt_inducing(
        self, maker: str, parts: tuple[Kernel, Likelihood, Mean], inducing: int | Table
    ) -> None:
        kernel, likelihood, mean = parts
        if (named := named_columns(inducing, "inducing")) is not None:
            self._inducing_table = copy.deepcopy(named)
            # Its categories get the training table's codes once that is known.
            inducing = _core.table_encoded_inputs(frame_of(named, "inducing"))[0]
        by = "count" if np.ndim(inducing) == 0 else "points"  # type: ignore[arg-type]
        self._adopt(getattr(_core, f"{maker}_by_{by}")(kernel, likelihood, inducing, mean), likelihood)

    def _inducing(self) -> int | Table | None:
        if self._inducing_table is not None:
            return self._inducing_table
        return self.inducing_points if self.inducing_points.size else self.inducing_count or None

    def _arguments(self) -> tuple[Any, ...]:
        return self.kernel, self.likelihood, self._inducing(), self.mean

    def _arguments_for(self, columns: Columns) -> tuple[Any, ...]:
        inducing = self._inducing()
        if inducing is not None and not isinstance(inducing, int):
            inducing = points(inducing, columns, "inducing")
        return self.kernel, self.likelihood, inducing, self.mean


class SparseGP(_InducingGP):
    """Titsias's variational approximation (SGPR), in O(n r^2) for r inducing points, which a fit learns.

    `inducing` is the most points to choose from the data, or the r x d points to start from. A table
    of them is matched to the training table by name.
    """

    def __init__(
        self,
        kernel: Kernel | str | None,
        likelihood: Likelihood | None,
        inducing: int | Table,
        mean: Mean | None = None,
    ) -> None:
        self._adopt_inducing("gp_sparse", _parts(kernel, likelihood, mean), inducing)


class VariationalGP(_InducingGP):
    """The Gaussian that maximises the evidence lower bound (ELBO), for any likelihood.

    Without `inducing` it works on all rows, in O(n^3). With them, given as to `SparseGP`, a fit learns
    from minibatches (SVGP).
    """

    def __init__(
        self,
        kernel: Kernel | str | None = None,
        likelihood: Likelihood | None = None,
        inducing: int | Table | None = None,
        mean: Mean | None = None,
    ) -> None:
        if isinstance(inducing, Mean):
            raise TypeError("the third argument is `inducing`; give the mean as mean=...")
        if inducing is None:
            self._adopt(_core.gp_variational(*_parts(kernel, likelihood, mean)), likelihood)
        else:
            self._adopt_inducing("gp_variational", _parts(kernel, likelihood, mean), inducing)


class VecchiaGP(GP):
    """Vecchia's approximation: each row and each test point is conditioned only on its nearest rows.

    It takes O(n m^3) for m neighbours, and suits many rows in few columns, such as maps. The keywords
    replace the fields of `options`. Raises InvalidArgument unless the likelihood `is_gaussian`.
    """

    def __init__(
        self,
        kernel: Kernel | str | None = None,
        likelihood: Likelihood | None = None,
        options: VecchiaOptions | None = None,
        mean: Mean | None = None,
        *,
        neighbours: int | None = None,
        prediction_neighbours: int | None = None,
        order: Sequence[int] | None = None,
    ) -> None:
        keywords: dict[str, Any] = {
            "neighbours": neighbours,
            "prediction_neighbours": prediction_neighbours,
            "order": order,
        }
        options = VecchiaOptions() if options is None else options
        if given := {name: value for name, value in keywords.items() if value is not None}:
            options = replace(options, **given)
        kernel, likelihood, mean = _parts(kernel, likelihood, mean)
        self._adopt(_core.gp_vecchia(kernel, likelihood, options, mean), likelihood)

    def _arguments(self) -> tuple[Any, ...]:
        return self.kernel, self.likelihood, self.vecchia, self.mean

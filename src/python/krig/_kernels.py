"""Covariance functions. docs/kernels.md has the formulas and the text form.

`dims` picks input columns, from 0; empty means all but an index column. `derivative` names an index
column in which 0 is the function's value, and k its derivative by the k-th of the other columns.

An `angle`, in degrees, turns the axes of the lengthscales anticlockwise in the first two columns, and a fit
learns it; three columns may have three. With a `radius`, such as `earth_radius`, the columns are longitude
and latitude in degrees, and lengthscales are in the radius's units.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from types import SimpleNamespace as _Arguments
from typing import Any, TypeAlias

from numpy.typing import ArrayLike

from . import _core
from ._errors import InvalidArgument
from ._held import Immutable

earth_radius = 6371.0
"""The Earth's mean radius, in kilometres."""


@dataclass(frozen=True)
class Fixed:
    """A value that a fit leaves as it is; `fixed` makes one."""

    value: ArrayLike | None


Value: TypeAlias = ArrayLike | Fixed | None
"""A parameter: one number, a list with one for each column, or None to leave it to the data."""


def fixed(value: ArrayLike | None) -> Fixed:
    """Holds a parameter during a fit."""
    return Fixed(value)


@dataclass(frozen=True)
class Parameter:
    """A named number, in natural units: a parameter's value, or a derivative by that parameter."""

    name: str
    value: float
    fixed: bool


class Parameters(tuple[Parameter, ...]):
    """Parameters in order: the kernel's from left to right, then the likelihood's, then the mean's."""

    def value(self, name: str) -> float:
        """Raises InvalidArgument, listing the names, if there is no such parameter."""
        for parameter in self:
            if parameter.name == name:
                return parameter.value
        raise InvalidArgument(f"there is no parameter {name!r}; there are {[each.name for each in self]}")


class Kernel(Immutable):
    """A covariance function, made by `Kernel.parse` or by functions such as `matern`.

    Kernels combine with + and *. A number, `fixed(number)` or None times a kernel scales its variance.
    """

    # So that a NumPy number times a kernel is a kernel.
    __array_ufunc__ = None

    @staticmethod
    def parse(text: str) -> Kernel:
        """Reads text such as "2.5 * matern(nu=1.5, lengthscale=[0.5, 1.2])". Raises InvalidArgument."""
        return _core.kernel_parse(text)

    def to_string(self) -> str:
        """Text that parses back to the same kernel, exactly."""
        return _core.kernel_to_string(self)

    def parameters(self) -> Parameters:
        """The numbers that are given, from left to right, except settings such as nu, degree and dims."""
        return _core.kernel_parameters(self)

    def with_parameters(self, values: Iterable[float]) -> Kernel:
        """The same expression with other numbers, in the order of `parameters`."""
        return _core.kernel_with_parameters(self, values)

    def terms(self) -> Sequence[Kernel]:
        """The kernels that it is the sum of, once products of sums are expanded."""
        return _core.kernel_terms(self)

    def __add__(self, other: Kernel) -> Kernel:
        return _core.kernel_sum(self, other) if isinstance(other, Kernel) else NotImplemented

    def __mul__(self, other: Kernel | float | Fixed | None) -> Kernel:
        if isinstance(other, Kernel):
            return _core.kernel_product(self, other)
        return _core.kernel_scale_right(self, other)

    def __rmul__(self, variance: float | Fixed | None) -> Kernel:
        return _core.kernel_scale_left(variance, self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Kernel) and self.to_string() == other.to_string()

    def __hash__(self) -> int:
        return hash(self.to_string())

    def __reduce__(self) -> tuple[Any, ...]:
        return Kernel.parse, (self.to_string(),)

    def __str__(self) -> str:
        return self.to_string()

    def __repr__(self) -> str:
        return f"Kernel.parse({self.to_string()!r})"


def rbf(
    *,
    lengthscale: Value = None,
    dims: Sequence[int] = (),
    derivative: int | None = None,
    angle: Value = None,
    radius: float | None = None,
) -> Kernel:
    """The squared exponential, exp(-r^2 / 2), where r is the distance in lengthscales."""
    return _core.rbf(
        _Arguments(lengthscale=lengthscale, dims=dims, derivative=derivative, angle=angle, radius=radius)
    )


def matern(
    *,
    nu: float = 2.5,
    lengthscale: Value = None,
    dims: Sequence[int] = (),
    derivative: int | None = None,
    angle: Value = None,
    radius: float | None = None,
) -> Kernel:
    """The Matérn kernel of smoothness nu. `derivative` needs nu = 2.5."""
    return _core.matern(
        _Arguments(
            nu=nu, lengthscale=lengthscale, dims=dims, derivative=derivative, angle=angle, radius=radius
        )
    )


def rq(
    *,
    lengthscale: Value = None,
    alpha: Value = None,
    dims: Sequence[int] = (),
    angle: Value = None,
    radius: float | None = None,
) -> Kernel:
    """The rational quadratic, (1 + r^2 / (2 alpha))^-alpha."""
    return _core.rq(_Arguments(lengthscale=lengthscale, alpha=alpha, dims=dims, angle=angle, radius=radius))


def periodic(*, lengthscale: Value = None, period: Value = None, dims: Sequence[int] = ()) -> Kernel:
    """exp(-2 sum_k sin^2(pi (x_k - x'_k) / period) / lengthscale^2)."""
    return _core.periodic(_Arguments(lengthscale=lengthscale, period=period, dims=dims))


def linear(*, dims: Sequence[int] = ()) -> Kernel:
    """The dot product x . x'."""
    return _core.linear(_Arguments(dims=dims))


def polynomial(*, degree: int = 2, offset: Value = None, dims: Sequence[int] = ()) -> Kernel:
    """(x . x' + offset)^degree."""
    return _core.polynomial(_Arguments(degree=degree, offset=offset, dims=dims))


def constant(*, value: Value = None) -> Kernel:
    """The same covariance between all points."""
    return _core.constant(_Arguments(value=value))


def cosine(*, period: Value = None, dims: Sequence[int] = ()) -> Kernel:
    """A sinusoid of random phase and amplitude."""
    return _core.cosine(_Arguments(period=period, dims=dims))


def spectral_mixture(
    *,
    components: int = 3,
    weight: Value = None,
    frequency: Value = None,
    bandwidth: Value = None,
    dims: Sequence[int] = (),
) -> Kernel:
    """A sum of scaled rbf * cosine terms, whose spectra have the given means and standard deviations.

    Lists hold one number for each component, or for each component and then each column.
    """
    return _core.spectral_mixture(
        _Arguments(components=components, weight=weight, frequency=frequency, bandwidth=bandwidth, dims=dims)
    )


def wendland(*, smoothness: int = 2, lengthscale: Value = None, dims: Sequence[int] = ()) -> Kernel:
    """A kernel that is zero beyond one lengthscale, with 2 * smoothness (0 to 3) derivatives."""
    return _core.wendland(_Arguments(smoothness=smoothness, lengthscale=lengthscale, dims=dims))


def white(*, dims: Sequence[int] = ()) -> Kernel:
    """1 between equal points and 0 otherwise. Observation noise belongs in the likelihood instead."""
    return _core.white(_Arguments(dims=dims))


def categorical(*, lengthscale: Value = None, dims: Sequence[int] = ()) -> Kernel:
    """For columns whose values are labels without an order."""
    return _core.categorical(_Arguments(lengthscale=lengthscale, dims=dims))


def coregional(
    *, outputs: int = 2, rank: int = 1, w: Value = None, kappa: Value = None, dims: Sequence[int] = ()
) -> Kernel:
    """B = w w^T + diag(kappa) between the outputs that an index column names; by default the last.

    w is outputs x rank. A rank of 0 makes the outputs independent.
    """
    return _core.coregional(_Arguments(outputs=outputs, rank=rank, w=w, kappa=kappa, dims=dims))

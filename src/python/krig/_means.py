"""Prior means."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from numpy.typing import ArrayLike

from . import _core
from ._arrays import Array
from ._held import Immutable
from ._kernels import Value


class _MeanFunction(NamedTuple):
    value: Callable[[Array], ArrayLike]
    gradient: Callable[[Array], ArrayLike] | None


class Mean(Immutable):
    """The prior mean of the latent function, made by the static methods."""

    @staticmethod
    def automatic() -> Mean:
        """Zero for `GP.condition`, and a learned constant for `GP.fit`."""
        return _core.mean_automatic()

    @staticmethod
    def zero() -> Mean:
        """Zero everywhere."""
        return _core.mean_zero()

    @staticmethod
    def constant(value: Value = None) -> Mean:
        """A number, or a list with one for each output. Left out, it is the targets' average."""
        return _core.mean_constant(value)

    @staticmethod
    def linear() -> Mean:
        """A plane whose coefficients' uncertainty is in the variance (universal kriging)."""
        return _core.mean_linear()

    @staticmethod
    def quadratic() -> Mean:
        """As `linear`, with terms of the second degree."""
        return _core.mean_quadratic()

    @staticmethod
    def function(
        name: str,
        value: Callable[[Array], ArrayLike] | None = None,
        gradient: Callable[[Array], ArrayLike] | None = None,
    ) -> Mean:
        """Registers a function under the name that model files then hold, in place of any earlier one.

        `value` takes m x d points to m numbers, and `gradient` to m x d slopes; both may be called from
        other threads. With a name alone, it finds the function registered there, or raises Unsupported.
        """
        if value is None and gradient is None:
            return _core.mean_function(name, None)
        if not callable(value) or not (gradient is None or callable(gradient)):
            raise TypeError("a mean function's value and gradient must be callable")
        return _core.mean_function(name, _MeanFunction(value, gradient))

    def with_exposure(self, column: int) -> Mean:
        """For counts: this mean + the logarithm of a positive column of x, which the kernel skips."""
        return _core.mean_with_exposure(self, column)

    @property
    def exposure(self) -> int | None:
        """That column."""
        return _core.mean_exposure(self)

    @property
    def kind(self) -> Literal["automatic", "zero", "constant", "linear", "quadratic", "function"]:
        """The static method that made it."""
        return _core.mean_kind(self)

    @property
    def value(self) -> Value:
        """Of a constant."""
        return _core.mean_value(self)

    @property
    def name(self) -> str:
        """Of a function."""
        return _core.mean_name(self)

    def _arguments(self) -> tuple[Any, ...]:
        return {"constant": (self.value,), "function": (self.name,)}.get(self.kind, ())

    def __reduce__(self) -> tuple[Any, ...]:
        function = _core.mean_callables(self) if self.kind == "function" else ()
        recipe = getattr(Mean, self.kind), (*self._arguments(), *function)
        return recipe if self.exposure is None else (_with_exposure, (*recipe, self.exposure))

    def __repr__(self) -> str:
        exposure = "" if self.exposure is None else f".with_exposure({self.exposure})"
        return f"Mean.{self.kind}({', '.join(map(repr, self._arguments()))}){exposure}"


def _with_exposure(make: Callable[..., Mean], arguments: tuple[Any, ...], column: int) -> Mean:
    return make(*arguments).with_exposure(column)

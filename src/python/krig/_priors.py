"""Priors on parameters."""

from __future__ import annotations

from typing import Any

from . import _core
from ._held import Immutable


class Prior(Immutable):
    """A density on a parameter in its natural units, made by the static methods, for `FitOptions.priors`."""

    _recipe: tuple[str, tuple[float, ...]]

    @staticmethod
    def _make(family: str, *numbers: float) -> Prior:
        prior: Prior = getattr(_core, f"prior_{family}")(*numbers)
        prior._recipe = family, tuple(map(float, numbers))
        return prior

    @staticmethod
    def normal(mean: float, deviation: float) -> Prior:
        """With a standard deviation."""
        return Prior._make("normal", mean, deviation)

    @staticmethod
    def log_normal(mean: float, deviation: float) -> Prior:
        """The mean and standard deviation are those of the parameter's logarithm."""
        return Prior._make("log_normal", mean, deviation)

    @staticmethod
    def gamma(shape: float, rate: float) -> Prior:
        """Its mean is shape / rate."""
        return Prior._make("gamma", shape, rate)

    @staticmethod
    def half_cauchy(scale: float) -> Prior:
        """Its median is `scale`."""
        return Prior._make("half_cauchy", scale)

    def log_density(self, value: float) -> float:
        """It is -inf outside the support."""
        return _core.prior_log_density(self, value)

    def log_density_slope(self, value: float) -> float:
        """The derivative of log_density, inside the support."""
        return _core.prior_log_density_slope(self, value)

    def __reduce__(self) -> tuple[Any, ...]:
        family, numbers = self._recipe
        return getattr(Prior, family), numbers

    def __repr__(self) -> str:
        family, numbers = self._recipe
        return f"Prior.{family}({', '.join(map(repr, numbers))})"

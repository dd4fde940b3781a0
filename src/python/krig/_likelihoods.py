"""How observations arise from the latent function f. Noise is always a variance."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

from numpy.typing import ArrayLike

from . import _core
from ._arrays import Array
from ._frames import named_columns
from ._held import Immutable
from ._kernels import Value
from ._operators import CovarianceOperator
from ._options import Options

Kind = Literal[
    "gaussian",
    "heteroskedastic",
    "student_t",
    "bernoulli",
    "poisson",
    "negative_binomial",
    "softmax",
    "robust_max",
]


class NoiseShape(NamedTuple):
    """How log noise varies with the inputs: for each column, smooth bumps spread evenly over a range."""

    lower: Array
    upper: Array
    weights: Array
    """10 x d, a row for each bump."""


class Likelihood(Immutable):
    """The base of the likelihoods, which raise InvalidArgument for a value out of range."""

    _noise_column = ""

    @classmethod
    def _holding(cls, native: Any) -> Likelihood:
        likelihood = super()._holding(native)
        likelihood.__class__ = _BY_KIND[likelihood.kind]
        return likelihood

    @property
    def kind(self) -> Kind:
        """Which of the subclasses it is."""
        return _core.likelihood_kind(self)

    @property
    def is_gaussian(self) -> bool:
        """Whether observations are f plus Gaussian noise, so that inference is exact."""
        return _core.likelihood_is_gaussian(self)

    @property
    def noise(self) -> Value:
        """With per-row noise this is the fixed variance of new observations. Labels and counts have None."""
        return _core.likelihood_noise(self)

    @property
    def is_per_row(self) -> bool:
        """Whether each row has a known noise of its own."""
        return _core.likelihood_is_per_row(self)

    @property
    def needs_row_noise(self) -> bool:
        """Whether added rows must bring their own noise, in which case `noise` is the rows' average."""
        return _core.likelihood_needs_row_noise(self)

    @property
    def row_noise(self) -> Array:
        """Empty unless `is_per_row`."""
        return _core.likelihood_row_noise(self)

    @property
    def degrees_of_freedom(self) -> Value:
        """For Student-t."""
        return _core.likelihood_degrees_of_freedom(self)

    @property
    def noise_shape(self) -> NoiseShape:
        """For heteroskedastic noise; empty until it is learned."""
        return _core.likelihood_noise_shape(self)

    @property
    def dispersion(self) -> Value:
        """For the negative binomial."""
        return _core.likelihood_dispersion(self)

    @property
    def is_multiclass(self) -> bool:
        """Whether there is a latent function for each class: softmax and robust-max."""
        return _core.likelihood_is_multiclass(self)

    @property
    def classes(self) -> int:
        """For those; 0 while it is left to the data."""
        return _core.likelihood_classes(self)

    @property
    def epsilon(self) -> float:
        """For robust-max."""
        return _core.likelihood_epsilon(self)

    def noise_operator(self, n: int, options: Options | None = None) -> CovarianceOperator:
        """The covariance of Gaussian noise on n rows. Where it depends on the inputs, use `GP.covariance`."""
        return _core.noise_operator(self, n, options or Options())

    def _arguments(self) -> tuple[Any, ...]:
        return ()

    def __reduce__(self) -> tuple[Any, ...]:
        if self.is_per_row:
            return GaussianLikelihood.per_row, self._arguments(), {"_noise_column": self._noise_column}
        return type(self), self._arguments()

    def __repr__(self) -> str:
        maker = "GaussianLikelihood.per_row" if self.is_per_row else type(self).__name__
        return f"{maker}({', '.join(map(repr, self._arguments()))})"


class GaussianLikelihood(Likelihood):
    """y = f + Gaussian noise, whose variance is None, a number, or a list with one for each output."""

    def __init__(self, noise: Value = None) -> None:
        self._native = _core.likelihood_gaussian(noise)._native

    @staticmethod
    def per_row(noise: ArrayLike, default_noise: Value = None) -> GaussianLikelihood:
        """A known variance for each row, which a fit leaves as it is. A Series gives the column's name.

        Later rows that bring none get `default_noise`, and are refused if that is left out.
        """
        likelihood: GaussianLikelihood = _core.likelihood_per_row(noise, default_noise)
        likelihood._noise_column = next(iter(named_columns(noise, "noise") or ()), "")
        return likelihood

    def _arguments(self) -> tuple[Any, ...]:
        if not self.is_per_row:
            return (self.noise,)
        return (self.row_noise,) if self.needs_row_noise else (self.row_noise, self.noise)


class HeteroskedasticLikelihood(Likelihood):
    """Gaussian noise of variance noise * exp(shape(x)), where a fit learns the shape."""

    def __init__(self, noise: Value = None, shape: NoiseShape | None = None) -> None:
        self._native = _core.likelihood_heteroskedastic(noise, shape)._native

    def _arguments(self) -> tuple[Any, ...]:
        return (self.noise, self.noise_shape) if self.noise_shape.weights.size else (self.noise,)


class StudentTLikelihood(Likelihood):
    """y = f + sqrt(noise) * t, which tolerates outliers. The degrees of freedom exceed 2."""

    def __init__(self, noise: Value = None, degrees_of_freedom: Value = None) -> None:
        self._native = _core.likelihood_student_t(noise, degrees_of_freedom)._native

    def _arguments(self) -> tuple[Any, ...]:
        return self.noise, self.degrees_of_freedom


class BernoulliLikelihood(Likelihood):
    """Labels 0 and 1, with P(1) = 1 / (1 + exp(-f))."""

    def __init__(self) -> None:
        self._native = _core.likelihood_bernoulli()._native


class PoissonLikelihood(Likelihood):
    """Counts with rate exp(f). `Mean.with_exposure` gives them an exposure."""

    def __init__(self) -> None:
        self._native = _core.likelihood_poisson()._native


class NegativeBinomialLikelihood(Likelihood):
    """Overdispersed counts, with mean m = exp(f) and variance m + dispersion * m^2."""

    def __init__(self, dispersion: Value = None) -> None:
        self._native = _core.likelihood_negative_binomial(dispersion)._native

    def _arguments(self) -> tuple[Any, ...]:
        return (self.dispersion,)


class SoftmaxLikelihood(Likelihood):
    """Any number of classes, with P(c) in proportion to exp(f_c). The latent functions share the kernel.

    Labels are text, the values of a table's column, or an array of 0 to classes - 1.
    """

    def __init__(self, classes: int = 0) -> None:
        self._native = _core.likelihood_softmax(classes)._native

    def _arguments(self) -> tuple[Any, ...]:
        return (self.classes,)


class RobustMaxLikelihood(Likelihood):
    """The same labels, where the largest f_c has probability 1 - epsilon, and the others share the rest."""

    def __init__(self, classes: int = 0, epsilon: float = 1e-3) -> None:
        self._native = _core.likelihood_robust_max(classes, epsilon)._native

    def _arguments(self) -> tuple[Any, ...]:
        return self.classes, self.epsilon


_BY_KIND: dict[str, type[Likelihood]] = {
    "gaussian": GaussianLikelihood,
    "heteroskedastic": HeteroskedasticLikelihood,
    "student_t": StudentTLikelihood,
    "bernoulli": BernoulliLikelihood,
    "poisson": PoissonLikelihood,
    "negative_binomial": NegativeBinomialLikelihood,
    "softmax": SoftmaxLikelihood,
    "robust_max": RobustMaxLikelihood,
}

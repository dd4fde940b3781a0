"""scikit-learn's kernel objects as krig's kernels, and their optimisation by scikit-learn's rules."""

from __future__ import annotations

import functools
import math
import operator
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy.optimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import kernels
from sklearn.utils import check_random_state

from . import _kernels
from ._arrays import Array
from ._errors import InvalidArgument, Unsupported
from ._kernels import Kernel, Parameters

# The log marginal likelihood at theta, and its gradient if that is asked for.
Evidence = Callable[[Array, bool], tuple[float, Array]]


def is_sklearn_kernel(kernel: Any) -> bool:
    return isinstance(kernel, kernels.Kernel)


class Translation:
    """A scikit-learn kernel at its present values: a latent kernel, and the noise of its `WhiteKernel` terms.

    Each of krig's parameters is a product of powers of scikit-learn's, so the chain rule to theta is one
    matrix.
    """

    def __init__(self, kernel: Any, columns: int, *, white_is_noise: bool = True) -> None:
        self._columns = columns
        self._size = 0 if isinstance(kernel, kernels.CompoundKernel) else len(kernel.theta)
        self._powers: list[Array] = []  # Of each of krig's parameters
        self.noise = 0.0
        self._noise_slopes = np.zeros(self._size)
        terms = []
        for term, first in _summands(kernel, 0):
            known = len(self._powers)
            translated = self._translated(term, first)
            if white_is_noise and _is_scaled_white(term):
                noise = math.prod(parameter.value for parameter in translated.parameters())
                self.noise += noise
                self._noise_slopes += noise * np.sum(self._powers[known:], axis=0)
                del self._powers[known:]
            elif white_is_noise and "white" in str(translated):
                raise Unsupported(
                    f"in {term}, a WhiteKernel must be a term of the outermost sum, alone or times constants"
                )
            else:
                terms.append(translated)
        self.kernel: Kernel = functools.reduce(operator.add, terms) if terms else _kernels.constant(value=0)
        self._values = np.array(
            [parameter.value for parameter in self.kernel.parameters()[: len(self._powers)]]
        )

    def theta_gradient(self, gradient: Parameters) -> Array:
        """From krig's gradient by the kernel's parameters and then by the noise."""
        by_kernel = np.array([each.value for each in gradient[: len(self._powers)]])
        by_noise = sum(each.value for each in gradient if each.name.startswith("noise"))
        powers = np.reshape(self._powers, (len(self._powers), self._size))
        return (by_kernel * self._values) @ powers + by_noise * self._noise_slopes

    def _translated(self, kernel: Any, first: int) -> Kernel:
        """`first` is the place of the kernel's first hyperparameter in theta."""
        kind = type(kernel)
        if kind in (kernels.Sum, kernels.Product):
            left = self._translated(kernel.k1, first)
            right = self._translated(kernel.k2, first + len(kernel.k1.theta))
            return left + right if kind is kernels.Sum else left * right
        if kind is kernels.Exponentiation and kernel.exponent in range(1, 33):
            if type(kernel.kernel) is kernels.DotProduct:
                return _kernels.polynomial(
                    degree=int(kernel.exponent), offset=self._value(kernel.kernel, "sigma_0", first, 2)
                )
            return functools.reduce(
                operator.mul, [self._translated(kernel.kernel, first) for _ in range(int(kernel.exponent))]
            )
        value = functools.partial(self._value, kernel, first=first)
        if kind is kernels.ConstantKernel:
            return _kernels.constant(value=value("constant_value"))
        if kind is kernels.WhiteKernel:
            return _kernels.constant(value=value("noise_level")) * _kernels.white()
        if kind is kernels.RBF or (kind is kernels.Matern and math.isinf(kernel.nu)):
            return _kernels.rbf(lengthscale=value("length_scale"))
        if kind is kernels.Matern:
            return _kernels.matern(nu=kernel.nu, lengthscale=value("length_scale"))
        if kind is kernels.RationalQuadratic:
            return _kernels.rq(lengthscale=value("length_scale"), alpha=value("alpha"))
        if kind is kernels.DotProduct:
            return _kernels.polynomial(degree=1, offset=value("sigma_0", power=2))
        if kind is kernels.ExpSineSquared and self._columns == 1:
            return _kernels.periodic(lengthscale=value("length_scale"), period=value("periodicity"))
        why = (
            "in several columns it is no covariance function; use krig.periodic()"
            if kind is kernels.ExpSineSquared
            else "only sums, products and whole powers of ConstantKernel, WhiteKernel, RBF, Matern, "
            "RationalQuadratic, DotProduct and ExpSineSquared can be"
        )
        raise Unsupported(f"the kernel {kind.__name__} cannot be translated for krig: {why}")

    def _value(self, leaf: Any, name: str, first: int, power: int = 1) -> Any:
        for hyperparameter in leaf.hyperparameters:
            if hyperparameter.name == name:
                break
            first += 0 if hyperparameter.fixed else hyperparameter.n_elements
        value = np.squeeze(np.asarray(getattr(leaf, name), dtype=float))
        for k in range(value.size):
            self._powers.append(
                power * (np.arange(self._size) == (-1 if hyperparameter.fixed else first + k))
            )
        return value**power


def _summands(kernel: Any, first: int) -> Sequence[tuple[Any, int]]:
    if type(kernel) is not kernels.Sum:
        return [(kernel, first)]
    return [*_summands(kernel.k1, first), *_summands(kernel.k2, first + len(kernel.k1.theta))]


def _is_scaled_white(kernel: Any) -> bool:
    if type(kernel) is not kernels.Product:
        return type(kernel) is kernels.WhiteKernel
    pairs = ((kernel.k1, kernel.k2), (kernel.k2, kernel.k1))
    return any(type(one) is kernels.ConstantKernel and _is_scaled_white(other) for one, other in pairs)


def optimise(kernel: Any, evidence: Evidence, optimizer: Any, restarts: int, random_state: Any) -> None:
    """Sets the kernel's theta to the best end of searches from there and from log-uniform starts."""
    if optimizer is None or kernel.n_dims == 0:
        return
    if optimizer != "fmin_l_bfgs_b" and not callable(optimizer):
        raise InvalidArgument(f"optimizer is {optimizer!r}, but must be 'fmin_l_bfgs_b', a function or None")
    bounds, generator = kernel.bounds, check_random_state(random_state)
    if restarts > 0 and not np.isfinite(bounds).all():
        raise InvalidArgument("n_restarts_optimizer above 0 requires that all bounds are finite")

    def loss(theta: Array, eval_gradient: bool = True) -> Any:
        value, gradient = evidence(theta, eval_gradient)
        return (-value, -gradient) if eval_gradient else -value

    def search(start: Array) -> tuple[Array, float]:
        if callable(optimizer):
            return optimizer(loss, start, bounds=bounds)
        result = scipy.optimize.minimize(loss, start, method="L-BFGS-B", jac=True, bounds=bounds)
        if not result.success:
            warnings.warn(f"L-BFGS-B did not converge: {result.message}", ConvergenceWarning, stacklevel=2)
        return result.x, result.fun

    ends = [search(kernel.theta), *(search(generator.uniform(*bounds.T)) for _ in range(restarts))]
    kernel.theta = min(ends, key=operator.itemgetter(1))[0]
    kernel._check_bounds_params()

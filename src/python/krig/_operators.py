"""Covariance matrices that keep their structure. docs/operators.md has the costs."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import Array
from ._held import Immutable
from ._kernels import Kernel
from ._options import Options, Precision, ProgressCallback


class OperatorGradient(NamedTuple):
    """The sum of u_i^T A v_i over the columns of u and v, and its derivatives."""

    value: float
    parameters: Array
    u: Array
    v: Array


class LogDeterminant(NamedTuple):
    """log |A|, and its standard error if it was estimated from random probes."""

    value: float
    standard_error: float


def _shaped_like(given: ArrayLike, result: Array) -> Array:
    return result[:, 0] if np.ndim(given) == 1 else result


class CovarianceOperator(Immutable):
    """A symmetric positive semi-definite n x n matrix A, made by functions such as `kernel_operator`.

    Operators combine with +, `kronecker` and scaling by a number. One factorises once, on first need, and
    never adds jitter: what needs the inverse raises NotPositiveDefinite if A is singular to rounding.
    Products and solves take n x c arrays, or a vector, for which they return a vector.
    """

    # So that a NumPy number times an operator is an operator.
    __array_ufunc__ = None

    @property
    def size(self) -> int:
        """n."""
        return _core.operator_size(self)

    @property
    def device(self) -> str:
        """The one really used."""
        return _core.operator_device(self)

    @property
    def precision(self) -> Precision:
        """The one really used."""
        return _core.operator_precision(self)

    def is_iterative(self) -> bool:
        """Whether solves are by conjugate gradients. It may factorise."""
        return _core.operator_is_iterative(self)

    def multiply(self, v: ArrayLike) -> Array:
        """A v, also written A @ v."""
        return _shaped_like(v, _core.operator_multiply(self, v))

    def diagonal(self) -> Array:
        """Its n variances."""
        return _core.operator_diagonal(self)

    def to_dense(self) -> Array:
        """All n x n entries."""
        return _core.operator_to_dense(self)

    def solve(self, b: ArrayLike, progress: ProgressCallback | None = None) -> Array:
        """The x with A x = b."""
        return _shaped_like(b, _core.operator_solve(self, b, progress))

    def inverse(self) -> CovarianceOperator:
        """The inverse as an operator with the same parameters. It shares this one's factorisation."""
        return _core.operator_inverse(self)

    def bordered(self, cross: ArrayLike, corner: ArrayLike) -> CovarianceOperator:
        """[[A, cross], [cross.T, corner]], for n x q and q x q. It reuses A's factorisation, in O(n^2 q)."""
        return _core.operator_bordered(self, cross, np.atleast_2d(corner))

    def log_determinant(self, progress: ProgressCallback | None = None) -> LogDeterminant:
        """The standard error is 0 unless `is_iterative`."""
        return _core.operator_log_determinant(self, progress)

    def root_multiply(self, z: ArrayLike, progress: ProgressCallback | None = None) -> Array:
        """R z, for z with `root_size` rows and a fixed R with R R^T = A. A may be singular."""
        return _shaped_like(z, _core.operator_root_multiply(self, z, progress))

    def root_size(self) -> int:
        """The number of R's columns."""
        return _core.operator_root_size(self)

    def sample(self, count: int, seed: int = 0, progress: ProgressCallback | None = None) -> Array:
        """n x count draws from N(0, A)."""
        return _core.operator_sample(self, count, seed, progress)

    def parameters(self) -> Array:
        """The numbers of its parts, from left to right in the expression."""
        return _core.operator_parameters(self)

    def with_parameters(self, values: ArrayLike) -> CovarianceOperator:
        """The same expression with other numbers."""
        return _core.operator_with_parameters(self, values)

    def with_options(self, options: Options) -> CovarianceOperator:
        """The same expression with other options for all its parts."""
        return _core.operator_with_options(self, options)

    def gradient(self, u: ArrayLike, v: ArrayLike) -> OperatorGradient:
        """The bilinear form of u and v, and its derivatives by `parameters`, u and v."""
        gradient: OperatorGradient = _core.operator_gradient(self, u, v)
        return gradient._replace(u=_shaped_like(u, gradient.u), v=_shaped_like(v, gradient.v))

    def __matmul__(self, v: ArrayLike) -> Array:
        return self.multiply(v)

    def __add__(self, other: CovarianceOperator) -> CovarianceOperator:
        return _core.operator_sum(self, other) if isinstance(other, CovarianceOperator) else NotImplemented

    def __mul__(self, scale: float) -> CovarianceOperator:
        return _core.operator_scale(scale, self)

    __rmul__ = __mul__

    def __repr__(self) -> str:
        return f"<CovarianceOperator of size {self.size}>"


def kernel_operator(kernel: Kernel, x: ArrayLike, options: Options | None = None) -> CovarianceOperator:
    """K(x, x), stored, for x of n x d. Its parameters are the kernel's, which must all be given."""
    return _core.kernel_operator(kernel, x, options or Options())


def matrix_free_operator(kernel: Kernel, x: ArrayLike, options: Options | None = None) -> CovarianceOperator:
    """As `kernel_operator`, but evaluated afresh in each product, so that memory is O(n)."""
    return _core.matrix_free_operator(kernel, x, options or Options())


def dense_operator(a: ArrayLike, options: Options | None = None) -> CovarianceOperator:
    """A symmetric matrix. Its parameters are its entries by columns."""
    return _core.dense_operator(a, options or Options())


def diagonal_operator(variances: ArrayLike, options: Options | None = None) -> CovarianceOperator:
    """The variances, at least 0, are its parameters."""
    return _core.diagonal_operator(variances, options or Options())


def identity_operator(size: int, options: Options | None = None) -> CovarianceOperator:
    """It has no parameters."""
    return _core.identity_operator(size, options or Options())


def low_rank_operator(root: ArrayLike, options: Options | None = None) -> CovarianceOperator:
    """root root^T, for a root of n x r. Its parameters are the root's entries by columns."""
    return _core.low_rank_operator(root, options or Options())


def kronecker(a: CovarianceOperator, b: CovarianceOperator) -> CovarianceOperator:
    """The Kronecker product, ordered as numpy.kron orders it."""
    return _core.kronecker(a, b)

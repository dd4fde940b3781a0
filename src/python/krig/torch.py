"""krig inside PyTorch's autograd. docs/pytorch.md has examples.

Tensors may be on any device and of any floating type, and results return there and so. The work is done where
the posterior lives. Leading dimensions are batches, and broadcast. There are first derivatives only.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from . import _fantasy, _posterior
from ._arrays import Array
from ._errors import InvalidArgument, Unsupported
from ._gp import GP, _rebuilt
from ._kernels import Fixed, Value
from ._likelihoods import GaussianLikelihood
from ._means import Mean
from ._options import Options

__all__ = [
    "Fantasy",
    "JointPrediction",
    "Posterior",
    "Prediction",
    "log_marginal_likelihood",
    "with_parameters",
]

# From the gradients by a call's results to those by its tensors.
_Backward = Callable[..., Sequence[Any]]


class Prediction(NamedTuple):
    """Latent moments, each ... x m."""

    mean: Tensor
    variance: Tensor


class JointPrediction(NamedTuple):
    """Latent means, ... x m, and covariances, ... x m x m."""

    mean: Tensor
    covariance: Tensor


def _array(tensor: Tensor) -> Array:
    return tensor.detach().to("cpu", torch.float64).numpy(force=True)


def _like(values: Any, tensor: Tensor) -> Tensor:
    return torch.as_tensor(np.ascontiguousarray(values)).to(tensor)


def _points(x: Tensor, name: str) -> Tensor:
    if not isinstance(x, Tensor) or not x.is_floating_point():
        raise TypeError(f"{name} must be a tensor of a floating type")
    if x.ndim < 2:
        raise InvalidArgument(f"{name} has shape {tuple(x.shape)}, but must be ... x points x columns")
    return x


def _rows(x: Tensor) -> Tensor:
    return x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


class _Call(torch.autograd.Function):
    """Results that krig has computed, joined to the graph of the tensors that they came from."""

    @staticmethod
    def forward(
        ctx: Any, results: Sequence[Any], backward: _Backward, *tensors: Tensor
    ) -> tuple[Tensor, ...]:
        ctx.pull_back = backward
        ctx.save_for_backward(*tensors)
        return tuple(_like(result, tensors[0]) for result in results)

    @staticmethod
    def backward(ctx: Any, *weights: Tensor) -> tuple[Tensor | None, ...]:
        tensors = ctx.saved_tensors
        gradients = [
            None if by is None else _Gradient.apply(_like(by, of).reshape(of.shape), *tensors, *weights)
            for by, of in zip(ctx.pull_back(*map(_array, weights)), tensors, strict=True)
        ]
        return None, None, *gradients


class _Gradient(torch.autograd.Function):
    """Stays in the graph under create_graph, where a plain tensor would make second derivatives 0."""

    @staticmethod
    def forward(ctx: Any, gradient: Tensor, *sources: Tensor) -> Tensor:
        return gradient.clone()

    @staticmethod
    def backward(ctx: Any, weight: Tensor) -> None:
        raise Unsupported("krig has first derivatives only, so its gradients cannot be differentiated")


def _joined(results: Sequence[Any], backward: _Backward, *tensors: Tensor) -> tuple[Tensor, ...]:
    return _Call.apply(results, backward, *tensors)


class Posterior:
    """A `krig.Posterior` whose predictions are differentiable by their points."""

    def __init__(self, posterior: _posterior.Posterior) -> None:
        if not isinstance(posterior, _posterior.Posterior):
            raise TypeError(f"posterior must be a krig.Posterior, not {type(posterior).__name__}")
        self.posterior = posterior

    def predict(self, x: Tensor) -> Prediction:
        """The latent mean and variance at x, which is ... x m x d."""
        rows = _rows(_points(x, "x"))

        def backward(by_mean: Array, by_variance: Array) -> Sequence[Array]:
            slopes = self.posterior.predict_with_gradient(_array(rows))
            return [by_mean[:, None] * slopes.mean_gradient + by_variance[:, None] * slopes.variance_gradient]

        mean, variance = _joined(self.posterior.predict(_array(rows)), backward, rows)
        return Prediction(mean.reshape(x.shape[:-1]), variance.reshape(x.shape[:-1]))

    def predict_joint(self, x: Tensor) -> JointPrediction:
        """The latent means and covariances of each set of m points."""
        rows, m = _rows(_points(x, "x")), x.shape[-2]
        moments = self.posterior.predict_sets(_array(rows), max(m, 1))
        mean, covariance = _joined(
            moments, lambda *weights: [self.posterior.sets_gradient(_array(rows), *weights)], rows
        )
        return JointPrediction(mean.reshape(x.shape[:-1]), covariance.reshape(*x.shape[:-1], m))

    def fantasize(
        self,
        x_new: Tensor,
        y_samples: Tensor | None = None,
        noise_new: Tensor | None = None,
        *,
        base_samples: Tensor | None = None,
    ) -> Fantasy:
        """What the posterior would be after observing y_samples at x_new, which is ... x q x d.

        y_samples is ... x q, and dimensions in front of x_new's are samples that share its work. Standard
        normal `base_samples` of that shape draw the targets instead. `noise_new` is like x_new without its
        last dimension, and has no gradient.
        """
        if y_samples is not None and base_samples is None:
            return Fantasy(self.posterior, x_new, y_samples, noise_new, are_drawn=False)
        if base_samples is not None and y_samples is None:
            return Fantasy(self.posterior, x_new, base_samples, noise_new, are_drawn=True)
        raise InvalidArgument("give either y_samples or base_samples")


class Fantasy:
    """From `Posterior.fantasize`. Results are differentiable by x_new, the samples and the test points."""

    def __init__(
        self,
        posterior: _posterior.Posterior,
        x_new: Tensor,
        samples: Tensor,
        noise: Tensor | None,
        *,
        are_drawn: bool,
    ) -> None:
        q, d = _points(x_new, "x_new").shape[-2:]
        if samples.shape[-1:] != (q,):
            raise InvalidArgument(f"the samples have shape {tuple(samples.shape)}, but x_new has {q} points")
        if noise is not None and noise.requires_grad and torch.is_grad_enabled():
            raise Unsupported("a fantasy has no gradient by noise_new; detach it")
        set_shapes = [x_new.shape[:-2], () if noise is None else noise.shape[:-1]]
        self.batch_shape: torch.Size = torch.broadcast_shapes(*set_shapes, samples.shape[:-1])
        """The samples' dimensions, and then the sets'."""
        self._sets = self.batch_shape[len(self.batch_shape) - max(map(len, set_shapes)) :]
        self._s = self.batch_shape[: len(self.batch_shape) - len(self._sets)].numel()
        self._posterior, self._are_drawn = posterior, are_drawn
        self._x = x_new.expand(*self._sets, q, d)
        self._samples = samples.expand(*self.batch_shape, q)
        self._noise = None if noise is None else noise.expand(*self._sets, q)
        # As the library has them: sets stacked by rows, and a sample to a column.
        self._leaves = _rows(self._x), self._samples.reshape(self._s, -1).T
        x, columns = map(_array, self._leaves)
        self._fantasy = posterior.fantasize(
            _fantasy.Candidates(
                x,
                self._sets.numel(),
                y_samples=None if are_drawn else columns,
                base_samples=columns if are_drawn else None,
                noise_new=None if self._noise is None else _array(self._noise).ravel(),
            )
        )

    @property
    def y_samples(self) -> Tensor:
        """The targets, given or drawn: batch_shape x q."""
        if not self._are_drawn:
            return self._samples

        def backward(weights: Array) -> Sequence[Array]:
            gradient = self._fantasy.gradient(
                np.empty((0, self._x.shape[-1])), _fantasy.FantasyWeights(y_samples=weights)
            )
            return gradient.x_new, gradient.y_new

        return _joined([self._fantasy.y_samples], backward, *self._leaves)[0].T.reshape(self._samples.shape)

    def fantasize(self, x_new: Tensor, y_samples: Tensor, noise_new: Tensor | None = None) -> Fantasy:
        """One more step of look-ahead. It has `noise_new` if this step has, and otherwise not."""
        if (noise_new is None) != (self._noise is None):
            raise InvalidArgument("give noise_new in every step of a fantasy, or in none")
        noise = None
        if noise_new is not None and self._noise is not None:
            noise = _appended(self._noise, noise_new.expand(*noise_new.shape[:-1], x_new.shape[-2]), -1)
        x, y = _appended(self._x, _points(x_new, "x_new"), -2), _appended(self.y_samples, y_samples, -1)
        return Fantasy(self._posterior, x, y, noise, are_drawn=False)

    def predict(self, x: Tensor) -> Prediction:
        """The latent moments at x (... x m x d), whose batches broadcast with `batch_shape`."""
        return Prediction(*self._moments(_points(x, "x"), is_joint=False))

    def predict_joint(self, x: Tensor) -> JointPrediction:
        """The same, with covariances between the m points."""
        return JointPrediction(*self._moments(_points(x, "x"), is_joint=True))

    def _moments(self, x: Tensor, is_joint: bool) -> tuple[Tensor, Tensor]:
        m, d = x.shape[-2:]
        shape = torch.broadcast_shapes(self.batch_shape, x.shape[:-2])
        if shape.numel() != self.batch_shape.numel():
            sets = self._x.expand(*shape, *self._x.shape[-2:])
            return Fantasy(
                self._posterior, sets, self._samples, self._noise, are_drawn=self._are_drawn
            )._moments(x, is_joint)
        layout: _fantasy.TestPoints
        if x.shape[:-2].numel() == 1:
            layout, rows = "shared", _rows(x)
        elif x.shape[: max(x.ndim - 2 - len(self._sets), 0)].numel() == 1:
            layout, rows = (
                "per_set",
                _rows(x.reshape(x.shape[-2 - len(self._sets) :]).expand(*self._sets, m, d)),
            )
        else:
            layout, rows = (
                "per_sample",
                _rows(x.expand(*shape, m, d).reshape(self._s, -1, m, d).transpose(0, 1)),
            )

        def backward(by_mean: Array, by_spread: Array) -> Sequence[Array | None]:
            weights = _fantasy.FantasyWeights(
                mean=by_mean,
                variance=None if is_joint else by_spread,
                covariance=by_spread if is_joint else None,
                by_x_test=rows.requires_grad,
            )
            gradient = self._fantasy.gradient(_array(rows), weights, layout=layout)
            return gradient.x_test if rows.requires_grad else None, gradient.x_new, gradient.y_new

        moments = (self._fantasy.predict_joint if is_joint else self._fantasy.predict)(_array(rows), layout)
        mean, spread = _joined(moments, backward, rows, *self._leaves)
        tail = (m, m) if is_joint else (m,)
        if layout != "per_sample":
            return mean.T.reshape(*shape, m), spread.reshape((*self._sets, *tail)).expand(*shape, *tail)
        by_sample = (self._sets.numel(), self._s, -1)
        return (
            mean.reshape(by_sample).transpose(0, 1).reshape(*shape, m),
            spread.reshape(by_sample).transpose(0, 1).reshape(*shape, *tail),
        )


def _appended(first: Tensor, second: Tensor, dim: int) -> Tensor:
    batch = torch.broadcast_shapes(first.shape[:dim], second.shape[:dim])
    return torch.cat([part.expand(*batch, *part.shape[dim:]) for part in (first, second)], dim)


def with_parameters(model: GP, parameters: Tensor) -> GP:
    """The model with other numbers: its kernel's, its Gaussian noise and its constant mean, in that order.

    Only numbers that the model gives count, as in `Kernel.parameters`.
    """
    if model.likelihood.kind != "gaussian" or model.likelihood.is_per_row:
        raise Unsupported("parameters in a tensor need a GaussianLikelihood whose noise is not given by row")
    given = [model.likelihood.noise, model.mean.value]
    numbers = [value.value if isinstance(value, Fixed) else value for value in given]
    counts = [len(model.kernel.parameters()), *(0 if each is None else np.size(each) for each in numbers)]
    if parameters.shape != (sum(counts),):
        raise InvalidArgument(
            f"parameters has shape {tuple(parameters.shape)}, but the model gives {sum(counts)}"
        )
    of_kernel, *others = np.split(_array(parameters), np.cumsum(counts[:-1]))
    noise, mean = (
        _in_place_of(old, new.reshape(np.shape(own))) if new.size else old  # type: ignore[arg-type]
        for old, own, new in zip(given, numbers, others, strict=True)
    )
    parts = model.kernel.with_parameters(of_kernel), GaussianLikelihood(noise), *model._arguments()[2:-1]
    return _rebuilt(
        model._maker(), (*parts, Mean.constant(mean) if counts[2] else model.mean), model.transform
    )


def _in_place_of(old: Value, numbers: Array) -> Value:
    return Fixed(numbers) if isinstance(old, Fixed) else numbers


def log_marginal_likelihood(
    model: GP, x: Tensor, y: Tensor, parameters: Tensor | None = None, options: Options | None = None
) -> Tensor:
    """The total over the rows of x (... x n x d) and y (... x n), differentiable by both and by `parameters`.

    `parameters` (... x p) are in natural units, as for `with_parameters`. The model must give every number,
    since one that is guessed from the data would change with them.
    """
    shapes = [_points(x, "x").shape[:-2], y.shape[:-1], () if parameters is None else parameters.shape[:-1]]
    batch = torch.broadcast_shapes(*shapes)
    if not batch:
        return _one_log_marginal_likelihood(model, x, y, parameters, options)
    x, y = x.expand(*batch, *x.shape[-2:]), y.expand(*batch, -1)
    each = None if parameters is None else parameters.expand(*batch, -1)
    values = [
        _one_log_marginal_likelihood(model, x[at], y[at], None if each is None else each[at], options)
        for at in np.ndindex(*batch)
    ]
    return torch.stack(values).reshape(batch)


def _one_log_marginal_likelihood(
    model: GP, x: Tensor, y: Tensor, parameters: Tensor | None, options: Options | None
) -> Tensor:
    model = model if parameters is None else with_parameters(model, parameters)
    posterior = model.condition(_array(x), _array(y), options)
    filled = posterior.model
    is_guessed = (model.likelihood.noise is None) != (filled.likelihood.noise is None) or (
        model.mean.value is None
    ) != (filled.mean.value is None)
    if is_guessed or filled.kernel != model.kernel:
        raise InvalidArgument(f"the model leaves numbers to the data; give them all, as in {filled!r}")

    def backward(weight: Array) -> Sequence[Array | None]:
        gradients: list[Array | None] = [None, None]
        if x.requires_grad or y.requires_grad:
            by_data = posterior.log_marginal_likelihood_data_gradient()
            gradients = [weight * by_data.x, weight * by_data.y]
        if parameters is None:
            return gradients
        if not parameters.requires_grad:
            return [*gradients, None]
        by_parameters = posterior.log_marginal_likelihood_gradient()[: len(parameters)]
        return [*gradients, weight * np.array([each.value for each in by_parameters])]

    tensors = (x, y) if parameters is None else (x, y, parameters)
    return _joined([[posterior.log_marginal_likelihood()]], backward, *tensors)[0][0]

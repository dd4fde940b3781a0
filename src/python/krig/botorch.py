"""krig as a BoTorch model. docs/pytorch.md has an example."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NoReturn

import torch
from botorch.acquisition.objective import PosteriorTransform
from botorch.models.model import FantasizeMixin, Model
from botorch.posteriors import GPyTorchPosterior
from gpytorch.distributions import MultitaskMultivariateNormal, MultivariateNormal
from linear_operator import to_linear_operator
from torch import Tensor

from . import _posterior
from ._errors import InvalidArgument, Unsupported
from ._gp import GP, ExactGP
from ._kernels import Fixed
from ._likelihoods import GaussianLikelihood
from ._options import FitOptions, Options
from .torch import Fantasy, Posterior, _array

__all__ = ["KrigModel"]


class _Normal(MultivariateNormal):
    @cached_property
    def _roots(self) -> Tensor | None:
        """The sets' Cholesky factors, stacked by rows. None if one needs GPyTorch's jitter."""
        roots, failures = torch.linalg.cholesky_ex(self.lazy_covariance_matrix.to_dense())
        return None if failures.any() else roots.flatten(end_dim=-2)

    def rsample(self, sample_shape: Sequence[int] = (), base_samples: Tensor | None = None) -> Tensor:
        """BoTorch gives every set the same base samples, and then one matrix product draws them all."""
        mean, z = self.loc, base_samples
        if (
            z is not None
            and z.shape == (*sample_shape, *mean.shape)
            and mean.shape[:-1].numel() > 1
            and all(z.size(k) == 1 or z.stride(k) == 0 for k in range(-mean.ndim, -1))
            and z.numel() > 0
            and not z.requires_grad
            and self._roots is not None
        ):
            q, of_first_set = mean.shape[-1], z[(..., *[0] * (mean.ndim - 1), slice(None))]
            return torch.addmm(mean.flatten(), of_first_set.reshape(-1, q), self._roots.T).view(z.shape)
        samples: Tensor = super().rsample(torch.Size(sample_shape), base_samples)
        return samples


class KrigModel(Model, FantasizeMixin):
    """A Gaussian process for each output, in place of `SingleTaskGP`. It is fitted when it is made.

    train_X is n x d, and train_Y and the known noise variances train_Yvar are n x outputs. Neither needs
    scaling. `model` is a `krig.GP` with a GaussianLikelihood; with `optimize=False` its numbers are used as
    they are given.
    """

    likelihood = None  # FantasizeMixin looks for GPyTorch's

    def __init__(
        self,
        train_X: Tensor,
        train_Y: Tensor,
        train_Yvar: Tensor | None = None,
        *,
        model: GP | None = None,
        optimize: bool = True,
        options: Options | None = None,
        fit_options: FitOptions | None = None,
    ) -> None:
        super().__init__()
        if (
            train_X.ndim != 2
            or train_Y.ndim != 2
            or (train_Yvar is not None and train_Yvar.shape != train_Y.shape)
        ):
            raise InvalidArgument(
                "train_X must be n x d, and train_Y and train_Yvar n x outputs, with no batches"
            )
        base, x = GP() if model is None else model, _array(train_X)
        if train_Yvar is not None and type(base) not in (GP, ExactGP):
            raise Unsupported("train_Yvar needs an exact model")
        posteriors = []
        for k, y in enumerate(_array(train_Y).T):
            own = base
            if train_Yvar is not None:
                own = GP(base.kernel, GaussianLikelihood.per_row(_array(train_Yvar[:, k])), base.mean)
            posteriors.append(
                own.fit(x, y, options, fit_options).posterior if optimize else own.condition(x, y, options)
            )
        self._adopt(posteriors, train_X)

    @classmethod
    def from_posterior(cls, *posteriors: _posterior.Posterior) -> KrigModel:
        """The model of `krig.Posterior`s, one for each output, such as those from `krig.load`."""
        model = cls.__new__(cls)
        Model.__init__(model)
        model._adopt(posteriors, torch.empty(0, dtype=torch.float64))
        return model

    def _adopt(self, posteriors: Sequence[_posterior.Posterior], like: Tensor) -> None:
        self._outputs: list[Posterior | Fantasy] = [Posterior(posterior) for posterior in posteriors]
        if not posteriors or any(
            own.likelihood.kind != "gaussian"
            or own.model.transform.kind != "none"
            or own.summary.hyperparameter_samples
            for own in posteriors
        ):
            raise Unsupported(
                "KrigModel needs a GaussianLikelihood, no transform and no sampled hyperparameters"
            )
        self.posteriors = tuple(posteriors)
        """Of each output, without any fantasy's rows."""
        self._like = like.new_empty(0)

    @property
    def num_outputs(self) -> int:
        return len(self._outputs)

    @property
    def batch_shape(self) -> torch.Size:
        first = self._outputs[0]
        return first.batch_shape if isinstance(first, Fantasy) else torch.Size()

    @property
    def train_inputs(self) -> tuple[Tensor]:
        """The rows of the first output, without any fantasy's."""
        return (torch.as_tensor(self.posteriors[0].x).to(self._like),)

    def _noise_of(self, output: int, like: Tensor) -> Tensor:
        """With known noise, its average."""
        noise = self.posteriors[output].likelihood.noise
        return like.new_tensor(noise.value if isinstance(noise, Fixed) else noise)

    def posterior(
        self,
        X: Tensor,
        output_indices: list[int] | None = None,
        observation_noise: bool | Tensor = False,
        posterior_transform: PosteriorTransform | None = None,
    ) -> Any:
        """The joint distribution of each set of q points of X, which is ... x q x d."""
        normals = []
        for k in range(self.num_outputs) if output_indices is None else output_indices:
            mean, covariance = self._outputs[k].predict_joint(X)
            if isinstance(observation_noise, Tensor):
                noise = observation_noise[..., k if observation_noise.shape[-1] > 1 else 0]
                covariance = covariance + torch.diag_embed(noise.expand_as(mean))
            elif observation_noise:
                covariance = covariance + torch.diag_embed(self._noise_of(k, mean).expand_as(mean))
            normals.append(_Normal(mean, to_linear_operator(covariance)))
        joint = (
            normals[0] if len(normals) == 1 else MultitaskMultivariateNormal.from_independent_mvns(normals)
        )
        posterior = GPyTorchPosterior(joint)
        return posterior if posterior_transform is None else posterior_transform(posterior=posterior, X=X)

    def condition_on_observations(
        self, X: Tensor, Y: Tensor, noise: Tensor | None = None, **kwargs: Any
    ) -> KrigModel:
        """The model with Y (... x q x outputs) observed at X (... x q x d), and the same hyperparameters."""
        if Y.shape[-2:] != (X.shape[-2], self.num_outputs):
            raise InvalidArgument(
                f"Y has shape {tuple(Y.shape)}, but must end in {(X.shape[-2], self.num_outputs)}"
            )
        model = copy.copy(self)
        if X.shape[-2] == 0:
            return model
        noises = [self._new_noise(k, X, noise) for k in range(self.num_outputs)]
        is_plain = X.ndim == Y.ndim == 2 and not (X.requires_grad or Y.requires_grad)
        if is_plain and isinstance(self._outputs[0], Posterior):
            steps = zip(self.posteriors, _array(Y).T, noises, strict=True)
            model._adopt(
                [own.update(_array(X), y, None if new is None else _array(new)) for own, y, new in steps],
                self._like,
            )
        else:
            model._outputs = [own.fantasize(X, Y[..., k], noises[k]) for k, own in enumerate(self._outputs)]
        return model

    def _new_noise(self, output: int, X: Tensor, noise: Tensor | None) -> Tensor | None:
        if noise is not None:
            own = noise[..., output if noise.shape[-1] > 1 else 0]
            return own.expand(*own.shape[:-1], X.shape[-2])
        is_known = self.posteriors[output].likelihood.needs_row_noise
        return self._noise_of(output, X).expand(X.shape[-2]) if is_known else None

    def state_dict(self, *arguments: Any, **keywords: Any) -> NoReturn:
        """Raises Unsupported, since the hyperparameters are not tensors and the result would be empty."""
        raise Unsupported(
            "KrigModel has no state_dict; keep it by krig.save of its posteriors and from_posterior, "
            "or start a fit from it by model=posteriors[0].model"
        )

    load_state_dict = state_dict

    def subset_output(self, idcs: list[int]) -> KrigModel:
        """The model of some of the outputs."""
        model = copy.copy(self)
        model._outputs = [self._outputs[k] for k in idcs]
        model.posteriors = tuple(self.posteriors[k] for k in idcs)
        return model

"""The workload of variational.cpp in GPyTorch."""

from __future__ import annotations

import math

import numpy as np
from cases import Case, Peer, Work


def svgp_step(case: Case) -> Work:
    import gpytorch
    import torch

    table = torch.tensor(
        np.loadtxt(f"{case.data}/{case.text('data')}-train.csv.gz", delimiter=",", skiprows=1)
    )
    x, y = table[:, :-1], table[:, -1]
    classes, batch = case.size("classes"), case.size("batch", 1024)
    points = x[: case.size("inducing", 512)].clone()
    variational = gpytorch.variational

    class Model(gpytorch.models.ApproximateGP):  # type: ignore[misc]
        def __init__(self) -> None:
            shape = torch.Size([classes] if classes else [])
            q = variational.CholeskyVariationalDistribution(len(points), batch_shape=shape)
            strategy = variational.VariationalStrategy(self, points, q)
            super().__init__(
                variational.IndependentMultitaskVariationalStrategy(strategy, classes)
                if classes
                else strategy
            )
            self.kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.MaternKernel(ard_num_dims=x.shape[1]))

        def forward(self, at: torch.Tensor) -> gpytorch.distributions.MultivariateNormal:
            return gpytorch.distributions.MultivariateNormal(at.new_zeros(at.shape[:-1]), self.kernel(at))

    if classes:
        y = (classes * torch.sigmoid(1.7 * y)).long()
        likelihood = gpytorch.likelihoods.SoftmaxLikelihood(num_classes=classes, mixing_weights=False)
    else:
        likelihood = gpytorch.likelihoods.GaussianLikelihood()
    model = Model()
    bound = gpytorch.mlls.VariationalELBO(likelihood, model, len(y)).double()
    adam = torch.optim.Adam(bound.parameters(), lr=0.01)

    def step() -> float:
        rows = torch.randint(len(y), (batch,))
        adam.zero_grad()
        (-bound(model(x[rows]), y[rows])).backward()
        adam.step()
        return math.nan

    return step


PEERS: dict[str, dict[str, Peer]] = {"gpytorch": {"svgp_step": svgp_step}}

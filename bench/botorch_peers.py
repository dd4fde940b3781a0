"""One iteration of Bayesian optimisation in BoTorch, on its own model or on krig's."""

from __future__ import annotations

import math
import time

from cases import Case, Peer, Work


def iteration(case: Case) -> Work:
    import torch
    from botorch.acquisition import LogExpectedImprovement, qLogNoisyExpectedImprovement
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from botorch.optim import optimize_acqf
    from botorch.test_functions import Hartmann
    from gpytorch.mlls import ExactMarginalLogLikelihood

    from krig.botorch import KrigModel

    torch.manual_seed(0)
    function = Hartmann(dim=6, negate=True)
    x = torch.rand(case.size("n"), 6, dtype=torch.float64)
    y = function(x)[:, None] + 0.1 * torch.randn(len(x), 1, dtype=torch.float64)
    q = case.size("q", 1)

    def work() -> float:
        torch.manual_seed(1)
        start = time.perf_counter()
        if case.text("model") == "krig":
            model = KrigModel(x, y)
        else:
            model = SingleTaskGP(x, y)
            fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        case.counters["fit_ms"] = 1e3 * (time.perf_counter() - start)
        if case.text("acquisition") == "ei":
            acquisition = LogExpectedImprovement(model, y.max())
        else:
            acquisition = qLogNoisyExpectedImprovement(model, x)
        points, _ = optimize_acqf(acquisition, function.bounds.double(), q, num_restarts=10, raw_samples=512)
        case.counters["value"] = float(function(points).max())
        return math.nan

    return work


PEERS: dict[str, dict[str, Peer]] = {"botorch": {"iteration": iteration}}

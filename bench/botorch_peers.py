"""One iteration of Bayesian optimisation in BoTorch, on its own model or on krig's."""

from __future__ import annotations

import math
import time
from statistics import fmean

from cases import Case, Peer, Work, memory_kept

DATA_SETS = 5


def iteration(case: Case) -> Work:
    import torch
    from botorch.acquisition import LogExpectedImprovement, qLogNoisyExpectedImprovement
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from botorch.optim import optimize_acqf
    from botorch.test_functions import Hartmann
    from gpytorch.mlls import ExactMarginalLogLikelihood

    from krig.botorch import KrigModel

    function = Hartmann(dim=6, negate=True)

    def once(seed: int) -> tuple[float, float, float]:
        torch.manual_seed(seed)
        x = torch.rand(case.size("n"), 6, dtype=torch.float64)
        y = function(x)[:, None] + 0.1 * torch.randn(len(x), 1, dtype=torch.float64)
        start = time.perf_counter()
        if case.text("model") == "krig":
            model = KrigModel(x, y)
        else:
            model = SingleTaskGP(x, y)
            fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        fitted = time.perf_counter()
        if case.text("acquisition") == "ei":
            acquisition = LogExpectedImprovement(model, y.max())
        else:
            acquisition = qLogNoisyExpectedImprovement(model, x)
        points, _ = optimize_acqf(
            acquisition, function.bounds.double(), case.size("q", 1), num_restarts=10, raw_samples=512
        )
        return 1e3 * (time.perf_counter() - start), 1e3 * (fitted - start), float(function(points).max())

    def work() -> float:
        """The optimisers' steps vary severalfold with the data, so it averages over data sets."""
        with memory_kept():
            results = [once(seed) for seed in range(DATA_SETS)]
        case.counters.update(
            zip(("ms", "fit_ms", "value"), map(fmean, zip(*results, strict=True)), strict=True)
        )
        return math.nan

    return work


PEERS: dict[str, dict[str, Peer]] = {"botorch": {"iteration": iteration}}

"""The optimisers of regret.py, each with its defaults and on one thread."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from regret_problems import Array, Problem


class Krig:
    def __init__(self, problem: Problem, seed: int) -> None:
        import krig

        self.inputs = [f"x{k}" for k in range(len(problem.bounds))]
        self.outcomes = [f"y{k}" for k in range(problem.objectives + problem.constraints)]
        self.study = krig.Study(
            dict(zip(self.inputs, problem.bounds, strict=True)),
            minimize=self.outcomes[: problem.objectives],
            require=[f"{name} <= 0" for name in self.outcomes[problem.objectives :]],
            seed=seed,
            options=krig.Options(threads=1, device="cpu"),
        )

    def ask(self) -> Array:
        return np.array([*self.study.ask()[0].values()])

    def tell(self, x: Array, y: Array) -> None:
        self.study.tell(dict(zip(self.inputs, x, strict=True)), dict(zip(self.outcomes, y, strict=True)))


class Optuna:
    def __init__(self, problem: Problem, seed: int) -> None:
        import optuna
        import torch

        torch.set_num_threads(1)
        optuna.logging.disable_default_handler()
        self.optuna, self.objectives = optuna, problem.objectives
        self.space = {
            f"x{k}": optuna.distributions.FloatDistribution(*ends) for k, ends in enumerate(problem.bounds)
        }
        limits = (lambda trial: trial.user_attrs["limits"]) if problem.constraints else None
        sampler = optuna.samplers.GPSampler(seed=seed, n_startup_trials=2, constraints_func=limits)
        self.study = optuna.create_study(directions=["minimize"] * problem.objectives, sampler=sampler)
        self.trial = None

    def ask(self) -> Array:
        self.trial = self.study.ask(self.space)
        return np.array([self.trial.params[name] for name in self.space])

    def tell(self, x: Array, y: Array) -> None:
        if self.trial is None:
            self.study.enqueue_trial(dict(zip(self.space, x, strict=True)))
            self.ask()
        self.trial.set_user_attr("limits", list(y[self.objectives :]))
        if np.isnan(y).any():
            self.study.tell(self.trial, state=self.optuna.trial.TrialState.FAIL)
        else:
            self.study.tell(self.trial, list(y[: self.objectives]))
        self.trial = None


class BoTorch:
    """qLogNEHVI, which alone is told the reference point of the score."""

    def __init__(self, problem: Problem, seed: int) -> None:
        import torch

        torch.set_num_threads(1)
        torch.manual_seed(seed)
        self.problem = problem
        self.rows: list[Sequence[float]] = []

    def ask(self) -> Array:
        import torch
        from botorch.acquisition.multi_objective.logei import qLogNoisyExpectedHypervolumeImprovement
        from botorch.fit import fit_gpytorch_mll
        from botorch.models import SingleTaskGP
        from botorch.optim import optimize_acqf
        from gpytorch.mlls import ExactMarginalLogLikelihood

        bounds = torch.tensor(self.problem.bounds, dtype=torch.float64).T
        x, y = torch.tensor(self.rows).tensor_split([bounds.shape[1]], dim=1)
        model = SingleTaskGP(x, -y)
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        reference = [-value for value in self.problem.reference]
        acquisition = qLogNoisyExpectedHypervolumeImprovement(model, reference, x, prune_baseline=True)
        point, _ = optimize_acqf(acquisition, bounds, q=1, num_restarts=10, raw_samples=512)
        return np.asarray(point[0].numpy())

    def tell(self, x: Array, y: Array) -> None:
        self.rows.append([*x, *y])


METHODS = {"krig": Krig, "Optuna": Optuna, "BoTorch": BoTorch}

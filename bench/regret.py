#!/usr/bin/env python3
"""Simple regret of krig's default loop beside BoTorch's and random search, from the same first points.

    bench/regret.py --krig build/krig --results regret.jsonl

Each finished run is appended to the results file and is not repeated, except krig's with --again.
The exit status is 1 if krig's median is worse than BoTorch's upper quartile.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
SEEDS = range(10)
TITLES = {"krig": "krig", "botorch": "BoTorch", "random": "Random search"}


def branin(x: Array) -> float:
    valley = x[1] - 5.1 / (4 * np.pi**2) * x[0] ** 2 + 5 / np.pi * x[0] - 6
    return float(valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(x[0]) + 10)


def hartmann6(x: Array) -> float:
    depths = np.array([1.0, 1.2, 3.0, 3.2])
    widths = np.array(
        [
            [10, 3, 17, 3.5, 1.7, 8],
            [0.05, 10, 17, 0.1, 8, 14],
            [3, 3.5, 1.7, 10, 17, 8],
            [17, 8, 0.05, 10, 0.1, 14],
        ]
    )
    centres = 1e-4 * np.array(
        [
            [1312, 1696, 5569, 124, 8283, 5886],
            [2329, 4135, 8307, 3736, 1004, 9991],
            [2348, 1451, 3522, 2883, 3047, 6650],
            [4047, 8828, 8732, 5743, 1091, 381],
        ]
    )
    return float(-depths @ np.exp(-(widths * (x - centres) ** 2).sum(axis=1)))


@dataclass(frozen=True)
class Problem:
    name: str
    function: Callable[[Array], float]
    lower: tuple[float, ...]
    upper: tuple[float, ...]
    minimum: float
    first_points: int
    evaluations: int


PROBLEMS = (
    Problem("Branin", branin, (-5, 0), (10, 15), 0.39788735772973816, 5, 25),
    Problem("Hartmann-6", hartmann6, (0,) * 6, (1,) * 6, -3.32236801141551, 10, 40),
)

# Given the problem, the points, their values and a seed, it returns the next point.
Method = Callable[[Problem, Array, Array, int], Array]


def random_search(problem: Problem, x: Array, y: Array, seed: int) -> Array:
    return np.asarray(np.random.default_rng([seed, len(y)]).uniform(problem.lower, problem.upper))


def botorch_step(problem: Problem, x: Array, y: Array, seed: int) -> Array:
    import torch
    from botorch.acquisition import LogExpectedImprovement
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from botorch.models.transforms import Normalize
    from botorch.optim import optimize_acqf
    from gpytorch.mlls import ExactMarginalLogLikelihood

    torch.set_num_threads(1)
    torch.manual_seed(1000 * seed + len(y))
    bounds = torch.tensor([problem.lower, problem.upper], dtype=torch.float64)
    targets = -torch.tensor(y)[:, None]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = SingleTaskGP(
            torch.tensor(x),
            targets,
            input_transform=Normalize(x.shape[1], bounds=bounds),
        )
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        acquisition = LogExpectedImprovement(model, best_f=targets.max())
        point, _ = optimize_acqf(acquisition, bounds, q=1, num_restarts=10, raw_samples=512)
    return np.asarray(point[0].numpy())


def krig_step(command: str, problem: Problem, x: Array, y: Array, seed: int) -> Array:
    def krig(*arguments: str) -> str:
        line = [
            command,
            *arguments,
            "--seed",
            str(seed),
            "--threads",
            "1",
            "--device",
            "cpu",
        ]
        return subprocess.run(line, check=True, capture_output=True, text=True).stdout

    names = [f"x{k}" for k in range(x.shape[1])]
    bounds = [
        f"{name}={low}:{high}" for name, low, high in zip(names, problem.lower, problem.upper, strict=True)
    ]
    with tempfile.TemporaryDirectory() as folder:
        table, model = f"{folder}/runs.csv", f"{folder}/model.krig"
        np.savetxt(
            table,
            np.column_stack([x, y]),
            delimiter=",",
            header=",".join([*names, "y"]),
            comments="",
        )
        krig("fit", table, "-o", model)
        row = krig("suggest", model, "--minimize", "--bounds", *bounds).splitlines()[1]
    return np.array(row.split(",")[: len(names)], dtype=np.float64)


def regret(problem: Problem, method: Method, seed: int) -> float:
    shape = (problem.first_points, len(problem.lower))
    x = np.random.default_rng(seed).uniform(problem.lower, problem.upper, shape)
    y = np.array([problem.function(point) for point in x])
    while len(y) < problem.evaluations:
        point = method(problem, x, y, seed)
        x, y = np.vstack([x, point]), np.append(y, problem.function(point))
    return float(y.min() - problem.minimum)


def read_results(path: Path) -> dict[tuple[str, int, str, int], float]:
    runs = [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
    return {(run["problem"], run["evaluations"], run["method"], run["seed"]): run["regret"] for run in runs}


def print_table(path: Path) -> bool:
    """Prints what is complete, and returns whether krig keeps up with BoTorch."""
    results = read_results(path)
    keeps_up = True
    print("| Problem | Evaluations | Method | Lower quartile | Median | Upper quartile |")
    print("| --- | --- | --- | --- | --- | --- |")
    for problem in PROBLEMS:
        quartiles = {}
        for method, title in TITLES.items():
            keys = [(problem.name, problem.evaluations, method, seed) for seed in SEEDS]
            if all(key in results for key in keys):
                quartiles[method] = np.quantile([results[key] for key in keys], [0.25, 0.5, 0.75])
                figures = " | ".join(f"{value:#.2g}" for value in quartiles[method])
                print(f"| {problem.name} | {problem.evaluations} | {title} | {figures} |")
        if "krig" in quartiles and "botorch" in quartiles:
            keeps_up &= bool(quartiles["krig"][1] <= quartiles["botorch"][2])
    return keeps_up


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--krig", default="krig", help="the krig command")
    parser.add_argument("--results", type=Path, default=Path("regret.jsonl"))
    parser.add_argument("--methods", nargs="*", choices=TITLES)
    parser.add_argument("--again", action="store_true", help="repeat krig's runs")
    arguments = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"

    methods: dict[str, Method] = {
        "krig": partial(krig_step, arguments.krig),
        "random": random_search,
        "botorch": botorch_step,
    }
    done = read_results(arguments.results)
    for name in methods if arguments.methods is None else arguments.methods:
        for problem in PROBLEMS:
            for seed in SEEDS:
                key = (problem.name, problem.evaluations, name, seed)
                if key in done and not (arguments.again and name == "krig"):
                    continue
                run = dict(zip(("problem", "evaluations", "method", "seed"), key, strict=True))
                run["regret"] = regret(problem, methods[name], seed)
                with arguments.results.open("a") as file:
                    print(json.dumps(run), file=file)
    return 0 if print_table(arguments.results) else 1


if __name__ == "__main__":
    sys.exit(main())

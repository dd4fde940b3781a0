#!/usr/bin/env python3
"""Whole campaigns of krig.Study beside Optuna's GPSampler and BoTorch's qLogNEHVI, from the same Sobol starts.

Each finished run is appended to the results file and is not repeated, except krig's with --again.
The exit status is 1 if krig misses a target.
"""

from __future__ import annotations

import argparse
import json
import os
import sys
import time
import warnings
from pathlib import Path
from typing import Any

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from regret_methods import METHODS
from regret_problems import PROBLEMS, Array, Problem
from scipy.stats import qmc

Runs = dict[tuple[str, str, int], dict[str, Any]]
MEASURES = {
    "regret": "Regret",
    "stalled": "Share of runs with regret over 0.1",
    "failed": "Share of suggestions that fail",
    "hypervolume": "Hypervolume",
}


def seeds(problem: Problem, method: str) -> range:
    if method == "krig":
        return range(100 if problem.measure == "stalled" else 20)
    if method == "BoTorch":
        return range(3 if problem.reference else 0)
    return range(10 if problem.measure in ("hypervolume", "stalled") else 5)


def hypervolume(gains: Array) -> float:
    """Of the boxes from 0 to each row, by slices along the last column."""
    if len(gains) == 0 or gains.shape[1] == 1:
        return float(gains.max(initial=0))
    gains = gains[np.argsort(-gains[:, -1])]
    depths = -np.diff(gains[:, -1], append=0)
    return float(sum(depth * hypervolume(gains[: i + 1, :-1]) for i, depth in enumerate(depths)))


def campaign(problem: Problem, method: str, seed: int) -> dict[str, float]:
    """Scores are of the values without noise. The time is the median for a suggestion."""
    optimiser = METHODS[method](problem, seed)
    chance = np.random.default_rng(seed)
    starts = qmc.scale(
        qmc.Sobol(len(problem.bounds), seed=seed).random(problem.first_points), *np.transpose(problem.bounds)
    )
    rows, seconds = [], []
    for step in range(problem.evaluations):
        start = time.process_time()
        x = starts[step] if step < len(starts) else optimiser.ask()
        seconds.append(time.process_time() - start)
        rows.append(np.atleast_1d(problem.function(x)))
        optimiser.tell(x, rows[-1] + problem.noise * chance.normal())
    y = np.array(rows)
    result = {"ms": 1e3 * float(np.median(seconds[len(starts) :]))}
    if problem.reference:
        return result | {"hypervolume": hypervolume((problem.reference - y).clip(min=0))}
    regret = float(np.nanmin(y[(y[:, 1:] <= 0).all(axis=1), 0], initial=np.inf)) - problem.minimum
    failed = float(np.isnan(y[len(starts) :, 0]).mean())
    return result | {"regret": regret, "stalled": float(regret > 0.1), "failed": failed}


def print_table(runs: Runs) -> bool:
    """Prints what has run, and returns whether krig meets every target."""
    print("| Problem (evaluations) | Measure |", " | ".join(f"{name} | ms" for name in METHODS), "|")
    print("| --- " * (2 + 2 * len(METHODS)) + "|")
    misses = []
    for problem in PROBLEMS:
        average = np.mean if problem.measure in ("stalled", "failed") else np.median
        scores, times = {}, {}
        for name in METHODS:
            if own := [run for key, run in runs.items() if key[:2] == (problem.name, name)]:
                scores[name] = average([run[problem.measure] for run in own])
                times[name] = np.median([run["ms"] for run in own])
        digits = 4 if problem.reference else 3
        cells = (
            f"{scores[name]:.{digits}g} | {times[name]:.0f}" if name in scores else " | " for name in METHODS
        )
        print(
            f"| {problem.name} ({problem.evaluations}) | {MEASURES[problem.measure]} |",
            " | ".join(cells),
            "|",
        )
        if "krig" not in scores:
            continue
        ours, quickest = (
            scores["krig"],
            min((times[name] for name in times if name != "krig"), default=np.inf),
        )
        if problem.must is not None and ours > problem.must:
            misses.append(f"{problem.name}: {ours:.3g}, but must be at most {problem.must}")
        if problem.reference and ours < max(scores.get("Optuna", 0), 0.98 * scores.get("BoTorch", 0)):
            misses.append(f"{problem.name}: below Optuna's hypervolume, or 98% of BoTorch's")
        if times["krig"] > quickest / (lead := 5 if problem.reference else 3):
            misses.append(f"{problem.name}: not {lead} times as fast as the quickest peer")
    print(*misses, sep="\n", file=sys.stderr)
    return not misses


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--results", type=Path, default=Path("regret.jsonl"))
    parser.add_argument("--methods", nargs="*", choices=METHODS, default=list(METHODS))
    parser.add_argument("--again", action="store_true", help="repeat krig's runs")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")

    lines = arguments.results.read_text().splitlines() if arguments.results.exists() else []
    runs: Runs = {(run["problem"], run["method"], run["seed"]): run for run in map(json.loads, lines)}
    for method in arguments.methods:
        for problem in PROBLEMS:
            for seed in seeds(problem, method):
                key = (problem.name, method, seed)
                if key not in runs or (arguments.again and method == "krig"):
                    runs[key] = {"problem": problem.name, "method": method, "seed": seed}
                    runs[key] |= campaign(problem, method, seed)
                    with arguments.results.open("a") as file:
                        print(json.dumps(runs[key]), file=file)
    return 0 if print_table(runs) else 1


if __name__ == "__main__":
    sys.exit(main())

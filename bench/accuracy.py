#!/usr/bin/env python3
"""Scores krig's models on public data sets, through the command: accuracy.py KRIG DATA_FOLDER."""

import csv
import json
import math
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from operator import mul
from pathlib import Path

Rows = list[dict[str, str]]
Result = tuple[str, str, str]


def read(path: Path) -> Rows:
    with path.open() as file:
        return list(csv.DictReader(file))


class Krig:
    def __init__(self, program: str, folder: Path) -> None:
        self.program = program
        self.model = str(folder / "model.krig")
        self.table = folder / "table.csv"

    def run(self, command: list[str], rows: Rows, *flags: str) -> str:
        with self.table.open("w") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        words = [self.program, *command, str(self.table), *flags]
        return subprocess.run(words, check=True, capture_output=True, text=True).stdout

    def fit(self, rows: Rows, *flags: str) -> "Krig":
        self.run(["fit"], rows, "-o", self.model, "--json", *flags)
        return self

    def score(self, rows: Rows) -> dict[str, float]:
        scores: dict[str, float] = json.loads(self.run(["score", self.model], rows, "--json"))
        return scores

    def predict(self, rows: Rows) -> Rows:
        return list(csv.DictReader(self.run(["predict", self.model], rows).splitlines()))


def learned_noise(krig: Krig, data: Path) -> Iterator[Result]:
    rows = read(data / "motorcycle.csv")
    for likelihood in ("gaussian", "heteroskedastic"):
        total = 0.0
        for fold in range(10):
            krig.fit(
                [row for i, row in enumerate(rows) if i % 10 != fold],
                "--likelihood",
                likelihood,
            )
            total += krig.score(rows[fold::10])["nlpd"] * len(rows[fold::10])
        yield "motorcycle, 10 folds", likelihood, f"NLPD {total / len(rows):.3f}"


def several_outputs(krig: Krig, data: Path) -> Iterator[Result]:
    train, test = read(data / "jura-train.csv"), read(data / "jura-test.csv")
    for inputs in ("x,y", "x,y,ni,zn"):
        single = krig.fit(train, "--inputs", inputs, "--target", "cd").score(test)["rmse"]
        yield "Jura, cadmium", f"one output, from {inputs}", f"RMSE {single:.3f}"
    known = train + [row | {"cd": ""} for row in test]
    shared = "coregional(outputs=3, rank=2)"
    for name, flags in (
        ("ICM", []),
        (
            "ICM with a white term",
            ["--kernel", f"matern() * {shared} + white() * {shared}"],
        ),
    ):
        krig.fit(known, "--target", "ni", "--target", "zn", "--target", "cd", *flags)
        means = [float(row["cd_mean"]) for row in krig.predict(test)]
        error = math.dist(means, [float(row["cd"]) for row in test]) / math.sqrt(len(test))
        yield "Jura, cadmium", f"{name}, given ni and zn", f"RMSE {error:.3f}"


def outliers(krig: Krig, data: Path) -> Iterator[Result]:
    train, test = read(data / "airfoil-train.csv"), read(data / "airfoil-test.csv")
    yield (
        "airfoil",
        "student-t",
        f"RMSE {krig.fit(train, '--likelihood', 'student-t').score(test)['rmse']:.3f}",
    )
    spread = statistics.pstdev(float(row["sound_pressure"]) for row in train)
    chance = random.Random(0)
    for row in chance.sample(train, len(train) // 20):
        shift = chance.choice([-1, 1]) * chance.uniform(5, 10) * spread
        row["sound_pressure"] = str(float(row["sound_pressure"]) + shift)
    for likelihood in ("gaussian", "student-t"):
        error = krig.fit(train, "--likelihood", likelihood).score(test)["rmse"]
        yield "airfoil, 5% outliers", likelihood, f"RMSE {error:.3f}"


def counts(krig: Krig, data: Path) -> Iterator[Result]:
    krig.fit(read(data / "coal-mining.csv"), "--likelihood", "poisson")
    rows = krig.predict([{"year": str(year)} for year in range(1870, 1911, 10)])
    rates = [float(row["mean"]) for row in rows]
    yield (
        "coal mining, 1870 to 1910 by tens",
        "poisson",
        ", ".join(f"{rate:.1f}" for rate in rates) + " a year",
    )


def classes(krig: Krig, data: Path) -> Iterator[Result]:
    for name in ("iris", "wine-cultivar", "digits"):
        train, test = read(data / f"{name}-train.csv"), read(data / f"{name}-test.csv")
        for likelihood in ("softmax", "robust-max"):
            start = time.perf_counter()
            krig.fit(train, "--likelihood", likelihood, "--threads", "1")
            seconds = time.perf_counter() - start
            scores = krig.score(test)
            errors = round((1 - scores["accuracy"]) * len(test))
            result = f"{errors} of {len(test)} wrong, log loss {scores['nlpd']:.3f}, in {seconds:.2g} s"
            yield name, likelihood, result


def matern_draw(count: int, columns: int, chance: random.Random) -> Rows:
    """From a Matérn-5/2 process of variance 1 and noise 0.01, by a Cholesky factor built row by row."""
    points = [[chance.random() for _ in range(columns)] for _ in range(count)]
    normals = [chance.gauss(0, 1) for _ in points]
    factor: list[list[float]] = []
    for point in points:
        row: list[float] = []
        for other, above in zip(points, factor, strict=False):
            z = math.dist(point, other) * math.sqrt(5 / columns) / 0.4
            row.append(((1 + z + z * z / 3) * math.exp(-z) - sum(map(mul, row, above))) / above[-1])
        factor.append([*row, math.sqrt(1.01 - sum(map(mul, row, row)))])
    return [
        {f"x{k}": str(value) for k, value in enumerate(point)} | {"y": str(sum(map(mul, row, normals)))}
        for point, row in zip(points, factor, strict=True)
    ]


def few_rows(krig: Krig, _: Path) -> Iterator[Result]:
    for count, columns in ((5, 1), (10, 3), (20, 8)):
        draws = [matern_draw(count + 60, columns, random.Random(seed)) for seed in range(100)]
        for model, samples in (("point estimate", "0"), ("32 draws of the hyperparameters", "32")):
            shares, seconds = [], 0.0
            for rows in draws:
                start = time.perf_counter()
                krig.fit(rows[:count], "--hyperparameter-samples", samples, "--threads", "1")
                seconds += (time.perf_counter() - start) / len(draws)
                shares.append(krig.score(rows[count:])["coverage95"])
            result = f"95% intervals cover {statistics.mean(shares):.0%}, in {seconds:.2g} s"
            yield f"100 Matérn draws of {count} × {columns}", model, result


def main(program: str, data: str) -> None:
    print("| Data | Model | Result |\n| --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        for study in (learned_noise, several_outputs, counts, outliers, classes, few_rows):
            for result in study(Krig(program, Path(folder)), Path(data)):
                print("|", " | ".join(result), "|", flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2])

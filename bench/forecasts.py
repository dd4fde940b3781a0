#!/usr/bin/env python3
"""Scores the jobs that need no kernel, through the command: forecasts.py KRIG DATA_FOLDER [m3] [heaton]."""

import csv
import gzip
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean

HORIZON = 18


def timed(*command: str | Path) -> tuple[str, float]:
    start = time.perf_counter()
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return output, time.perf_counter() - start


def errors(history: list[float], future: list[float], forecast: list[float]) -> tuple[float, float]:
    """MASE and sMAPE."""
    scale = fmean(abs(later - earlier) for earlier, later in zip(history, history[12:], strict=False))
    pairs = list(zip(future, forecast, strict=True))
    return fmean(abs(y - f) for y, f in pairs) / scale, fmean(
        200 * abs(y - f) / (abs(y) + abs(f)) for y, f in pairs
    )


def m3(krig: str, data: Path, scratch: Path) -> None:
    series = json.loads(gzip.decompress((data / "m3-monthly.json.gz").read_bytes()))
    rows = [f"{one['id']},{step},{value}" for one in series for step, value in enumerate(one["history"])]
    print("| Forecast | MASE | sMAPE | 95% coverage | ms a series |\n| --- | ---: | ---: | ---: | ---: |")
    for title, column in (("krig", "month"), ("krig, not told that the steps are months", "step")):
        (scratch / "m3.csv").write_text("\n".join([f"id,{column},value", *rows]))
        output, seconds = timed(
            krig, "forecast", scratch / "m3.csv", "--by=id", f"--horizon={HORIZON}", "--threads=1"
        )
        ahead = list(csv.DictReader(output.splitlines()))
        means = [float(row["mean"]) for row in ahead]
        scores = [
            errors(one["history"], one["future"], means[k * HORIZON :][:HORIZON])
            for k, one in enumerate(series)
        ]
        futures = [y for one in series for y in one["future"]]
        coverage = fmean(
            float(row["lower"]) <= y <= float(row["upper"]) for row, y in zip(ahead, futures, strict=True)
        )
        mase, smape = map(fmean, zip(*scores, strict=True))
        print(f"| {title} | {mase:.3f} | {smape:.1f} | {coverage:.2f} | {1e3 * seconds / len(series):.0f} |")
    mase, smape = map(
        fmean, zip(*(errors(one["history"], one["future"], one["ets"]) for one in series), strict=True)
    )
    print(f"| statsforecast's `AutoETS`, from its saved forecasts | {mase:.3f} | {smape:.1f} | – | – |")


def heaton(krig: str, data: Path, scratch: Path) -> None:
    model = scratch / "heaton.krig"
    flags = ["--kernel=auto", "--neighbours=30", "--json", "-o", str(model)]
    fit, fit_seconds = timed(krig, "fit", data / "heaton-train.csv.gz", *flags)
    score, score_seconds = timed(krig, "score", model, data / "heaton-test.csv.gz", "--joint", "--json")
    name, scores = json.loads(fit)["candidates"][0]["name"], json.loads(score)
    print(f"Heaton: {name}; RMSE {scores['rmse']:.3f}, coverage {scores['coverage95']:.3f}")
    print(f"{fit_seconds:.0f} s to fit and {score_seconds:.0f} s to score")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        for job in sys.argv[3:] or ["m3", "heaton"]:
            {"m3": m3, "heaton": heaton}[job](sys.argv[1], Path(sys.argv[2]), Path(folder))

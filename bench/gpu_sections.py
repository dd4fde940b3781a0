"""The tables of a GPU's figures, from a run on this machine or from a kit's results."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from kit.cases import APPROXIMATIONS, DENSE, PRODUCTS, WHOLE_TASKS, GpuCase
from kit.contents import data_file
from runner import Result, Runner
from tables import AWAITS, Section, get, label, number, table, verdict


@dataclass
class Figures:
    ours: Result = field(default_factory=dict)
    theirs: Result = field(default_factory=dict)
    why_none: str = ""


Source = Callable[[GpuCase], Figures]


def target_cells(figures: Figures, now: float, must: float | None, aim: float | None) -> list[str]:
    state = "–" if must is None else verdict(now, must, -math.inf if aim is None else aim)
    targets = ["–" if target is None else f"{target:,g}".replace("-", "−") for target in (must, aim)]
    return [*targets, figures.why_none or state]


def dense_table(source: Source) -> str:
    rows, memory_rows = [], []
    for case in DENSE:
        figures = source(case)
        now = get(figures.ours)
        rows.append(
            [
                label(case.case),
                number(now),
                number(get(figures.theirs)),
                *target_cells(figures, now, case.must, case.aim),
            ]
        )
        if case.case == "step/n:32768":
            peak = get(figures.ours, "peak_mb") / 1e3
            memory_rows.append(
                [f"{label(case.case)}: peak GB", number(peak), "–", *target_cells(figures, peak, 12, 6)]
            )
    return table(["Case", "krig, ms", "GPyTorch or PyTorch", "Must", "Aim", "State"], rows + memory_rows)


def large_table(source: Source) -> str:
    rows = []
    for case in PRODUCTS + APPROXIMATIONS + WHOLE_TASKS:
        figures = source(case)
        span = ", from the files to the scores" if case.text("data") else ""
        lines = [(f"{case.title}{span}, ms", "ms", case.must, case.aim)]
        for score, must in zip(("rmse", "nlpd"), case.scores or (), strict=False):
            lines.append((f"{case.title}, test {score.upper()}", score, must, None))
        for title, counter, must, aim in lines:
            now = get(figures.ours, counter)
            rows.append([title, number(now), *target_cells(figures, now, must, aim)])
    return table(["Case", "krig", "Must", "Aim", "State"], rows)


GPU_TABLES = {"gpu": dense_table, "large_gpu": large_table}


def measured_by(runner: Runner) -> Source:
    def source(case: GpuCase) -> Figures:
        if not runner.has_gpu:
            return Figures(why_none=AWAITS)
        name = case.text("data")
        lacks_data = name and not (runner.data and data_file(Path(runner.data), name, "train"))
        if lacks_data or case.least_bytes > float(runner.machine["gpu_memory"]):
            return Figures(why_none="not applicable")
        threads = runner.cores if case.is_whole_task else 1
        ours = runner.krig(case.case, device="cuda", threads=threads, precision=case.precision)
        theirs = runner.peer(case.peer, case.case, device="cuda")
        runner.stop_peers()  # They keep the GPU's memory
        return Figures(ours, theirs)

    return source


SECTIONS = [
    Section("gpu", lambda runner: dense_table(measured_by(runner)), needs_gpu=True),
    Section("large_gpu", lambda runner: large_table(measured_by(runner)), needs_gpu=True),
]

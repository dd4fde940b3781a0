"""The table of variational inference."""

from __future__ import annotations

from runner import Runner
from tables import Section, cell, get, table, times, verdict


def beside_gpytorch(runner: Runner) -> str:
    rows = []
    for what, classes, must, aim in (("Gaussian", 0, 2.5, 4), ("Softmax, 10 classes", 10, 5, 9)):
        case = f"svgp_step/data:kin40k/classes:{classes}"
        ours, theirs = runner.krig(case), runner.peer("gpytorch", case)
        lead = get(theirs) / get(ours)
        figures = (cell(result, key) for result in (ours, theirs) for key in ("ms", "peak_mb"))
        rows.append([what, *figures, times(lead), f"{must}×, {aim}×", verdict(lead, must, aim)])
    return table(["Step", "krig, ms", "MB", "GPyTorch, ms", "MB", "Lead", "Must, aim", "State"], rows)


SECTIONS = [Section("svgp", beside_gpytorch, needs_data=True, slow=True)]

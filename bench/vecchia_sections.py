"""The tables of Vecchia's approximation."""

from __future__ import annotations

from runner import Runner
from tables import Section, cell, get, number, table, times, verdict

# What, the case, and the leads over GPBoost that krig must and aims to have.
COMPARISONS = [
    ("Step, 10,000 Heaton rows", "vecchia_step/data:heaton/rows:10000", 30, 75),
    ("The likelihood alone", "vecchia_likelihood/data:heaton/rows:10000", 10, 22),
    ("Step, all 105,569 rows, 10 neighbours", "vecchia_step/data:heaton/neighbours:10", 40, 100),
    ("Their neighbours and first likelihood", "vecchia_likelihood/data:heaton/neighbours:10/fresh:1", 20, 55),
    ("Step, 3,000 rows of kin40k, ARD", "vecchia_step/data:kin40k/rows:3000", 60, 170),
    ("42,740 means and variances, 60 neighbours", "vecchia_predict/data:heaton", 20, 45),
]
WHOLE_TASKS = [
    ("Heaton, Matérn-1/2, joint", "heaton/nu:0.5/joint:1"),
    ("The same, each point on its own", "heaton/nu:0.5"),
    ("kin40k, 200 prediction neighbours", "kin40k/predict:200"),
    ("elevators, 200 prediction neighbours", "elevators/predict:200"),
]
SCORES = {"mae": "MAE", "rmse": "RMSE", "crps": "CRPS", "interval": "Interval score", "coverage": "Coverage"}


def beside_gpboost(runner: Runner) -> str:
    rows = []
    for what, case, must, aim in COMPARISONS:
        ours, theirs = runner.krig(case), runner.peer("gpboost", case)
        lead = get(theirs) / get(ours)
        rows.append(
            [what, cell(ours), cell(theirs), times(lead), f"{must}×, {aim}×", verdict(lead, must, aim)]
        )
    return table(["Work", "krig, ms", "GPBoost", "Lead", "Must, aim", "State"], rows)


def whole_tasks(runner: Runner) -> str:
    rows = []
    for what, case in WHOLE_TASKS:
        result = runner.krig(f"vecchia_scores/data:{case}")
        rows.append([what, *(cell(result, score) for score in SCORES), number(get(result) / 1e3)])
    return table(["From the files to the scores", *SCORES.values(), "Seconds"], rows)


def growth(runner: Runner) -> str:
    rows = []
    for what, case in (
        ("Order, neighbours and first likelihood", "vecchia_likelihood/fresh:1"),
        ("Step", "vecchia_step"),
        ("Default fit", "vecchia_fit"),
    ):
        results = [runner.krig(f"{case}/n:{n}") for n in (100_000, 1_000_000)]
        rows.append([what, *(text for r in results for text in (number(get(r) / 1e3), cell(r, "peak_mb")))])
    return table(["Work", "100,000 places, s", "MB", "A million, s", "MB"], rows)


SECTIONS = [
    Section("vecchia", beside_gpboost, needs_data=True, slow=True),
    Section("vecchia_scores", whole_tasks, needs_data=True, slow=True),
    Section("vecchia_growth", growth, slow=True),
]

"""The table of the state-space solver."""

from __future__ import annotations

from runner import Runner
from tables import Section, cell, get, table, times, verdict

# What, the case, the peer, and the leads that krig must and aims to have.
COMPARISONS = [
    ("Step, Matérn-3/2", "series_step/n:1000000", "celerite2", 4, 12),
    ("Step, Matérn-5/2", "series_step/n:1000000/kernel:matern52", "tinygp", 40, 140),
    ("Step, the sum", "series_step/n:1000000/kernel:sum", "celerite2", 2, 5),
    ("Conditioning, then mean and variance at n times", "series_predict/n:1000000", "tinygp", 5, 15),
]


def series(runner: Runner) -> str:
    rows = []
    for what, case, peer, must, aim in COMPARISONS:
        ours, theirs = runner.krig(case), runner.peer(peer, case)
        lead = get(theirs) / get(ours)
        rows.append([what, cell(ours), f"{cell(theirs)} ({peer})", times(lead), f"{must}×, {aim}×"])
        rows[-1] += [verdict(lead, must, aim), cell(ours, "peak_mb"), cell(theirs, "peak_mb")]
    header = ["A million rows", "krig, ms", "Peer", "Lead", "Must, aim", "State", "krig, MB", "Peer, MB"]
    growth = []
    for what, name in (
        ("Default fit", "series_fit"),
        ("1,000 new rows, each with a forecast", "series_stream"),
    ):
        results = [runner.krig(f"{name}/n:{n}") for n in (100_000, 1_000_000)]
        growth.append([what, *(cell(result, counter) for result in results for counter in ("ms", "peak_mb"))])
    return (
        f"{table(header, rows)}\n\n{table(['Work', '100,000 rows, ms', 'MB', 'A million, ms', 'MB'], growth)}"
    )


SECTIONS = [Section("series", series)]

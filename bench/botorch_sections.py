"""The table of krig.botorch."""

from __future__ import annotations

from runner import Runner
from tables import Section, cell, get, table, times, verdict

ACQUISITIONS = {
    "`LogExpectedImprovement`": "acquisition:ei",
    "`qLogNoisyExpectedImprovement`, q = 1": "acquisition:noisy",
    "`qLogNoisyExpectedImprovement`, q = 4": "acquisition:noisy/q:4",
}


def iterations(runner: Runner) -> str:
    rows = []
    for title, sizes in ACQUISITIONS.items():
        ours, theirs = (
            runner.peer("botorch", f"iteration/n:500/{sizes}/model:{model}") for model in ("krig", "own")
        )
        lead = get(theirs) / get(ours)
        figures = (cell(result, key) for result in (ours, theirs) for key in ("ms", "fit_ms", "value"))
        rows.append([title, *figures, times(lead), verdict(lead, 5, 10)])
    columns = ["Of it, the fit", "Value found"]
    return table(
        ["Acquisition", "`KrigModel`, ms", *columns, "`SingleTaskGP`, ms", *columns, "Lead", "State"], rows
    )


SECTIONS = [Section("botorch", iterations, slow=True)]

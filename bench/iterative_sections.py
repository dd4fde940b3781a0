"""The tables of the matrix-free product and of conjugate gradients."""

from __future__ import annotations

from runner import Result, Runner
from tables import Section, cell, get, number, table, times, verdict


def count(result: Result, counter: str) -> str:
    return number(get(result, counter), 1)


def small(result: Result, counter: str) -> str:
    return f"{get(result, counter):.1e}".replace("e-0", "e−").replace("e-", "e−")


def product(runner: Runner) -> str:
    rows = []
    for columns in (1, 16):
        case = f"product/n:8192/columns:{columns}"
        wide, narrow = runner.krig(case), runner.krig(case, precision="float32")
        theirs = runner.peer("numpy", case)
        lead = get(theirs) / get(wide)
        rows.append(
            [
                str(columns),
                cell(wide),
                cell(narrow),
                cell(runner.peer("pykeops", case)),
                cell(theirs),
                times(lead),
                verdict(lead, 4, float("inf")),
            ]
        )
    return table(
        [
            "Columns",
            "float64, ms",
            "float32, ms",
            "KeOps, float64",
            "Chunked NumPy, float64",
            "Lead over NumPy",
            "Must be 4×",
        ],
        rows,
    )


def large(runner: Runner) -> str:
    rows = []
    for n in (12500, 25000, 50000):
        result = runner.krig(f"million/n:{n}/stop:error", precision="float32")
        figures = [
            count(result, "rank"),
            count(result, "iterations"),
            small(result, "residual"),
        ]
        memory = get(result, "peak_mb")
        rows.append(
            [
                f"{n:,}",
                number(get(result) / 1e3),
                *figures,
                number(memory),
                number(1e3 * memory / n),
            ]
        )
    return table(
        ["Rows", "Seconds", "Rank", "Iterations", "Residual", "MB", "kB for each row"],
        rows,
    )


def cg_accuracy(runner: Runner) -> str:
    rows = []
    for data, sizes in {
        "airfoil": "",
        "elevators": "/n:8000/fit:2000/m:64",
        "kin40k": "/n:8000/fit:2000/m:64",
    }.items():
        result = runner.krig(f"cg_accuracy/data:{data}{sizes}")
        likelihood = (
            f"{number(get(result, 'likelihood_error'), 2)} ± {number(get(result, 'standard_error'), 2)}"
        )
        rows.append(
            [
                data,
                *(count(result, counter) for counter in ("rows", "rank", "iterations")),
            ]
            + [small(result, counter) for counter in ("mean_error", "mean_bound", "variance_error")]
            + [likelihood]
        )
    header = [
        "Data",
        "Rows",
        "Rank",
        "Iterations",
        "Error of a mean",
        "Its bound",
        "Error of a variance",
    ]
    return table([*header, "Error of the log likelihood"], rows)


def cg_fit(runner: Runner) -> str:
    rows = []
    for data, sizes in {
        "airfoil": "",
        "elevators": "/n:8000",
        "kin40k": "/n:8000",
    }.items():
        for solver in ("cholesky", "cg"):
            result = runner.krig(f"solver_fit/data:{data}{sizes}/solver:{solver}")
            scores = [number(get(result, score), 4) for score in ("rmse", "nlpd")]
            exact = number(get(result, "likelihood"), 5)
            rows.append(
                [
                    f"{data}, {solver}",
                    count(result, "rows"),
                    cell(result, "evaluations"),
                    *scores,
                    exact,
                ]
            )
    return table(
        [
            "Fit",
            "Rows",
            "Evaluations on all rows",
            "Test RMSE",
            "Test NLPD",
            "Exact log likelihood",
        ],
        rows,
    )


SECTIONS = [
    Section("product", product),
    Section("large", large, slow=True),
    Section("cg_accuracy", cg_accuracy, needs_data=True, slow=True),
    Section("cg_fit", cg_fit, needs_data=True, slow=True),
]

"""The tables of the matrix-free product and of conjugate gradients."""

from __future__ import annotations

from runner import Result, Runner
from tables import AWAITS, Section, cell, get, number, table, times, verdict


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


# What is timed, its case and precision, and its must and aim in milliseconds on an H100 or H200.
GPU_TARGETS = [
    ("product, float32, 1 column", "product/n:131072/columns:1", "float32", 16, 8),
    ("product, float32, 16 columns", "product/n:131072/columns:16", "float32", 23, 10),
    ("product, float64, 16 columns", "product/n:131072/columns:16", "float64", 115, 45),
    ("million, float32 products", "million/n:1048576", "float32", 25000, 10000),
    (
        "elevators, from the files to the scores",
        "real_data/data:elevators",
        "float64",
        7000,
        2000,
    ),
    (
        "kin40k, from the files to the scores",
        "real_data/data:kin40k",
        "float64",
        40000,
        8000,
    ),
]
SCORE_TARGETS = {
    "real_data/data:elevators": (0.0920, -0.96),
    "real_data/data:kin40k": (0.0575, -1.50),
}


def large_gpu(runner: Runner) -> str:
    rows = []

    def add(what: str, now: float, must: float, aim: float | None) -> None:
        state = verdict(now, must, float("-inf") if aim is None else aim) if runner.has_gpu else AWAITS
        rows.append(
            [
                what,
                number(now),
                f"{must:,g}".replace("-", "−"),
                "–" if aim is None else f"{aim:,g}",
                state,
            ]
        )

    for what, case, precision, must, aim in GPU_TARGETS:
        can_run = runner.has_gpu and (bool(runner.data) or case not in SCORE_TARGETS)
        result = (
            runner.krig(case, device="cuda", threads=runner.cores, precision=precision) if can_run else {}
        )
        add(f"{what}, ms", get(result), must, aim)
        for score, limit in zip(("rmse", "nlpd"), SCORE_TARGETS.get(case, ()), strict=False):
            add(
                f"{what.split(',')[0]}, test {score.upper()}",
                get(result, score),
                limit,
                None,
            )
    return table(["Case", "krig", "Must", "Aim", "State"], rows)


SECTIONS = [
    Section("product", product),
    Section("large", large, slow=True),
    Section("cg_accuracy", cg_accuracy, needs_data=True, slow=True),
    Section("cg_fit", cg_fit, needs_data=True, slow=True),
    Section("large_gpu", large_gpu, needs_gpu=True),
]

"""The stages that time or profile, with one program on the GPU at a time. A slow result fails none of them."""

from __future__ import annotations

import csv
import json
import math
import shlex
from functools import partial
from typing import Any

from kit.cases import GpuCase, cases_of
from kit.contents import BENCH, data_file
from kit.session import NOT_APPLICABLE, NOT_RUN, Check, CheckEnded, Session, require

# The relative difference allowed from the CPU's float64 result.
TOLERANCES = {"float64": 1e-8, "float32": 1e-4}
MILLION_RESIDUAL = 1e-3
# A card that affords fewer rows for its fit scores a little worse. Beyond this, the fit is wrong.
WORST_RMSE_OVER_TARGET = 1.25
SECONDS_FOR_A_CASE = 0.25

PROFILED = [
    GpuCase("step/n:128"),
    GpuCase("fantasy/n:512"),
    GpuCase("product/n:32768/columns:16", precision="float32"),
]
METRICS = {
    "gpu__time_duration.sum": "nanoseconds",
    "smsp__inst_executed.sum": "warp_instructions",
    "launch__registers_per_thread": "registers",
    "sm__throughput.avg.pct_of_peak_sustained_elapsed": "compute_percent",
    "dram__throughput.avg.pct_of_peak_sustained_elapsed": "memory_percent",
    "sm__warps_active.avg.pct_of_peak_sustained_active": "occupancy_percent",
}


def bench_command(case: GpuCase, seconds: float) -> list[str]:
    flags = {
        "case": case.case,
        "device": "cuda",
        "precision": case.precision,
        "threads": 0 if case.is_whole_task else 1,
        "seconds": seconds,
        "data": "data",
        "benchmark_format": "json",
    }
    return [BENCH, *(f"--{name}={value}" for name, value in flags.items())]


def judge(case: GpuCase, counters: dict[str, Any], reference: dict[str, float]) -> str:
    """Raises if the result is wrong, and otherwise says how it was checked. A counter that is not finite is absent."""
    if case.workload == "million":
        residual = counters.get("residual", math.nan)
        require(residual <= MILLION_RESIDUAL, f"the residual is {residual:g}")
        return f"residual {residual:.1e}"
    if case.workload == "real_data":
        rmse, nlpd = (counters.get(score, math.nan) for score in ("rmse", "nlpd"))
        limit = WORST_RMSE_OVER_TARGET * case.scores[0] if case.scores else math.inf
        require(rmse <= limit and math.isfinite(nlpd), f"the RMSE is {rmse:g} and the NLPD {nlpd:g}")
        return f"RMSE {rmse:.4g}, NLPD {nlpd:.4g}"
    require("check" in counters, "its result is not finite")
    largest = 0.0
    for counter, wanted in reference.items():
        got = counters.get(counter, math.nan)
        require(
            abs(got - wanted) <= TOLERANCES[case.precision] * abs(wanted),
            f"its result is {got!r}, and the CPU's {wanted!r}",
        )
        largest = max(largest, abs(got - wanted) / (abs(wanted) or 1))
    return f"off the CPU by {largest:.1e}" if reference else "finite, but not compared with the CPU"


def time_case(session: Session, case: GpuCase, check: Check) -> None:
    if case.least_bytes > session.machine["gpu"]["memory"]:
        raise CheckEnded(NOT_APPLICABLE, f"it needs {case.least_bytes / 1e9:.0f} GB on the GPU")
    if case.text("data") and not data_file(session.kit / "data", case.text("data"), "train"):
        raise CheckEnded(NOT_APPLICABLE, f"the kit was not given {case.text('data')}")
    ran = session.run(bench_command(case, 0.001 if session.manifest.is_rehearsal else SECONDS_FOR_A_CASE))
    answer = json.loads(ran.out)["benchmarks"][0] if ran.out.rstrip().endswith("}") else {}
    require(not ran.problem, answer.get("error_message", ran.problem))
    counters = {name: value for name, value in answer.items() if isinstance(value, float)}
    check.values = {name: value for name, value in counters.items() if not name.endswith("_time")}
    how = judge(case, counters, session.manifest.references.get(case.case, {}))
    target = f" (an H100 must take {case.must:g})" if case.must else ""
    check.detail = f"{counters['ms']:.4g} ms{target}; {how}"


def time_cases(stage: str, session: Session) -> None:
    for case in cases_of(stage, session.manifest.is_rehearsal):
        session.check(case.name, partial(time_case, session, case))


benchmarks = partial(time_cases, "benchmarks")
large = partial(time_cases, "large")


def baselines(session: Session) -> None:
    def work(command: list[str], check: Check) -> None:
        ran = session.run(command)
        check.values["output"] = ran.out.splitlines()
        require(not ran.problem, ran.problem)

    for command in session.manifest.baselines:
        session.check(shlex.join(command), partial(work, command))
    if not session.manifest.baselines:
        session.add(Check("baselines", NOT_APPLICABLE, "the kit was given none"))


def launches_in(profile_text: str) -> list[dict[str, Any]]:
    """ncu's CSV has a row for each metric of each launch, among lines of its own that start with ==."""
    launches: dict[str, dict[str, Any]] = {}
    for row in csv.DictReader(line for line in profile_text.splitlines() if line.startswith('"')):
        launch = launches.setdefault(row["ID"], {"kernel": row["Kernel Name"]})
        value = row["Metric Value"].replace(",", "")
        if row["Metric Name"] in METRICS and value[:1].isdigit():  # Otherwise "n/a"
            launch[METRICS[row["Metric Name"]]] = float(value)
    return list(launches.values())


def profile(session: Session) -> None:
    def work(case: GpuCase, check: Check) -> None:
        flags = [
            "--clock-control",
            "none",
            "--launch-count",
            "80",
            "--metrics",
            ",".join(METRICS),
            "--csv",
            "--print-units",
            "base",
        ]
        ran = session.run([session.tool("ncu"), *flags, *bench_command(case, 0)])
        if "ERR_NVGPUCTRPERM" in ran.out + ran.err:
            raise CheckEnded(NOT_RUN, "this user may not read the GPU's performance counters")
        require(not ran.problem, ran.problem)
        launches = check.values["launches"] = launches_in(ran.out)
        require(launches, "ncu profiled no kernel")
        check.detail = (
            f"{len(launches)} launches, {sum(one.get('nanoseconds', 0) for one in launches) / 1e6:.3g} ms"
        )

    for case in PROFILED:
        session.check(case.name, partial(work, case))

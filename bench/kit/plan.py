"""Checks and times krig on this machine's GPU, and writes gpu-kit.log and gpu-kit.json."""

from __future__ import annotations

import argparse
import json
import signal
import tempfile
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from kit import command_stages, suite_stages, timed_stages
from kit.session import FAILED, NOT_RUN, OUT_OF_TIME, Check, Session, worst

RESULTS_FORMAT = 1
EXIT_STATUS = {"passed": 0, "failed": 1, "incomplete": 3}


@dataclass(frozen=True)
class Stage:
    seconds: float  # What is kept for it on an H100. It may also use what earlier stages left
    run: Callable[[Session], None]


# Results come before speed, and the tests that can leave a GPU unusable after both.
STAGES = {
    "device": Stage(15, command_stages.device),
    "commands": Stage(15, command_stages.commands),
    "tests": Stage(90, suite_stages.tests),
    "benchmarks": Stage(65, timed_stages.benchmarks),
    "large": Stage(85, timed_stages.large),
    "baselines": Stage(15, timed_stages.baselines),
    "soak": Stage(20, suite_stages.soak),
    "indices": Stage(25, suite_stages.indices),
    "sanitizers": Stage(100, suite_stages.sanitizers),
    "profile": Stage(40, timed_stages.profile),
}

# The first start of CUDA may read its libraries from a cold disk and compile PTX, and every stage depends on it.
MOST_START_SECONDS = 90


def time_limit(names: list[str], seconds_left: float, time_scale: float) -> float:
    """For the first of the stages still to run: all that the others do not need, or else its share."""
    if names[0] == "device":
        return time_scale * MOST_START_SECONDS
    own, *others = (time_scale * STAGES[name].seconds for name in names)
    return max(seconds_left - sum(others), seconds_left * own / (own + sum(others)))


def run_stage(session: Session, name: str, limit: float) -> dict[str, Any]:
    session.say(f"{name}, for at most {limit:.0f} s")
    start = time.monotonic()
    session.checks, session.deadline = [], start + limit
    if name == "device" or "gpu" in session.machine:
        try:
            STAGES[name].run(session)
        except Exception as error:
            session.add(Check(name, FAILED, f"{type(error).__name__}: {error}"))
    else:
        session.add(Check(name, NOT_RUN, "no GPU opened"))
    return {
        "status": worst(check.status for check in session.checks),
        "seconds": round(time.monotonic() - start, 1),
        "checks": [asdict(check) for check in session.checks],
    }


def run_plan(session: Session, names: list[str], time_scale: float, file: Path) -> str:
    """Returns the verdict. The file is whole after each stage, so a run that is cut short leaves its results."""
    manifest = session.manifest
    stages: dict[str, Any] = {name: {"status": NOT_RUN, "seconds": 0, "checks": []} for name in names}
    results = {
        "format": RESULTS_FORMAT,
        "started": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        "kit": {key: getattr(manifest, key) for key in ("commit", "compiler_flags", "is_rehearsal")},
        "machine": session.machine,
        "verdict": "incomplete",
        "stages": stages,
    }

    def save() -> None:
        draft = file.with_suffix(".draft")
        draft.write_text(json.dumps(results, indent=1) + "\n")
        draft.replace(file)

    save()
    end = time.monotonic() + time_scale * sum(stage.seconds for stage in STAGES.values())
    for place, name in enumerate(names):
        stages[name] = run_stage(session, name, time_limit(names[place:], end - time.monotonic(), time_scale))
        status = worst(stage["status"] for stage in stages.values())
        results["verdict"] = {FAILED: "failed", OUT_OF_TIME: "incomplete", NOT_RUN: "incomplete"}.get(
            status, "passed"
        )
        save()
    session.say("")
    for name, stage in stages.items():
        session.say(f"{name:<12}{stage['status']:<16}{stage['seconds']:>6.0f} s")
    if any(stage["status"] == OUT_OF_TIME for stage in stages.values()):
        session.say("A slower card needs a larger --time-scale.")
    return str(results["verdict"])


def main(kit: Path) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="STAGE", help=f"{', '.join(STAGES)} (default: all)")
    parser.add_argument("--out", type=Path, default=Path(), metavar="FOLDER", help="for the two files")
    parser.add_argument(
        "--time-scale",
        type=float,
        default=1,
        metavar="X",
        help="multiplies the time limits, for a slower card",
    )
    parser.add_argument("--table-rows", type=int, metavar="N", help="the most rows for the stage `commands`")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(STAGES):
        parser.error(f"there is no stage {min(unknown)}")
    if not arguments.time_scale > 0:
        parser.error("--time-scale must be positive")
    if arguments.table_rows is not None and arguments.table_rows < command_stages.LEAST_TABLE_ROWS:
        parser.error(f"--table-rows must be at least {command_stages.LEAST_TABLE_ROWS}")
    if {":", ";"} & set(str(kit)):
        parser.error(f"the loader cannot search {kit}; move the kit to a path without : or ;")
    names = [name for name in STAGES if name in ("device", *(arguments.names or STAGES))]
    try:
        arguments.out.mkdir(parents=True, exist_ok=True)
        log = (arguments.out / "gpu-kit.log").open("w", encoding="utf-8")
    except OSError as error:
        parser.error(f"cannot write to {arguments.out}: {error.strerror}")

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the running programs end too
    with log, tempfile.TemporaryDirectory() as scratch:
        session = Session(kit, log, Path(scratch), arguments.table_rows)
        try:
            verdict = run_plan(session, names, arguments.time_scale, arguments.out / "gpu-kit.json")
        except KeyboardInterrupt:
            session.say("Interrupted.")
            return 128 + signal.SIGINT
        gpu = session.machine.get("gpu", {}).get("name", "no GPU")
        kind = "rehearsal" if session.manifest.is_rehearsal else "run"
        session.say(
            f"The {kind} on {gpu}: {verdict}. See gpu-kit.log and gpu-kit.json in {arguments.out.resolve()}"
        )
    return EXIT_STATUS[verdict]

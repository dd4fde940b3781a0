"""The stages that use the krig command, as a user would."""

from __future__ import annotations

import gzip
import json
import random
from pathlib import Path
from typing import Any

from kit.contents import EXAMPLE_TABLE, KRIG, data_file
from kit.session import PASSED, Check, Session, require

LEAST_TABLE_ROWS = 20
REHEARSAL_TABLE_ROWS = 40
# Relative differences. With equal parameters the devices differ by rounding. Two fits may stop at different
# points of a flat optimum, within the optimiser's tolerance.
SAME_MODEL_TOLERANCE = 1e-7
OWN_FIT_TOLERANCE = 1e-3


def device(session: Session) -> None:
    def opens(check: Check) -> None:
        system = session.machine["system"] = session.run([KRIG, "info", "--json"]).json()
        require(system["gpus"], system["cuda_problem"])
        gpu = system["gpus"][0]
        session.machine["is_simulated"] = "gpusim" in gpu["name"]
        # Listing a GPU does not start CUDA on it.
        fit: list[str | Path] = [
            "fit",
            split_table(session, LEAST_TABLE_ROWS)[1]["train"],
            "-o",
            session.scratch / "first.krig",
        ]
        session.run([KRIG, *fit, "--no-optimize", "--device", "cuda", "--json"]).json()
        session.machine["gpu"] = gpu
        check.detail = f"{gpu['name']}, architecture {gpu['architecture']}, {gpu['memory'] / 1e9:.0f} GB"

    def driver(check: Check) -> None:
        fields = "name,driver_version,memory.used,utilization.gpu,clocks.max.sm,power.limit"
        ran = session.run([session.tool("nvidia-smi"), f"--query-gpu={fields}", "--format=csv"])
        require(not ran.problem, ran.problem)
        session.machine["nvidia_smi"] = ran.out
        check.detail = ran.out.strip().rpartition("\n")[2]

    def parity(check: Check) -> None:
        ran = session.run([KRIG, "info", "--check", "--json"])
        if ran.out:
            check.values = json.loads(ran.out)["check"]
        require(not ran.problem, ran.problem)
        check.detail = f"{len(check.values['results'])} comparisons, up to {check.values['rows']} rows"

    has_gpu = session.check("a GPU opens", opens).status == PASSED
    session.check("nvidia-smi", driver)
    if has_gpu:
        session.check("krig info --check", parity)


def split_table(session: Session, most_rows: int | None) -> tuple[str, dict[str, Path]]:
    """The table's name, and files with 70% of its rows to fit, 10% to add and 20% to score."""
    concrete = [
        file for part in ("train", "test") if (file := data_file(session.kit / "data", "concrete", part))
    ]
    rows: list[str] = []
    for file in concrete or [session.kit / EXAMPLE_TABLE]:
        text = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        header, *lines = text.decode().splitlines()
        rows += lines
    random.Random(0).shuffle(rows)
    rows = rows[:most_rows]
    first, second = len(rows) * 7 // 10, len(rows) * 8 // 10
    files = {}
    for part, some in {"train": rows[:first], "new": rows[first:second], "test": rows[second:]}.items():
        files[part] = session.scratch / f"{part}.csv"
        files[part].write_text("\n".join([header, *some, ""]))
    return "concrete" if concrete else Path(EXAMPLE_TABLE).stem, files


def compare(check: Check, reports: dict[str, Any], keys: list[str], tolerance: float) -> None:
    cpu, gpu = reports["cpu"], reports["cuda"]
    # A log density may be near 0, so it is judged against its number of terms.
    least_scales = {"log_marginal_likelihood": cpu["rows"], "nlpd": 1}
    differences = {
        key: abs(gpu[key] - cpu[key]) / max(abs(cpu[key]), least_scales.get(key, 0)) for key in keys
    }
    check.values = {"cpu": cpu, "cuda": gpu, "differences": differences, "allowed": tolerance}
    check.detail = f"{cpu['rows']} rows; " + ", ".join(
        f"{key} {gpu[key]:.7g}, off by {differences[key]:.1e}" for key in keys
    )
    require(gpu["rows"] == cpu["rows"], f"{gpu['rows']} rows on the GPU and {cpu['rows']} on the CPU")
    require(gpu.get("device", "cuda:0") == "cuda:0", f"it ran on {gpu.get('device')}")
    require(
        all(share <= tolerance for share in differences.values()), f"{check.detail}; {tolerance:g} is allowed"
    )


def commands(session: Session) -> None:
    most_rows = session.table_rows or (REHEARSAL_TABLE_ROWS if session.manifest.is_rehearsal else None)
    name, files = split_table(session, most_rows)

    def step(title: str, words: list[str | Path], keys: list[str], tolerance: float) -> None:
        """DEVICE in a model's name stands for the device that runs."""

        def on_both(check: Check) -> None:
            reports = {}
            for device in ("cpu", "cuda"):
                own = [
                    session.scratch / w.replace("DEVICE", device)
                    if isinstance(w, str) and w.endswith(".krig")
                    else w
                    for w in words
                ]
                reports[device] = session.run([KRIG, *own, "--device", device, "--json"]).json()
            compare(check, reports, keys, tolerance)

        session.check(f"{name}, {title}", on_both)

    likelihood, scores = ["log_marginal_likelihood"], ["rmse", "nlpd"]
    step("fit", ["fit", files["train"], "-o", "DEVICE.krig"], likelihood, OWN_FIT_TOLERANCE)
    step("score of each fit", ["score", "DEVICE.krig", files["test"]], scores, OWN_FIT_TOLERANCE)
    step(
        "update of the CPU's fit",
        ["update", "cpu.krig", files["new"], "-o", "DEVICE-more.krig"],
        likelihood,
        SAME_MODEL_TOLERANCE,
    )
    step("score of each update", ["score", "DEVICE-more.krig", files["test"]], scores, SAME_MODEL_TOLERANCE)

"""The CPU's result for each timed case. The large ones take minutes, so they are kept between kits."""

from __future__ import annotations

import hashlib
import json
import os
import subprocess
import time
from pathlib import Path

from kit.contents import BENCH, environment_of

CHECK_COUNTERS = ("check", "check_after")
# A result depends on the problem that these files pose, and not on how the library solves it.
PROBLEM_SOURCES = ("bench/harness.cpp", "bench/variational.cpp", "bench/vecchia.cpp", "bench/workloads.cpp")


def cache_file(source: Path) -> Path:
    key = hashlib.sha256(b"".join((source / name).read_bytes() for name in PROBLEM_SOURCES)).hexdigest()[:16]
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "krig"
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f"cpu-results-{key}.json"


def compute(kit: Path, case: str) -> dict[str, float]:
    flags = [f"--case={case}", "--device=cpu", "--threads=0", "--seconds=0", "--benchmark_format=json"]
    ran = subprocess.run(
        [kit / BENCH, *flags], env=environment_of(kit), capture_output=True, text=True, check=False
    )
    answer = json.loads(ran.stdout)["benchmarks"][0] if ran.stdout.rstrip().endswith("}") else {}
    if ran.returncode != 0 or "check" not in answer:
        cause = answer.get("error_message") or ran.stderr.strip() or f"status {ran.returncode}"
        raise RuntimeError(f"the CPU could not compute {case} ({cause}); --check-rows leaves large cases out")
    return {counter: answer[counter] for counter in CHECK_COUNTERS if counter in answer}


def cpu_results(kit: Path, source: Path, cases: list[str]) -> dict[str, dict[str, float]]:
    cache = cache_file(source)
    known = json.loads(cache.read_text()) if cache.exists() else {}
    for case in cases:
        if case in known:
            continue
        print(f"The CPU computes {case}: ", end="", flush=True)
        start = time.monotonic()
        known[case] = compute(kit, case)
        print(f"{time.monotonic() - start:.1f} s")
        draft = cache.with_suffix(f".{os.getpid()}")
        draft.write_text(json.dumps(known, indent=1))
        draft.replace(cache)
    return {case: known[case] for case in cases}

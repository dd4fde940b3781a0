"""The GPU tables of docs/benchmarks.md, from the gpu-kit.json that a kit wrote."""

from __future__ import annotations

import json
from pathlib import Path

from gpu_sections import GPU_TABLES, Figures
from kit.cases import GpuCase
from kit.contents import is_optimised
from kit.plan import RESULTS_FORMAT
from kit.session import FAILED, NOT_RUN, PASSED

TIMED_STAGES = ("benchmarks", "large")


class KitResults:
    def __init__(self, file: Path) -> None:
        """Raises ValueError if the file holds something else."""
        self._results = json.loads(file.read_text())
        if not isinstance(self._results, dict) or self._results.get("format") != RESULTS_FORMAT:
            raise ValueError("it is not a gpu-kit.json of this version of krig")
        self._kit, self._machine, self._stages = (self._results[key] for key in ("kit", "machine", "stages"))
        timed = (self._stages[name] for name in TIMED_STAGES if name in self._stages)
        self._checks = {check["name"]: check for stage in timed for check in stage["checks"]}

    def why_unpublishable(self) -> str:
        """Empty if these figures are those of a real GPU, at full size and in an optimised build."""
        if "gpu" not in self._machine:
            return "no GPU opened"
        if self._machine["is_simulated"]:
            return "its GPU was simulated"
        if self._kit["is_rehearsal"]:
            return "it is a rehearsal, at small sizes"
        if not is_optimised(self._kit["compiler_flags"]):
            return f"its programs were built with '{self._kit['compiler_flags']}', not as a Release build"
        if missing := [name for name in TIMED_STAGES if not self._stages.get(name, {}).get("checks")]:
            return f"it lacks the stage {missing[0]}"
        return ""

    def figures(self, case: GpuCase) -> Figures:
        """The time of a wrong result is no figure."""
        name = (case.for_rehearsal() if self._kit["is_rehearsal"] else case).name
        check = self._checks.get(name, {"status": NOT_RUN})
        if check["status"] == PASSED:
            return Figures(check["values"])
        return Figures(why_none="**failed**" if check["status"] == FAILED else check["status"])

    def section(self, name: str) -> str:
        gpu = self._machine.get("gpu", {}).get("name", "no GPU")
        origin = f"[The GPU kit](gpu-kit.md) of commit {self._kit['commit']} on {gpu}, {self._results['started'][:10]}"
        by_status: dict[str, list[str]] = {}
        for stage, outcome in self._stages.items():
            by_status.setdefault(outcome["status"], []).append(stage)
        stages = " ".join(
            f"{status.capitalize()}: {', '.join(names)}." for status, names in by_status.items()
        )
        return f"{GPU_TABLES[name](self.figures)}\n\n{origin}. {stages}"

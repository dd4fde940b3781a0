"""A kit whose programs are shell scripts, to stand for hardware and tools that behave in a given way."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any

SOURCE = Path(__file__).resolve().parents[2]
GPU = {"name": "Example GPU", "architecture": 89, "memory": 12 * 2**30, "problem": ""}


def printing(value: object) -> str:
    return f"echo '{json.dumps(value)}'"


class KitTest(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.kit = Path(scratch.name)
        shutil.copytree(SOURCE / "bench/kit", self.kit / "kit")
        shutil.copy(SOURCE / "bench/kit/run", self.kit)
        (self.kit / "examples").symlink_to(SOURCE / "examples")
        self.manifest: dict[str, Any] = {
            "commit": "abc1234",
            "compiler_flags": "-O3",
            "is_rehearsal": False,
            "tests": {},
        }
        self.give_gpus([GPU])
        self.program("tools/nvidia-smi", "echo Example GPU")

    def program(self, place: str, script: str) -> None:
        path = self.kit / place
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/bash\nPATH={os.defpath}\n{script}\n")
        path.chmod(0o755)

    def give_gpus(self, gpus: list[dict[str, Any]], otherwise: str = "echo {}") -> None:
        """`otherwise` is the script for every command but `info`."""
        info = {"gpus": gpus, "cuda_problem": "no CUDA GPU was found", "check": {"rows": 200, "results": []}}
        self.program("build/krig", f"if [[ $1 == info ]]; then {printing(info)}; else {otherwise}; fi")

    def give_tests(self, program: str, outcomes: dict[str, str], then: str = "") -> None:
        """Each outcome is what GoogleTest puts inside that test's element of its report."""
        self.manifest["tests"][f"build/{program}"] = list(outcomes)
        report = "".join(
            '<testcase classname="{}" name="{}" result="completed">{}</testcase>'.format(
                *name.split("."), inside
            )
            for name, inside in outcomes.items()
        )
        self.program(
            f"build/{program}", f"echo '<testsuites>{report}</testsuites>' > \"${{2#*xml:}}\"; {then}"
        )

    def run_kit(self, *arguments: str) -> int:
        (self.kit / "kit.json").write_text(json.dumps(self.manifest))
        ran = subprocess.run(
            [sys.executable, self.kit / "run", "--out", self.kit / "out", *arguments],
            env={"PATH": str(self.kit / "tools"), "CUDA_HOME": str(self.kit / "none")},
            capture_output=True,
            check=False,
        )
        self.assertEqual(ran.stderr, b"")
        self.results = json.loads((self.kit / "out/gpu-kit.json").read_text())
        return ran.returncode

    def checks(self, stage: str, key: str = "status") -> dict[str, Any]:
        return {check["name"]: check[key] for check in self.results["stages"][stage]["checks"]}

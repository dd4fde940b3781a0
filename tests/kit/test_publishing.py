"""bench/run --results, on a copy of the page."""

from __future__ import annotations

import shutil
import subprocess
import sys

from fake_kit import GPU, SOURCE, KitTest, printing


class Publishing(KitTest):
    def setUp(self) -> None:
        super().setUp()
        shutil.copytree(SOURCE / "bench", self.kit / "source/bench")
        self.page = self.kit / "source/docs/benchmarks.md"
        self.page.parent.mkdir()
        shutil.copy(SOURCE / "docs/benchmarks.md", self.page)
        counters = {"ms": 0.3, "check": 1.0, "peak_mb": 9500.0, "residual": 5e-4}
        self.program("build/bench/krig_bench", printing({"benchmarks": [counters]}))

    def publish(self, file: str = "out/gpu-kit.json") -> subprocess.CompletedProcess[str]:
        command = [sys.executable, self.kit / "source/bench/run", "--results", self.kit / file]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    def expect_refusal(self, reason: str, file: str = "out/gpu-kit.json") -> None:
        ran = self.publish(file)
        self.assertEqual(ran.returncode, 1)
        self.assertIn(reason, ran.stderr)
        self.assertEqual(self.page.read_text(), (SOURCE / "docs/benchmarks.md").read_text())

    def test_figures_from_hardware_are_written_but_not_those_of_a_wrong_result(self) -> None:
        self.manifest["references"] = {"step/n:8192": {"check": 2}}
        self.run_kit("benchmarks", "large")
        ran = self.publish()
        self.assertEqual(ran.returncode, 0)
        for line in [
            "| step, n = 128 | 0.300 | – | 0.25 | 0.06 | **missed** |",
            "| fantasy, n = 2,048, noise = 1e−6 | 0.300 | – | 0.55 | 0.15 | must met |",
            "| step, n = 8,192 | – | – | 20 | 13 | **failed** |",
            "| step, n = 65,536 | – | – | 7,000 | 5,700 | not applicable |",
            "| step, n = 32,768: peak GB | 9.50 | – | 12 | 6 | must met |",
            "| product, float64, 16 columns, ms | 0.300 | 115 | 45 | aim met |",
            "commit abc1234 on Example GPU",
            "Failed: benchmarks.",
        ]:
            self.assertIn(line, ran.stdout)
        page = self.page.read_text()
        for text in [
            "| step, n = 128 | 0.300 | – |\n",
            "commit abc1234 on Example GPU",
            "Failed: benchmarks.",
        ]:
            self.assertIn(text, page)
        for text in ["| step, n = 8,192 |", "must met"]:
            self.assertNotIn(text, page)

    def test_a_simulator_is_refused(self) -> None:
        self.give_gpus([{**GPU, "name": "gpusim simulated sm_90"}])
        self.run_kit("benchmarks", "large")
        self.expect_refusal("simulated")

    def test_a_rehearsal_is_refused(self) -> None:
        self.manifest["is_rehearsal"] = True
        self.run_kit("benchmarks", "large")
        self.expect_refusal("rehearsal")

    def test_a_development_build_is_refused(self) -> None:
        self.manifest["compiler_flags"] = "-O3 -O1"
        self.run_kit("benchmarks", "large")
        self.expect_refusal("not as a Release build")

    def test_a_part_of_a_run_or_another_file_is_refused(self) -> None:
        self.run_kit("large")
        self.expect_refusal("lacks the stage benchmarks")
        self.expect_refusal("not a gpu-kit.json", "kit.json")
        self.expect_refusal("cannot read", "absent.json")

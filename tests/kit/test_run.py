"""What a kit's `run` counts as passed, failed and not run."""

from __future__ import annotations

import time
from pathlib import Path

from fake_kit import GPU, KitTest, printing


def skipped(reason: str) -> str:
    return f'<skipped message="file.cpp:1&#x0A;{reason}"/>'


class Plan(KitTest):
    def test_no_gpu_fails_the_run_and_runs_nothing(self) -> None:
        self.give_gpus([])
        self.assertEqual(self.run_kit(), 1)
        self.assertEqual(self.checks("device", "detail")["a GPU opens"], "no CUDA GPU was found")
        statuses = [stage["status"] for stage in self.results["stages"].values()]
        self.assertEqual(statuses, ["failed"] + 9 * ["not run"])

    def test_a_gpu_that_is_listed_but_does_not_open_fails(self) -> None:
        self.give_gpus([GPU], otherwise="echo 'krig: it is busy' >&2; exit 1")
        self.assertEqual(self.run_kit("soak"), 1)
        self.assertIn("it is busy", self.checks("device", "detail")["a GPU opens"])

    def test_named_stages_run_in_order_and_go_on_after_a_failure(self) -> None:
        self.give_tests("crashes", {"A.Cuda": ""})
        self.program("build/crashes", "echo '[ RUN      ] A.Cuda'; kill -SEGV $$")
        self.program("build/tests/soak/krig_soak", "echo 0 faults")
        self.assertEqual(self.run_kit("soak", "tests"), 1)
        statuses = [(name, stage["status"]) for name, stage in self.results["stages"].items()]
        self.assertEqual(statuses, [("device", "passed"), ("tests", "failed"), ("soak", "passed")])
        self.assertRegex(self.checks("tests", "detail")["crashes"], "signal 11.*in A.Cuda")
        self.assertEqual(
            sorted(file.name for file in (self.kit / "out").iterdir()), ["gpu-kit.json", "gpu-kit.log"]
        )
        self.assertIn("[ RUN      ] A.Cuda", (self.kit / "out/gpu-kit.log").read_text())

    def test_a_hung_program_is_ended_with_its_children_and_leaves_time_for_the_rest(self) -> None:
        self.give_gpus(
            [GPU], "[[ $* == *--no-optimize* ]] && echo {} && exit; sleep 600 & echo $! > child; wait"
        )
        self.program("build/tests/soak/krig_soak", "echo 0 faults")
        self.run_kit("--time-scale", "0.1")
        self.assertEqual(list(self.checks("commands").values()), ["out of time"] + 3 * ["not run"])
        self.assertEqual(self.checks("soak"), {"krig_soak": "passed"})
        time.sleep(0.1)
        state = Path(f"/proc/{int((self.kit / 'child').read_text())}/stat")
        self.assertTrue(not state.exists() or ") Z " in state.read_text())


class Tests(KitTest):
    def test_only_a_skip_that_this_card_forces_is_no_failure(self) -> None:
        outcomes = {
            "passes": ("", "passed"),
            "fails": ('<failure message="1 is not 2"/>', "failed"),
            "simulator": (skipped("this needs gpusim"), "not applicable"),
            "too_large": (skipped("this needs 20 GB on the GPU"), "not applicable"),
            "would_fit": (skipped("this needs 4 GB on the GPU"), "failed"),
            "no_gpu": (skipped("no GPU: no CUDA GPU was found"), "failed"),
            "too_long": (skipped("too many for the simulator"), "failed"),
        }
        for program, (inside, _) in outcomes.items():
            self.give_tests(program, {"A.Cuda": inside})
        self.give_tests("bad_status", {"A.Cuda": ""}, then="exit 1")
        self.give_tests("left_out", {"A.Cuda": ""})
        self.manifest["tests"]["build/left_out"].append("B.Cuda")
        self.assertEqual(self.run_kit("tests"), 1)
        wanted = {program: status for program, (_, status) in outcomes.items()}
        self.assertEqual(self.checks("tests"), {**wanted, "bad_status": "failed", "left_out": "failed"})

    def test_missing_tools_are_not_run(self) -> None:
        self.give_tests("parity", {"CudaDense.Gemm": ""})
        self.assertEqual(self.run_kit("sanitizers", "profile"), 3)
        self.assertEqual(self.results["verdict"], "incomplete")
        self.assertEqual({*self.checks("sanitizers").values(), *self.checks("profile").values()}, {"not run"})

    def test_a_sanitizer_passes_only_with_a_clean_summary(self) -> None:
        self.give_tests("parity", {"CudaDense.Gemm": ""})
        self.program(
            "tools/compute-sanitizer",
            """tool=$2; shift 6; "$@"
            [[ $tool == racecheck ]] && echo '=== RACECHECK SUMMARY: 10 hazards displayed (10 errors)'
            [[ $tool == memcheck ]] && echo '========= ERROR SUMMARY: 0 errors'; exit 0""",
        )
        self.assertEqual(self.run_kit("sanitizers"), 1)
        wanted = {
            "racecheck, CudaDense": "failed",
            "memcheck, CudaDense": "passed",
            "synccheck, CudaDense": "failed",
        }
        self.assertEqual(self.checks("sanitizers"), wanted)

    def test_a_profile_is_read_by_launch(self) -> None:
        lines = [
            "==PROF== Connected to process 1",
            '"ID","Kernel Name","Metric Name","Metric Unit","Metric Value"',
            '"0","fill<float, 2>(int)","gpu__time_duration.sum","ns","12,345"',
            '"0","fill<float, 2>(int)","smsp__inst_executed.sum","inst","n/a"',
            '"1","solve()","launch__registers_per_thread","register/thread","32"',
        ]
        self.program("tools/ncu", "cat <<'END'\n" + "\n".join([*lines, "END"]))
        self.assertEqual(self.run_kit("profile"), 0)
        launches = [
            {"kernel": "fill<float, 2>(int)", "nanoseconds": 12345},
            {"kernel": "solve()", "registers": 32},
        ]
        self.assertEqual(self.checks("profile", "values")["step/n:128 float64"]["launches"], launches)
        self.program("tools/ncu", "echo '==ERROR== ERR_NVGPUCTRPERM'; exit 1")
        self.assertEqual(self.run_kit("profile"), 3)


class Results(KitTest):
    def test_a_timed_case_must_match_the_cpu(self) -> None:
        self.program("build/bench/krig_bench", printing({"benchmarks": [{"ms": 2.0, "check": 100.0}]}))
        self.manifest["references"] = {
            "step/n:128": {"check": 100 + 1e-9},
            "step/n:512": {"check": 100.001},
            "product/n:131072/columns:16": {"check": 100.001},
            "stream/n:2048/updates:100": {"check": 100, "check_after": 5},
        }
        self.assertEqual(self.run_kit("benchmarks", "large"), 1)
        checks = self.checks("benchmarks") | self.checks("large")
        wanted = {
            "step/n:128 float64": "passed",
            "step/n:512 float64": "failed",
            "product/n:131072/columns:16 float32": "passed",
            "product/n:131072/columns:16 float64": "failed",
            "stream/n:2048/updates:100 float64": "failed",
            "step/n:65536 float64": "not applicable",
            "million/n:1048576/warm:32768 float32": "failed",
            "real_data/data:kin40k/warm:4096 float64": "not applicable",
        }
        self.assertEqual({name: checks[name] for name in wanted}, wanted)
        self.assertIn("not compared", self.checks("benchmarks", "detail")["step/n:2048 float64"])

    def test_the_commands_must_match_the_cpu(self) -> None:
        report = {"rows": 10, "log_marginal_likelihood": -30.0, "rmse": 2.0, "nlpd": 0.0}
        on_gpu = printing({**report, "rmse": 2.0001})
        self.give_gpus([GPU], f"if [[ $* == *'--device cuda'* ]]; then {on_gpu}; else {printing(report)}; fi")
        self.assertEqual(self.run_kit("commands"), 1)
        self.assertEqual(list(self.checks("commands").values()), ["passed", "passed", "passed", "failed"])

"""Runs a case in krig or in a peer, with the same threads, and checks that their answers agree."""

from __future__ import annotations

import json
import math
import os
import platform
import re
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

BENCH = Path(__file__).resolve().parent
LIST_VERSIONS = "import importlib.metadata as m, json; print(json.dumps({d.name.lower(): d.version for d in m.distributions()}))"

# Holds the libraries to AVX2, for a case that ends in AVX2_CASE.
AVX2_CASE = "/bits:256"
AVX2_ENVIRONMENT = {
    "OPENBLAS_CORETYPE": "Haswell",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}

# A workload's counters, such as ms and peak_mb. It is empty if the case could not run.
Result = dict[str, float]


def output_of(command: list[str]) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@dataclass
class Runner:
    program: Path
    pythons: list[str]
    data: str
    seconds: float
    clock: str
    failures: list[str] = field(default_factory=list)
    peers_used: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        lines = output_of([str(self.program), "--describe"]).splitlines()
        self.machine = dict(line.split("=", 1) for line in lines)
        self.versions: dict[str, str] = {}
        self._python_of: dict[str, str] = {}
        for python in reversed(self.pythons):
            versions = json.loads(output_of([python, "-c", LIST_VERSIONS]))
            self.versions |= versions
            self._python_of |= dict.fromkeys(versions, python)
        # The floor is the best that BLAS can do, so it gets the kernels that it failed to choose.
        advice = re.search(r"OPENBLAS_CORETYPE=(\w+)", self.machine.get("warning", ""))
        self.blas_core = advice[1] if advice else ""
        self._results: dict[tuple[str, ...], Result] = {}
        self._peers: dict[tuple[str, ...], subprocess.Popen[str]] = {}

    @property
    def cores(self) -> int:
        return int(self.machine["cores"])

    @property
    def has_gpu(self) -> bool:
        return "gpu" in self.machine

    @property
    def is_simulated(self) -> bool:
        return "gpusim" in self.machine.get("gpu", "")

    @property
    def processor(self) -> str:
        text = Path("/proc/cpuinfo").read_text()
        name, family = (re.search(rf"^{key}\s*: (.*)", text, re.M) for key in ("model name", "cpu family"))
        return f"{name[1]} (family {family[1]})" if name and family else platform.machine()

    def krig(self, case: str, *, device: str = "cpu", threads: int = 1, precision: str = "float64") -> Result:
        """Each case has a process of its own, so that its peak memory is its own."""
        key = ("krig", case, device, str(threads), precision)
        if key not in self._results:
            flags = {"case": case, "precision": precision, "benchmark_format": "json"}
            command = [
                str(self.program),
                *self._flags(device, threads),
                *(f"--{k}={v}" for k, v in flags.items()),
            ]
            core = {"OPENBLAS_CORETYPE": self.blas_core} if self.blas_core else {}
            core |= AVX2_ENVIRONMENT if case.endswith(AVX2_CASE) else {}
            ran = subprocess.run(
                command, env={**os.environ, **core}, stdout=subprocess.PIPE, text=True, check=False
            )
            answer = json.loads(ran.stdout)["benchmarks"][0] if ran.stdout.rstrip().endswith("}") else {}
            if ran.returncode != 0:
                answer.setdefault("error_message", f"exit status {ran.returncode}")
            if "error_message" in answer:
                self.failures.append(f"{case} failed: {answer['error_message']}")
            self._record(key, answer, answer.get("error_message"))
        return self._results[key]

    def peer(self, package: str, case: str, *, device: str = "cpu", threads: int = 1) -> Result:
        """Empty if the package is not installed, or fails."""
        if package not in self.versions:
            return {}
        self.peers_used.add(package)
        key = (package, case, device, str(threads))
        if key not in self._results:
            process = self._peer_process(package, device, threads, case.endswith(AVX2_CASE))
            assert process.stdin is not None and process.stdout is not None
            print(case, file=process.stdin, flush=True)
            answer = json.loads(process.stdout.readline() or '{"error": "its process ended"}')
            self._record(key, answer, answer.get("error"))
            if package == "krig":  # Its pool would serve the next case, and hide that one's memory
                process.communicate()
            ours = self._results.get(("krig", *key[1:], "float64"), {}).get("check", math.nan)
            theirs = self._results[key].get("check", math.nan)
            if abs(ours - theirs) > 1e-6 * abs(ours):
                self.failures.append(f"{case}: krig's answer is {ours}, and {package}'s {theirs}")
        return self._results[key]

    def stop_peers(self) -> None:
        for process in self._peers.values():
            if process.poll() is None:
                process.communicate()
        self._peers.clear()

    def _flags(self, device: str, threads: int) -> list[str]:
        flags = {
            "device": device,
            "threads": threads,
            "data": self.data,
            "seconds": self.seconds,
            "clock": self.clock,
        }
        return [f"--{name}={value}" for name, value in flags.items()]

    def _peer_process(self, package: str, device: str, threads: int, is_avx2: bool) -> subprocess.Popen[str]:
        key = (package, device, str(threads), str(is_avx2))
        if key not in self._peers or self._peers[key].poll() is not None:
            environment = {f"{library}_NUM_THREADS": str(threads) for library in ("OMP", "OPENBLAS", "MKL")}
            environment |= {"JAX_PLATFORMS": device, "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
            environment["MALLOC_ARENA_MAX"] = "1"  # Other arenas give their memory back regardless
            environment |= AVX2_ENVIRONMENT if is_avx2 else {}
            self._peers[key] = subprocess.Popen(
                [
                    self._python_of[package],
                    "-B",
                    str(BENCH / "peers.py"),
                    package,
                    *self._flags(device, threads),
                ],
                env={**os.environ, **environment},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
        return self._peers[key]

    def _record(self, key: tuple[str, ...], answer: dict[str, object], error: str | None) -> None:
        numbers = {name: value for name, value in answer.items() if isinstance(value, int | float)}
        self._results[key] = {} if error else numbers
        print(f"{key[0]:>13} {key[1]}: {error or format(numbers['ms'], '.4g') + ' ms'}", file=sys.stderr)

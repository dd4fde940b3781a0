"""Workload names, the problems that they stand for, and how they are timed. It mirrors harness.cpp."""

from __future__ import annotations

import ctypes
import math
import statistics
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
NOISE = 0.05


def normal_matrix(rows: int, cols: int, seed: int, deviation: float) -> Array:
    z = (np.arange(rows * cols, dtype=np.uint64) + np.uint64((seed << 40) + 1)) * np.uint64(
        0x9E3779B97F4A7C15
    )
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    z ^= z >> np.uint64(31)
    radius = np.sqrt(-2 * np.log(((z >> np.uint64(32)) + 0.5) / 2**32))
    angle = 2 * np.pi * (z & np.uint64(0xFFFFFFFF)) / 2**32
    return np.asarray(deviation * radius * np.cos(angle), dtype=np.float64).reshape(rows, cols)


@dataclass
class Case:
    name: str
    device: str = "cpu"
    data: str = ""
    counters: dict[str, float] = field(default_factory=dict)

    @property
    def kind(self) -> str:
        return self.name.split("/")[0]

    def text(self, key: str, otherwise: str = "") -> str:
        parts = (part.partition(":") for part in self.name.split("/"))
        return next((value for name, _, value in parts if name == key), otherwise)

    def size(self, key: str, otherwise: int = 0) -> int:
        return int(self.text(key, str(otherwise)))

    @property
    def d(self) -> int:
        return self.size("d", 8)

    @property
    def lengthscale(self) -> float:
        return math.sqrt(self.d / 8) / self.size("shorter", 1)

    def sample(self, n: int, seed: int) -> tuple[Array, Array]:
        """Seed 0 is the training data, 1 the test points and 2 the new points."""
        x = normal_matrix(n, self.d, 2 * seed, 0.5)
        return x, np.sin(x.sum(axis=1)) + normal_matrix(n, 1, 2 * seed + 1, 0.2)[:, 0]


# A peer sets a case up and gives the work to time, which returns the number that krig's must equal, or NaN.
# One that has timed itself while setting up leaves the counter ms.
Work = Callable[[], Any]
Peer = Callable[[Case], Work]


def process_bytes(key: str) -> int:
    words = Path("/proc/self/status").read_text().split()
    return int(words[words.index(key) + 1]) * 1024


@contextmanager
def memory_kept() -> Iterator[None]:
    """malloc keeps what is freed, so that a warm call takes no page faults."""
    mallopt, trim_threshold, mmap_max = ctypes.CDLL(None).mallopt, -1, -4
    mallopt(trim_threshold, -1)
    mallopt(mmap_max, 0)
    try:
        yield
    finally:
        mallopt(trim_threshold, 128 * 1024)
        mallopt(mmap_max, 65536)


def measure(peer: Peer, case: Case, seconds: float, clock: Callable[[], float]) -> dict[str, float]:
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak
    before = process_bytes("VmRSS:")
    work = peer(case)

    def timed() -> float:
        start = clock()
        case.counters["check"] = float(work())
        return clock() - start

    first = timed()
    if case.device == "cpu":
        case.counters["peak_mb"] = (process_bytes("VmHWM:") - before) / 1e6
    if "ms" in case.counters:
        return case.counters
    times: list[float] = []
    with memory_kept():
        timed()
        while not times or (first <= 1.5 and (len(times) < 3 or sum(times) < seconds)):
            times.append(timed())
    return {**case.counters, "ms": statistics.median(times) * 1e3}

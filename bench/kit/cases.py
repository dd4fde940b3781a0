"""What is timed on a GPU, for the kit and for the tables of docs/benchmarks.md."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

# The most that each size may be in a rehearsal. Past 128 rows, the Cholesky is cuSOLVER's.
REHEARSAL_SIZES = {"n": 160, "m": 16, "updates": 4, "samples": 2, "warm": 40, "inducing": 12, "batch": 40}


@dataclass(frozen=True)
class GpuCase:
    case: str  # As krig_bench's --case
    must: float | None = None  # Milliseconds on an H100 or H200
    aim: float | None = None
    precision: str = "float64"
    peer: str = ""
    title: str = ""
    scores: tuple[float, float] | None = None  # The test RMSE and NLPD that an H100 or H200 must reach

    @property
    def name(self) -> str:
        return f"{self.case} {self.precision}"

    @property
    def workload(self) -> str:
        return self.case.split("/")[0]

    def text(self, key: str) -> str:
        return dict(part.split(":") for part in self.case.split("/")[1:]).get(key, "")

    @property
    def rows(self) -> int:
        return int(self.text("n") or 0)

    @property
    def is_dense(self) -> bool:
        return self.workload not in ("product", "vecchia_step", "svgp_step", "million", "real_data")

    @property
    def is_whole_task(self) -> bool:
        """It takes seconds, uses every core, and has no one number for the CPU to reproduce."""
        return self.workload in ("million", "real_data")

    @property
    def least_bytes(self) -> float:
        """A step holds the factor and a panel; a posterior, the factor and its inverse."""
        return 8 * self.rows**2 * (1.15 if self.workload == "step" else 2) if self.is_dense else 0

    def for_rehearsal(self) -> GpuCase:
        def capped(match: re.Match[str]) -> str:
            return f"/{match[1]}:{min(int(match[2]), REHEARSAL_SIZES[match[1]])}"

        case = re.sub(rf"/({'|'.join(REHEARSAL_SIZES)}):(\d+)", capped, self.case)
        if self.workload == "real_data":
            case = f"real_data/data:{self.text('data')}/n:60/m:16/warm:20"
        return replace(self, case=case, must=None, aim=None, scores=None)


# Low noise changes no arithmetic, so it changes no target.
DENSE = [
    GpuCase("step/n:128", 0.25, 0.06, peer="gpytorch"),
    GpuCase("step/n:512", 0.5, 0.2, peer="gpytorch"),
    GpuCase("step/n:2048", 1.7, 0.8, peer="gpytorch"),
    GpuCase("step/n:8192", 20, 13, peer="gpytorch"),
    GpuCase("step/n:16384", 125, 92, peer="gpytorch"),
    GpuCase("step/n:32768", 900, 720),
    GpuCase("step/n:65536", 7000, 5700),
    GpuCase("predict/n:2048/m:1", 0.25, 0.05, peer="gpytorch"),
    GpuCase("predict/n:2048/m:1/noise:1e-6", 0.25, 0.05),
    GpuCase("predict/n:8192/m:1024", 2.5, 1.6, peer="gpytorch"),
    GpuCase("predict/n:8192/m:1024/noise:1e-6", 2.5, 1.6),
    GpuCase("fantasy/n:2048", 0.55, 0.15, peer="gpytorch"),
    GpuCase("fantasy/n:2048/noise:1e-6", 0.55, 0.15),
    GpuCase("fantasy/n:8192", 1.6, 0.4, peer="gpytorch"),
    GpuCase("fantasy_batch/n:2048/samples:16", 2, 0.5, peer="torch"),
    GpuCase("fantasy_batch/n:8192/samples:16", 4, 1.2, peer="torch"),
    GpuCase("stream/n:2048/updates:100", 27, 8, peer="gpytorch"),
    GpuCase("stream/n:2048/updates:100/noise:1e-6", 27, 8),
]
PRODUCTS = [
    GpuCase("product/n:131072/columns:1", 16, 8, "float32", title="product, float32, 1 column"),
    GpuCase("product/n:131072/columns:16", 23, 10, "float32", title="product, float32, 16 columns"),
    GpuCase("product/n:131072/columns:16", 115, 45, "float64", title="product, float64, 16 columns"),
]
APPROXIMATIONS = [
    GpuCase("vecchia_step/n:262144", title="Vecchia step, 262,144 places, 30 neighbours"),
    GpuCase("svgp_step/n:36000/inducing:512/batch:1024", title="SVGP step, 512 inducing points, 1,024 rows"),
    GpuCase("svgp_step/n:36000/inducing:512/batch:1024/classes:10", title="The same with 10 classes"),
]
WHOLE_TASKS = [
    GpuCase("million/n:1048576/warm:32768", 25000, 10000, "float32", title="million, float32 products"),
    GpuCase("real_data/data:elevators/warm:4096", 7000, 2000, title="elevators", scores=(0.0920, -0.96)),
    GpuCase("real_data/data:kin40k/warm:4096", 40000, 8000, title="kin40k", scores=(0.0575, -1.50)),
    # Each variance is an iterative solve with 105,569 rows, so only some of the 42,740 test rows are scored.
    GpuCase("real_data/data:heaton/m:64/warm:4096", title="heaton with 64 test rows"),
]

MOST_QUICK_ROWS = 32768


def cases_of(stage: str, is_rehearsal: bool) -> list[GpuCase]:
    """The cases of the stage `benchmarks` or `large`, the shortest first."""
    if stage == "benchmarks":
        dense = [case for case in DENSE if case.rows <= MOST_QUICK_ROWS]
        cases = sorted(dense + PRODUCTS, key=lambda case: case.must or 0) + APPROXIMATIONS
    else:
        cases = [case for case in DENSE if case.rows > MOST_QUICK_ROWS] + WHOLE_TASKS
        cases.sort(key=lambda case: case.must or float("inf"))
    if is_rehearsal:
        return list({case.name: case for case in map(GpuCase.for_rehearsal, cases)}.values())
    return cases

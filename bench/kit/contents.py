"""What a kit holds, and where."""

from __future__ import annotations

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path

# The programs keep their places under build/, since the tests find the command by a relative path.
KRIG = "build/krig"
BENCH = "build/bench/krig_bench"
SOAK = "build/tests/soak/krig_soak"
EXAMPLE_TABLE = "examples/mauna-loa-co2.csv"


@dataclass
class Manifest:
    commit: str
    compiler_flags: str
    is_rehearsal: bool
    tests: dict[str, list[str]]  # The CUDA tests of each program
    references: dict[str, dict[str, float]] = field(default_factory=dict)  # The CPU's results, by case
    baselines: list[list[str]] = field(default_factory=list)  # Each is a program and its arguments

    @staticmethod
    def read(kit: Path) -> Manifest:
        return Manifest(**json.loads((kit / "kit.json").read_text()))

    def write(self, kit: Path) -> None:
        (kit / "kit.json").write_text(json.dumps(asdict(self), indent=1) + "\n")


def environment_of(kit: Path) -> dict[str, str]:
    """The loader looks here before it looks in the folder where the programs were built."""
    folders = [str(kit / "build"), str(kit / "lib"), os.environ.get("LD_LIBRARY_PATH", "")]
    return {**os.environ, "LD_LIBRARY_PATH": ":".join(filter(None, folders)), "KRIG_REQUIRE_GPU": "1"}


def data_file(folder: Path, name: str, part: str) -> Path | None:
    """`part` is train or test."""
    paths = (folder / f"{name}-{part}.csv{ending}" for ending in ("", ".gz"))
    return next((path for path in paths if path.is_file()), None)


def is_optimised(compiler_flags: str) -> bool:
    levels = [flag for flag in compiler_flags.split() if flag.startswith("-O")]
    return levels[-1:] in (["-O2"], ["-O3"])


def compiler_flags_of(build: Path) -> str:
    lines = (line.partition("=") for line in (build / "CMakeCache.txt").read_text().splitlines())
    cache = {key.split(":")[0]: value for key, _, value in lines}
    by_type = cache.get(f"CMAKE_CXX_FLAGS_{cache.get('CMAKE_BUILD_TYPE', '').upper()}", "")
    return f"{cache.get('CMAKE_CXX_FLAGS', '')} {by_type}".strip()

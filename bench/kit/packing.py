"""Copies programs, their libraries and data into a kit. Each step raises RuntimeError for what it cannot take."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from pathlib import Path

from kit.cases import WHOLE_TASKS
from kit.contents import BENCH, EXAMPLE_TABLE, KRIG, SOAK, data_file, environment_of

SOURCE = Path(__file__).resolve().parent.parent.parent
MOST_BYTES = 50_000_000
DATA_SETS = ["concrete", *(case.text("data") for case in WHOLE_TASKS if case.text("data"))]

# The C and C++ runtimes are the other machine's own. So are CUDA, OpenBLAS and OpenSSL, which are too large to travel.
HOST_LIBRARY = re.compile(
    r"lib(c|m|dl|rt|pthread|stdc\+\+|gcc_s|gomp|gfortran|quadmath|openblas|blas|lapack|crypto"
    r"|cuda|cudart|cublas|cublasLt|cusolver|cusparse|nvJitLink)\.so"
)


def output_of(*command: str | Path, environment: dict[str, str] | None = None, folder: Path = SOURCE) -> str:
    return subprocess.run(
        command, cwd=folder, env=environment, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def cuda_tests_of(program: Path) -> list[str]:
    names, suite = [], ""
    for line in output_of(program, "--gtest_list_tests", "--gtest_filter=*cuda*:*Cuda*").splitlines():
        if line.startswith("  "):
            names.append(suite + line.split()[0])
        elif line:
            suite = line.split()[0]
    return names


def libraries_of(binary: Path, environment: dict[str, str] | None = None) -> dict[str, str]:
    """The shared libraries that must travel with it, by name."""
    listing = subprocess.run(["ldd", binary], env=environment, capture_output=True, text=True, check=False)
    found = re.findall(r"^\s*(\S+) => (.*?)(?: \(0x.*)?$", listing.stdout, re.M)
    return {name: path for name, path in found if not HOST_LIBRARY.match(name)}


def copy(file: Path, to: Path) -> Path:
    to.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(file, to)
    to.chmod(0o755 if os.access(file, os.X_OK) else 0o644)
    return to


def copy_programs(build: Path, kit: Path, baselines: list[list[str]]) -> dict[str, list[str]]:
    """Returns the CUDA tests of each test program."""
    tests = {
        f"build/{program.relative_to(build)}": cuda_tests_of(program)
        for program in sorted(build.glob("tests/**/krig_*_tests"))
        if program.name != "krig_mpi_tests"  # It needs the MPI that it was built with
    }
    tests = {program: names for program, names in tests.items() if names}
    modules = [f"build/{path.name}" for path in build.glob("libkrig_*.so") if not path.is_symlink()]
    places = [KRIG, BENCH, SOAK, "build/libkrig_cuda.so", *modules, *tests]
    originals = {kit / place: build / place.removeprefix("build/") for place in places}
    if missing := [str(path) for path in originals.values() if not path.is_file()]:
        raise RuntimeError(
            f"{missing[0]} is missing; build with CUDA, -DKRIG_BUILD_TESTS=ON and -DKRIG_BUILD_BENCHMARKS=ON"
        )
    originals |= {kit / "baselines" / Path(words[0]).name: Path(words[0]) for words in baselines}
    for binary in list(originals.values()):
        for name, path in libraries_of(binary).items():
            if not Path(path).is_file():
                raise RuntimeError(f"{binary} needs {name}, which was not found")
            originals[kit / ("build" if name.startswith("libkrig") else "lib") / name] = Path(path)
    for place, original in originals.items():
        if copy(original, place).read_bytes().startswith(b"\x7fELF"):
            output_of("strip", "--strip-unneeded", place)
    for place in originals:
        for name, path in libraries_of(place, environment_of(kit)).items():
            if not Path(path).is_relative_to(kit):
                raise RuntimeError(f"{place.name} would load {name} from outside the kit: {path}")
    return tests


def copy_files(kit: Path, data: Path | None) -> None:
    for module in (SOURCE / "bench/kit").glob("*.py"):
        copy(module, kit / "kit" / module.name)
    copy(SOURCE / "bench/kit/run", kit / "run")
    copy(SOURCE / EXAMPLE_TABLE, kit / EXAMPLE_TABLE)
    shutil.copytree(SOURCE / "tests/data", kit / "tests/data")
    for name in DATA_SETS if data else []:
        assert data is not None
        files = [file for part in ("train", "test") if (file := data_file(data, name, part))]
        if len(files) < 2:
            print(f"{data} lacks {name}-train.csv or {name}-test.csv, so the kit goes without it.")
            continue
        for file in files:
            copy(file, kit / "data" / file.name)


def checked_size(kit: Path) -> int:
    sizes = {path: path.stat().st_size for path in kit.rglob("*") if path.is_file()}
    if sum(sizes.values()) >= MOST_BYTES:
        largest = max(sizes, key=lambda path: sizes[path])
        raise RuntimeError(
            f"the kit would take {sum(sizes.values()) / 1e6:.0f} MB, over its {MOST_BYTES / 1e6:.0f}, with "
            f"{sizes[largest] / 1e6:.0f} in {largest.name}; build for fewer architectures or give less data"
        )
    return sum(sizes.values())

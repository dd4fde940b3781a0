"""Builds a folder that checks and times krig on any machine with a GPU; see docs/gpu-kit.md."""

from __future__ import annotations

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NoReturn

from kit.cases import MOST_QUICK_ROWS, WHOLE_TASKS, cases_of
from kit.contents import (
    BENCH,
    EXAMPLE_TABLE,
    KRIG,
    SOAK,
    Manifest,
    compiler_flags_of,
    data_file,
    environment_of,
)
from kit.references import cpu_results

SOURCE = Path(__file__).resolve().parent.parent.parent
MOST_BYTES = 50_000_000
BYTES_FOR_A_COMPILER = 2_000_000_000
DATA_SETS = ["concrete", *(case.text("data") for case in WHOLE_TASKS if case.text("data"))]

# The C and C++ runtimes, CUDA and OpenBLAS are the other machine's own. The last two are too large to travel.
HOST_LIBRARY = re.compile(
    r"lib(c|m|dl|rt|pthread|stdc\+\+|gcc_s|gomp|gfortran|quadmath|openblas|blas|lapack"
    r"|cuda|cudart|cublas|cublasLt|cusolver|cusparse|nvJitLink)\.so"
)


def stop(message: str) -> NoReturn:
    sys.exit(f"scripts/gpu-kit: {message}")


def output_of(*command: str | Path, environment: dict[str, str] | None = None, folder: Path = SOURCE) -> str:
    return subprocess.run(
        command, cwd=folder, env=environment, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def compile_release(build: Path, cmake_arguments: list[str]) -> None:
    """Unlike scripts/build, it takes all the common architectures even where there is no GPU."""
    settings = [
        "-DCMAKE_BUILD_TYPE=Release",
        "-DCMAKE_UNITY_BUILD=ON",
        "-DKRIG_CUDA=ON",
        "-DKRIG_BUILD_TESTS=ON",
        "-DKRIG_BUILD_BENCHMARKS=ON",
        "-DKRIG_PRECOMPILE_HEADERS=ON",
        # Line tables hold the PTX as text, so they compress well.
        "-DCMAKE_CUDA_FLAGS=-lineinfo -Xfatbin=-compress-all",
    ]
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    most_jobs = max(1, min(len(os.sched_getaffinity(0)), memory // BYTES_FOR_A_COMPILER))
    commands: list[list[str | Path]] = [
        ["scripts/install-packages", "build", "libgtest-dev", "libgmock-dev", "libbenchmark-dev"],
        ["cmake", "-S", ".", "-B", build, "-G", "Ninja", *settings, *cmake_arguments],
        [
            "cmake",
            "--build",
            build,
            "--parallel",
            os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(most_jobs),
        ],
    ]
    for command in commands:
        subprocess.run(command, cwd=SOURCE, check=True)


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
        stop(
            f"{missing[0]} is missing; build with CUDA, -DKRIG_BUILD_TESTS=ON and -DKRIG_BUILD_BENCHMARKS=ON"
        )
    originals |= {kit / "baselines" / Path(words[0]).name: Path(words[0]) for words in baselines}
    for binary in list(originals.values()):
        for name, path in libraries_of(binary).items():
            if not Path(path).is_file():
                stop(f"{binary} needs {name}, which was not found")
            originals[kit / ("build" if name.startswith("libkrig") else "lib") / name] = Path(path)
    for place, original in originals.items():
        if copy(original, place).read_bytes().startswith(b"\x7fELF"):
            output_of("strip", "--strip-unneeded", place)
    for place in originals:
        for name, path in libraries_of(place, environment_of(kit)).items():
            if not Path(path).is_relative_to(kit):
                stop(f"{place.name} would load {name} from outside the kit: {path}")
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
        stop(
            f"the kit would take {sum(sizes.values()) / 1e6:.0f} MB, over its {MOST_BYTES / 1e6:.0f}, with "
            f"{sizes[largest] / 1e6:.0f} in {largest.name}; build for fewer architectures or give less data"
        )
    return sum(sizes.values())


def commit_of_source() -> str:
    try:
        return output_of("git", "describe", "--always", "--dirty", "--exclude=*").strip()
    except (OSError, subprocess.CalledProcessError):
        return "unknown"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/gpu-kit", description=__doc__, epilog="Arguments that start with -D go to CMake."
    )
    parser.add_argument("folder", type=Path, help="the kit to make; an earlier kit there is replaced")
    parser.add_argument(
        "--data",
        type=Path,
        metavar="FOLDER",
        help=f"has NAME-train.csv and NAME-test.csv for any of {', '.join(DATA_SETS)}",
    )
    parser.add_argument(
        "--baseline",
        action="append",
        default=[],
        type=shlex.split,
        metavar="'PROGRAM [ARGUMENT...]'",
        help="a program of your own to run on the same card; repeat it for several",
    )
    parser.add_argument(
        "--programs", type=Path, metavar="FOLDER", help="take this build's programs instead of compiling"
    )
    parser.add_argument(
        "--check-rows",
        type=int,
        default=MOST_QUICK_ROWS,
        metavar="N",
        help="the largest dense case for the CPU to compute (default: %(default)s)",
    )
    parser.add_argument("--rehearsal", action="store_true", help="small sizes and few tests, for a simulator")
    arguments, arguments_for_cmake = parser.parse_known_args()
    arguments.cmake = arguments_for_cmake
    if unknown := [word for word in arguments.cmake if arguments.programs or not word.startswith("-D")]:
        parser.error(f"cannot use {unknown[0]}")
    folder = arguments.folder
    if (
        folder.exists()
        and not (folder / "kit.json").is_file()
        and (folder.is_file() or any(folder.iterdir()))
    ):
        parser.error(f"{folder} exists and is not a kit")
    if arguments.data and not arguments.data.is_dir():
        parser.error(f"{arguments.data} is not a folder")
    if arguments.programs and not (arguments.programs / "CMakeCache.txt").is_file():
        parser.error(f"{arguments.programs} is not a build folder")
    programs: dict[str, str] = {}
    for words in arguments.baseline:
        if not words or not os.path.isfile(words[0]) or not os.access(words[0], os.X_OK):
            parser.error(f"the baseline '{shlex.join(words)}' does not start with the path of a program")
        if programs.setdefault(Path(words[0]).name, words[0]) != words[0]:
            parser.error(f"two baselines are named {Path(words[0]).name}")
    return arguments


def make_kit(arguments: argparse.Namespace) -> None:
    build = (arguments.programs or SOURCE / "build-kit").resolve()
    if not arguments.programs:
        compile_release(build, arguments.cmake)
    folder = arguments.folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    # An earlier kit stays until the new one is whole.
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        kit = Path(scratch) / "kit"
        manifest = Manifest(
            commit=commit_of_source(),
            compiler_flags=compiler_flags_of(build),
            is_rehearsal=arguments.rehearsal,
            tests=copy_programs(build, kit, arguments.baseline),
            baselines=[[f"baselines/{Path(words[0]).name}", *words[1:]] for words in arguments.baseline],
        )
        copy_files(kit, arguments.data)
        size = checked_size(kit)
        cases = [case for stage in ("benchmarks", "large") for case in cases_of(stage, arguments.rehearsal)]
        wanted = [
            c for c in cases if not c.is_whole_task and not (c.is_dense and c.rows > arguments.check_rows)
        ]
        manifest.references = cpu_results(kit, SOURCE, [case.case for case in wanted])
        manifest.write(kit)
        if folder.exists():
            shutil.rmtree(folder)
        kit.rename(folder)
    print(f"{folder} takes {size / 1e6:.1f} MB. Copy it to a machine with a GPU, and start its `run` there.")


def main() -> None:
    try:
        make_kit(parse_arguments())
    except (OSError, RuntimeError, subprocess.CalledProcessError) as error:
        stop(str(error))

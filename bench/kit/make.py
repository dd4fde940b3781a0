"""Builds a folder that checks and times krig on any machine with a GPU; see docs/gpu-kit.md."""

from __future__ import annotations

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from kit.cases import MOST_QUICK_ROWS, cases_of
from kit.contents import (
    Manifest,
    compiler_flags_of,
)
from kit.packing import DATA_SETS, SOURCE, checked_size, copy_files, copy_programs, output_of
from kit.references import cpu_results

BYTES_FOR_A_COMPILER = 2_000_000_000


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
        # Several programs hold their own copy of the library, and use a small part of it.
        "-DCMAKE_EXE_LINKER_FLAGS=-Wl,--gc-sections",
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
        sys.exit(f"scripts/gpu-kit: {error}")

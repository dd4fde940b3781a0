"""The stages that run krig's own tests."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

from kit.contents import SOAK
from kit.session import FAILED, NOT_APPLICABLE, Check, CheckEnded, Ran, Session, require

# A fault in one of these would fail every later test of its process.
HUGE_INDEX_TESTS = ("*.BatchesOutnumberAGridsSide", "*.OffsetsOutgrow32Bits", "*.MoreThanTwoBillionEntries*")
# These run every kernel, and make no CUDA call fail on purpose, which a sanitizer would report.
PARITY_TESTS = (
    "CudaDense.*",
    "CudaPasses.*",
    "CudaChores.*",
    "CudaSymmetric.*",
    "CudaSets.*",
    "CudaResults.*",
)
# A test that needs N GB skips unless about one more is free, beside what CUDA itself holds.
SPARE_BYTES = 2 * 2**30


def chosen_tests(session: Session, is_wanted: Callable[[str], bool]) -> dict[str, list[str]]:
    chosen = {program: list(filter(is_wanted, names)) for program, names in session.manifest.tests.items()}
    return {program: names for program, names in chosen.items() if names}


def matches(patterns: Sequence[str], name: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def is_excused(session: Session, reason: str) -> bool:
    """Whether a test that skipped for this reason cannot run on this GPU. Any other skip is a failure."""
    if memory := re.search(r"needs (\d+) GB on the GPU", reason):
        return bool(int(memory[1]) * 2**30 + SPARE_BYTES > session.machine["gpu"]["memory"])
    return ("too many for the simulator" if session.machine["is_simulated"] else "needs gpusim") in reason


def run_tests(
    session: Session, program: str, names: list[str], check: Check, tool: Sequence[str] = ()
) -> Ran:
    report = Path(tempfile.mkdtemp(dir=session.scratch)) / "tests.xml"
    flags = [f"--gtest_filter={':'.join(names)}", f"--gtest_output=xml:{report}", "--gtest_color=no"]
    ran = session.run([*tool, program, *flags])
    started = re.findall(r"^\[ RUN +\] (\S+)", ran.out, re.M)
    require(report.exists(), (ran.problem or "no report") + (f", in {started[-1]}" if started else ""))
    passed, excused, failed = [], {}, dict.fromkeys(names, "it did not run")
    for test in ElementTree.parse(report).iter("testcase"):
        name = f"{test.get('classname')}.{test.get('name')}"
        failure, skip = test.find("failure"), test.find("skipped")
        if failure is not None:
            failed[name] = failure.get("message", "")
        elif skip is not None:
            reason = skip.get("message", "").strip().rpartition("\n")[2]
            failed[name] = f"it skipped: {reason}"
            if is_excused(session, reason):
                excused[name] = reason
                del failed[name]
        elif test.get("result") == "completed":
            passed.append(name)
            del failed[name]
    check.values = {"passed": len(passed), "not_applicable": excused, "failed": failed}
    check.detail = f"{len(passed)} passed" + f", {len(excused)} not applicable" * bool(excused)
    if failed:
        name, cause = next(iter(failed.items()))
        raise CheckEnded(
            FAILED, f"{check.detail}, {len(failed)} failed; {name}: {' '.join(cause.split())[:200]}"
        )
    require(not ran.problem, ran.problem)
    if not passed:
        raise CheckEnded(NOT_APPLICABLE, next(iter(excused.values())))
    return ran


def test_check(session: Session, program: str, names: list[str]) -> Callable[[Check], None]:
    def work(check: Check) -> None:
        run_tests(session, program, names, check)

    return work


def sample_of(names: list[str]) -> list[str]:
    """For a rehearsal: a program's first test, and one that reads the tests' data files."""
    return sorted({names[0], *[name for name in names if name.startswith("Reference.")][:1]})


def tests(session: Session) -> None:
    chosen = chosen_tests(session, lambda name: not matches(HUGE_INDEX_TESTS, name))
    checks = {}
    for program, names in sorted(chosen.items(), key=lambda entry: -len(entry[1])):
        checks[Path(program).name] = test_check(
            session, program, sample_of(names) if session.manifest.is_rehearsal else names
        )
    session.side_by_side(checks, most=4)


def indices(session: Session) -> None:
    for pattern in HUGE_INDEX_TESTS[1:] if session.manifest.is_rehearsal else HUGE_INDEX_TESTS:
        chosen = chosen_tests(session, partial(matches, [pattern]))
        if not chosen:
            session.add(Check(pattern, FAILED, "the kit has no such test"))
        for program, names in chosen.items():
            for name in names:
                session.check(name, test_check(session, program, [name]))


def soak(session: Session) -> None:
    def work(check: Check) -> None:
        rounds = 20 if session.manifest.is_rehearsal else 100_000
        # A slower card makes fewer rounds.
        seconds = max(0.75 * session.seconds_left, 0.01)
        ran = session.run([SOAK, "--device", "cuda", "--rounds", str(rounds), "--seconds", f"{seconds:.2f}"])
        require(not ran.problem, ran.problem)
        check.detail = ran.out.strip()

    session.check("krig_soak", work)


def sanitizers(session: Session) -> None:
    def work(tool: str, program: str, names: list[str], check: Check) -> None:
        flags = ["--tool", tool, "--error-exitcode", "1", "--kernel-name", "kns=krig"]  # Not cuBLAS's kernels
        ran = run_tests(session, program, names, check, [session.tool("compute-sanitizer"), *flags])
        summary = re.search(r"^=+ ((?:ERROR|RACECHECK) SUMMARY: .*)", ran.out + ran.err, re.M)
        if summary is None:
            raise CheckEnded(FAILED, "compute-sanitizer printed no summary")
        require(re.search(r"\b0 errors", summary[1]), summary[1])
        check.detail += f"; {summary[1]}"

    checks: dict[str, Callable[[Check], None]] = {}
    for tool in ("racecheck", "memcheck", "synccheck"):  # The slowest first
        for pattern in PARITY_TESTS:
            for program, names in chosen_tests(session, partial(matches, [pattern])).items():
                checks[f"{tool}, {pattern.removesuffix('.*')}"] = partial(work, tool, program, names)
    session.side_by_side(checks, most=6)

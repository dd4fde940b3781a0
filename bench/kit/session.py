"""Runs a kit's programs under a deadline, and keeps the log and the checks."""

from __future__ import annotations

import contextlib
import json
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TextIO

from kit.contents import Manifest, environment_of

PASSED = "passed"
FAILED = "failed"
OUT_OF_TIME = "out of time"  # The card is slow, or the program hung
NOT_RUN = "not run"  # It should have run, but a tool or the time was lacking
NOT_APPLICABLE = "not applicable"  # It cannot run on this card, or the kit was not given what it needs

MOST_LOGGED = 200_000  # Characters of one program's output


def worst(statuses: Iterable[str]) -> str:
    return min(statuses, key=[FAILED, OUT_OF_TIME, NOT_RUN, PASSED, NOT_APPLICABLE].index, default=NOT_RUN)


class CheckEnded(Exception):
    """Ends a check with a status other than PASSED."""

    def __init__(self, status: str, detail: str) -> None:
        super().__init__(detail)
        self.status = status


def require(condition: object, detail: str) -> None:
    if not condition:
        raise CheckEnded(FAILED, detail)


@dataclass
class Check:
    name: str
    status: str = PASSED
    detail: str = ""
    seconds: float = 0
    values: dict[str, Any] = field(default_factory=dict)


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def problem(self) -> str:
        ending = f"ended by signal {-self.status}" if self.status < 0 else f"exit status {self.status}"
        last_line = (self.err.strip() or self.out.strip()).rpartition("\n")[2]
        return f"{ending}: {last_line}".removesuffix(": ") if self.status != 0 else ""

    def json(self) -> Any:
        require(not self.problem, self.problem)
        return json.loads(self.out)


class Session:
    def __init__(self, kit: Path, log: TextIO, scratch: Path, table_rows: int | None = None) -> None:
        self.kit = kit
        self.manifest = Manifest.read(kit)
        self.scratch = scratch
        self.table_rows = table_rows
        self.machine: dict[str, Any] = {}  # The stage `device` fills it in
        self.checks: list[Check] = []  # Of the current stage
        self.deadline = 0.0
        self._log = log
        self._lock = threading.Lock()

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def say(self, text: str, *, only_in_log: bool = False) -> None:
        with self._lock:
            print(text, file=self._log, flush=True)
            if not only_in_log:
                print(text, flush=True)

    def add(self, check: Check) -> None:
        self.checks.append(check)
        self.say(f"  {check.status:<14}  {check.name}" + (f": {check.detail}" if check.detail else ""))

    def check(self, name: str, work: Callable[[Check], None]) -> Check:
        """`work` passes by returning. Whatever it raises ends only this check."""
        check, start = Check(name), time.monotonic()
        try:
            work(check)
        except CheckEnded as ending:
            check.status, check.detail = ending.status, str(ending)
        except Exception as error:  # Such as output that cannot be read
            check.status, check.detail = FAILED, f"{type(error).__name__}: {error}"
        check.seconds = round(time.monotonic() - start, 2)
        self.add(check)
        return check

    def side_by_side(self, checks: dict[str, Callable[[Check], None]], most: int) -> None:
        with ThreadPoolExecutor(min(most, len(os.sched_getaffinity(0)))) as pool:
            try:
                list(pool.map(self.check, checks.keys(), checks.values()))
            except KeyboardInterrupt:
                self.deadline = 0
                raise

    def tool(self, name: str) -> str:
        """The path of one of NVIDIA's programs."""
        folders = [os.environ.get("PATH", ""), os.environ.get("CUDA_HOME", "/usr/local/cuda") + "/bin"]
        path = shutil.which(name, path=":".join(folders))
        if path is None:
            raise CheckEnded(NOT_RUN, f"{name} was not found")
        if self.machine.get("is_simulated"):
            raise CheckEnded(NOT_RUN, f"{name} cannot see a simulated GPU")
        return path

    def run(self, command: Sequence[str | Path]) -> Ran:
        """From the top of the kit. The deadline ends it and all that it started."""
        if self.seconds_left <= 0:
            raise CheckEnded(NOT_RUN, "the stage's time was spent")
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            process = subprocess.Popen(
                command,
                cwd=self.kit,
                env=environment_of(self.kit),
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
            try:
                while process.poll() is None and self.seconds_left > 0:
                    time.sleep(0.02)
            finally:
                if (status := process.poll()) is None:
                    os.killpg(process.pid, signal.SIGKILL)
                    with contextlib.suppress(subprocess.TimeoutExpired):  # A hung driver can hold it
                        process.wait(2)
            out.seek(0)
            err.seek(0)
            ran = Ran(
                -signal.SIGKILL if status is None else status,
                out.read().decode(errors="replace"),
                err.read().decode(errors="replace"),
            )
        text = ran.out + ran.err
        if len(text) > MOST_LOGGED:
            text = f"{text[: MOST_LOGGED // 2]}\n[...]\n{text[-MOST_LOGGED // 2 :]}"
        self.say(f"$ {shlex.join(map(str, command))}\n{text}{ran.problem}", only_in_log=True)
        if status is None:
            raise CheckEnded(OUT_OF_TIME, ran.out.strip().rpartition("\n")[2])
        return ran

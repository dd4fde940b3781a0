"""Times one library's workloads: it reads a case's name a line, and answers each with a line of JSON.

Each *_peers.py beside it has PEERS, a dictionary by the name of the package and then by the workload.
"""

from __future__ import annotations

import argparse
import ctypes
import gc
import importlib
import json
import os
import sys
import time
import warnings
from pathlib import Path
from typing import Any

from cases import Case, Peer, measure


def workloads_of(package: str) -> dict[str, Peer]:
    workloads: dict[str, Peer] = {}
    for path in sorted(Path(__file__).parent.glob("*_peers.py")):
        workloads.update(importlib.import_module(path.stem).PEERS.get(package, {}))
    return workloads


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("package")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--data", default="")
    parser.add_argument("--seconds", type=float, default=1)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--clock", choices=("wall", "cpu"), default="wall")
    arguments = parser.parse_args()
    is_serial = arguments.threads == 1 and arguments.device == "cpu"
    clock = time.process_time if arguments.clock == "cpu" and is_serial else time.perf_counter
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-arguments.threads :])  # JAX has no other setting
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Whatever a library prints goes to standard error
    warnings.simplefilter("ignore")
    workloads = workloads_of(arguments.package)
    warmed = set()
    for line in sys.stdin:
        case = Case(line.strip(), arguments.device, arguments.data)
        result: dict[str, Any]
        try:
            if case.kind not in warmed and case.size("n") > 0:  # Imports count as neither time nor memory
                warmed.add(case.kind)
                workloads[case.kind](Case(f"{case.kind}/n:16/updates:1/{case.name}", case.device))()
            gc.collect()
            ctypes.CDLL(None).malloc_trim(0)
            result = measure(workloads[case.kind], case, arguments.seconds, clock)
        except Exception as error:  # A peer that is broken or out of memory leaves a gap in the table
            result = {"error": str(error).partition("\n")[0] or type(error).__name__}
        print(json.dumps(result), file=answers, flush=True)


if __name__ == "__main__":
    main()

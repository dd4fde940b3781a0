"""Starts the `krig` command of a wheel. It is apart from the package, so that it need not import NumPy."""

import os
import signal
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(os.path.dirname(__file__)), "krig", "krig")
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the command would inherit that
    os.execv(program, ["krig", *sys.argv[1:]])

"""krig in one process with other libraries that have a BLAS and threads of their own."""

import subprocess
import sys

import pytest

pytest.importorskip("torch", reason="PyTorch is not installed")

PROGRAM = """
import {}
import threadpoolctl

def threads():
    of_torch = torch.get_num_threads()  # First, since it sets OpenMP's
    pools = threadpoolctl.threadpool_info()
    return of_torch, sorted((pool["filepath"], pool["num_threads"]) for pool in pools)

torch.set_num_threads(3)
threadpoolctl.threadpool_limits(2, "blas")
before = threads()
a = numpy.random.default_rng(0).normal(size=(300, 300))
a = a @ a.T / 300 + numpy.eye(300)
root = krig.symmetric_sqrt(a)
assert numpy.allclose(root @ root, a)
assert torch.allclose(torch.tensor(root) @ torch.tensor(root), torch.tensor(a))
assert threads() == before, (before, threads())
"""


@pytest.mark.parametrize("order", ["krig, numpy, torch", "torch, numpy, krig"])
def test_results_are_right_and_threads_stay(order):
    subprocess.run([sys.executable, "-c", PROGRAM.format(order)], check=True)

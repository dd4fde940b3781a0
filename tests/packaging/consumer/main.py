"""Uses the installed package. The argument is "cuda" if it should have that back end."""

import sys
from pathlib import Path

import numpy as np

import krig

table = np.genfromtxt("mauna-loa-co2.csv", delimiter=",", names=True)
posterior = krig.GP().fit(table[["year"]], table["co2"]).posterior
krig.save(posterior, "co2.krig")
error = krig.score_leave_one_out(posterior).rmse
architectures = krig.system_info().cuda_architectures
print(
    f"krig {krig.__version__} predicts CO2 to {error:.2f} ppm; CUDA architectures: {architectures or 'none'}"
)

assert error < 1
assert architectures or sys.argv[1] != "cuda"
loaded = {line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines() if "libkrig" in line}
assert {Path(library).parent for library in loaded} == {Path(krig.__file__).resolve().parent}

"""Model files that the released command wrote. tables/fits.json has the flags that made each."""

import csv
import json
import subprocess
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent / "tables"
FITS = json.loads((FOLDER / "fits.json").read_text())


def krig(*words: str) -> str:
    done = subprocess.run(["krig", *words], cwd=FOLDER, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("name", FITS)
def test_model_is_whole_and_predicts_as_it_did(name: str) -> None:
    fit = FITS[name]
    summary = json.loads(krig("info", f"{name}.krig", "--json"))
    assert {key: summary[key] for key in fit["summary"]} == fit["summary"]

    got = csv.DictReader(krig("predict", f"{name}.krig", fit["test"]).splitlines())
    for row, released in zip(got, csv.DictReader(fit["predictions"]), strict=True):
        for place, (column, cell) in enumerate(released.items()):
            if place < len(summary["inputs"]):
                assert row[column] == cell
            else:
                assert float(row[column]) == pytest.approx(
                    float(cell), rel=fit["tolerance"], abs=fit["tolerance"]
                )

"""The command's flags, JSON keys, CSV headers and exit statuses. `krig` must be on PATH."""

import json
import math
import shlex
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest

Krig = Callable[..., str]

COMPUTING = (
    "--device cpu --precision float64 --solver cg --threads 1 --seed 1 --cg-tolerance 1e-4 "
    "--cg-variance-tolerance 0.001 --cg-iterations 500 --cg-rank 2 --cg-probes 4 --cg-allow-unconverged"
)
READING = "--drop-missing --header --decimal-mark point --date-order dmy"
GIVEN = "--no-optimize --kernel 'rbf(lengthscale=2)'"
SUMMARY = """rows inputs targets kernel likelihood noise mean log_marginal_likelihood jitter method solver
    device device_reason precision fit_rows evaluations converged warnings"""
SCORE = "rows rmse nlpd coverage95 calibration warnings"


@pytest.fixture
def krig(tmp_path: Path) -> Krig:
    def run(line: str, status: int = 0, given: str = "") -> str:
        words = ["krig", *shlex.split(line)]
        done = subprocess.run(words, cwd=tmp_path, input=given, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stdout

    rows = [f"{i},{'ab'[i % 2]},0.01,{i // 6},{math.cos(i / 2):.2f},{math.sin(i / 2):.2f}" for i in range(12)]
    (tmp_path / "t.csv").write_text("\n".join(["x,site,error,label,z,y", *rows]))
    run(f"fit t.csv --inputs x {GIVEN} --noise 0.01 --output m")
    return run


def keys(text: str, wanted: str) -> dict:
    report = json.loads(text)
    assert set(wanted.split()) <= set(report)
    return report


def header(text: str) -> str:
    return text.splitlines()[0]


def test_fit(krig: Krig) -> None:
    fit = "fit t.csv -o m --json --inputs x"
    report = keys(krig(f"{fit} {GIVEN} {READING} {COMPUTING}"), SUMMARY + " mean_constant dropped_rows cg")
    cg = "iterations preconditioner_rank residual mean_error log_likelihood_error processes"
    assert set(cg.split()) <= set(report["cg"])
    assert (report["rows"], report["inputs"], report["targets"]) == (12, ["x"], ["y"])
    for flags, key, value in [
        ("--noise 0.5 --fix-noise --no-priors --all-rows --objective likelihood", "noise", 0.5),
        ("--objective loo --device auto --solver auto", "method", "exact"),
        ("--noise-column error", "noise_column", "error"),
        ("--inducing 4", "inducing_points", 4),
        ("site --categorical site", "inputs", ["x", "site"]),
        (f"{GIVEN} --target z --target y --noise 0.1,0.2", "noise", [0.1, 0.2]),
        (f"{GIVEN} --precision float32 --solver cholesky", "precision", "float32"),
        (f"{GIVEN} --target z --target 6 --solver kronecker", "solver", "kronecker"),
        *[(f"{GIVEN} --mean {mean}", "mean", mean) for mean in ("zero", "constant", "linear", "quadratic")],
        *[
            (f"{GIVEN} --target label --likelihood {name}", "likelihood", name)
            for name in ("gaussian", "heteroskedastic", "student-t", "bernoulli", "poisson")
        ],
    ]:
        assert keys(krig(f"{fit} {flags}"), SUMMARY)[key] == value
    keys(krig(f"{fit} {GIVEN} --likelihood student-t"), "degrees_of_freedom")
    other = "--no-header --decimal-mark comma --date-order mdy"
    assert keys(krig(f"fit - -o m --json {GIVEN} {other}", given="1,5;2\n3;4\n"), SUMMARY)["targets"] == [
        "column2"
    ]


def test_predict(krig: Krig) -> None:
    flags = f"{READING} {COMPUTING} --cg-variance-cache 0.1"
    assert header(krig(f"predict m t.csv {flags}")) == "x,mean,variance,lower,upper"
    assert header(krig("predict m - --no-header --mean-only", given="1\n")) == "x,mean"
    krig(f"fit t.csv -o m --inputs x --target label --likelihood bernoulli {GIVEN}")
    assert header(krig("predict m t.csv")) == "x,mean,variance,lower,upper,latent_mean,observation_variance"
    krig(f"fit t.csv -o m --inputs x --target z --target y {GIVEN}")
    assert (
        header(krig("predict m t.csv"))
        == "x,z_mean,z_variance,z_lower,z_upper,y_mean,y_variance,y_lower,y_upper"
    )
    krig(f"fit - -o m {GIVEN}", given="mean,y\n1,2\n3,4\n")
    assert header(krig("predict m - --mean-only", given="mean\n1\n")) == "input_mean,mean"


def test_score(krig: Krig) -> None:
    flags = f"{READING} {COMPUTING} --cg-variance-cache 0.1"
    report = keys(krig(f"score m t.csv --json {flags}"), SCORE + " dropped_rows")
    assert [entry["level"] for entry in report["calibration"]] == [0.5, 0.8, 0.9, 0.95, 0.99]
    assert all(0 <= entry["observed"] <= 1 for entry in report["calibration"])
    assert keys(krig("score m --loo --json"), SCORE)["relevance"] == {"x": 1}
    assert keys(krig("score m - --no-header --json", given="1,0.5\n"), SCORE)["rows"] == 1
    krig(f"fit t.csv -o m --inputs x --target z --target y {GIVEN}")
    assert {"rows", "rmse", "nlpd", "coverage95"} <= set(
        keys(krig("score m t.csv --json"), SCORE)["targets"]["z"]
    )
    assert {"rows", "rmse"} <= set(keys(krig("score m --loo --json"), SCORE)["targets"]["y"])


def test_update(krig: Krig) -> None:
    assert keys(krig("update m - --no-header -o m --json", given="0.5,0.2\n"), SUMMARY)["rows"] == 13
    line = f"update m t.csv --output more --noise-column error --json {READING} {COMPUTING}"
    assert keys(krig(line), SUMMARY + " dropped_rows noise_column")["rows"] == 25


def test_suggest(krig: Krig) -> None:
    for name in ("ei", "ucb", "kg", "thompson", "variance"):
        assert (
            header(krig(f"suggest m --bounds x=0:11 --acquisition {name}")) == "x,mean,variance,lower,upper"
        )
    line = f"suggest m --bounds x=11:13 --integer x -q 1 --minimize --target y --pending - {COMPUTING}"
    assert krig(f"{line} {READING}", given="x\n11\n13\n").splitlines()[1].startswith("12,")
    assert krig(f"{line} --no-header", given="11\n12\n").splitlines()[1].startswith("13,")


def test_plot(krig: Krig, tmp_path: Path) -> None:
    for output in ("-o a.svg", "--output b.svg"):
        krig(f"plot m {output} --bounds x=0:9 --target y --title Heading {COMPUTING} --cg-variance-cache 0.1")
        assert ">Heading<" in (tmp_path / output.split()[1]).read_text()


def test_info_and_statuses(krig: Krig) -> None:
    keys(krig(f"info m --json {COMPUTING}"), SUMMARY + " relevance")
    system = keys(
        krig("info --json"), "version simd blas threads cuda_architectures cuda_problem gpus warnings"
    )
    for gpu in system["gpus"]:
        assert {"device", "name", "architecture", "memory", "problem"} <= set(gpu)
    assert krig("--version") == f"krig {system['version']}\n"
    assert "predict" in krig("--help") and "--kernel" in krig("fit -h")
    krig("predict absent t.csv", status=1)
    krig("predict m t.csv --no-such-flag", status=2)

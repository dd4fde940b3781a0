"""DataFrames, and models that pass between Python and the command line."""

import csv
import io
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import krig

MIXED = "auto * matern(dims=[0, 2]) * categorical(dims=[1])"


@pytest.fixture
def table() -> pd.DataFrame:
    rng = np.random.default_rng(0)
    depth, south, day = rng.uniform(0, 3, 40), np.arange(40) % 2, rng.integers(0, 90, 40)
    return pd.DataFrame(
        {
            "dépth": depth,
            "site": np.where(south, "south", "north"),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D"),
            "zinc": np.sin(2 * depth) + south + np.sin(day / 20) + 0.1 * rng.normal(size=40),
            "lead": np.where(day % 5 == 0, np.nan, np.cos(2 * depth) + 0.1 * rng.normal(size=40)),
            "error": rng.uniform(0.01, 0.02, 40),
        }
    )


def command(*words: str | Path, rows: pd.DataFrame) -> str:
    done = subprocess.run(["krig", *words], input=rows.to_csv(index=False), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def predicted(path: Path, rows: pd.DataFrame) -> pd.DataFrame:
    header, *lines = csv.reader(io.StringIO(command("predict", path, "-", rows=rows)))
    results = pd.DataFrame(lines, columns=header).filter(regex="mean|variance")
    return results.map(float)


def test_columns_are_matched_by_name(model: krig.GP, x: krig.Array, y: krig.Array) -> None:
    frame = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": y})
    named, plain = model.condition(frame[["a", "b"]], frame["y"]), model.condition(x, y)
    assert named.columns == krig.Columns((krig.Column("a"), krig.Column("b")), ("y",))
    shuffled = frame[["y", "b", "a"]]
    for points in (
        shuffled,
        shuffled.to_records(),
        shuffled.to_dict("list"),
        shuffled.rename(columns={"y": 0}),
        x,
    ):
        assert_array_equal(named.predict(points), plain.predict(x))
    assert_array_equal(plain.predict(frame[["a", "b"]]), plain.predict(x))
    assert_array_equal(named.update(shuffled[:2], y[:2]).x[-2:], x[:2])
    got, want = named.fantasize(shuffled[:2], y[:2]), plain.fantasize(x[:2], y[:2])
    assert_array_equal(got.predict(shuffled).mean, want.predict(x).mean)
    assert got.to_posterior(0).columns == named.columns
    assert krig.score(named, shuffled, y) == krig.score(plain, x, y)
    assert_array_equal(krig.SamplePaths(named).value(shuffled), krig.SamplePaths(plain).value(x))
    with pytest.raises(krig.InvalidArgument, match="has no column 'b'"):
        named.predict(frame[["a", "y"]])
    with pytest.raises(krig.InvalidArgument, match="more than one column named 'a'"):
        named.predict(frame[["a", "a", "b"]])


def test_python_model_on_the_command_line(table: pd.DataFrame, tmp_path: Path) -> None:
    model = krig.GP(MIXED, krig.GaussianLikelihood.per_row(table["error"]))
    posterior = model.fit(table[["dépth", "site", "day"]], table["zinc"]).posterior
    krig.save(posterior, tmp_path / "m.krig")
    rows = table.iloc[::-3, ::-1]
    assert_allclose(
        predicted(tmp_path / "m.krig", rows)[["mean", "variance"]].T, posterior.predict(rows), 1e-9
    )
    command("update", tmp_path / "m.krig", "-", "-o", tmp_path / "more.krig", rows=rows)
    more = posterior.update(rows, rows["zinc"], rows["error"])
    assert_allclose(krig.load(tmp_path / "more.krig").predict(table), more.predict(table), 1e-9)


def test_command_line_model_in_python(table: pd.DataFrame, tmp_path: Path) -> None:
    path = tmp_path / "m.krig"
    command("fit", "-", "-o", path, "--inputs", "dépth,site,day", "--target", "zinc", rows=table)
    rows = table.iloc[::-3, ::-1]
    want = predicted(path, rows)[["mean", "variance"]].T
    assert_array_equal(krig.load(path).predict(rows), want)
    assert_array_equal(krig.load(path).predict(rows.astype({"day": str})), want)


def test_model_from_arrays_on_the_command_line(
    posterior: krig.Posterior, x_test: krig.Array, tmp_path: Path
) -> None:
    krig.save(posterior, tmp_path / "m.krig")
    got = predicted(tmp_path / "m.krig", pd.DataFrame(x_test, columns=["a", "b"]))
    assert_array_equal(got["mean"], posterior.predict(x_test).mean)


def test_several_targets_in_both_directions(table: pd.DataFrame, tmp_path: Path) -> None:
    path = tmp_path / "m.krig"
    stacked = krig.stack_outputs(table[["dépth"]], table[["zinc", "lead"]])
    ours = krig.GP(krig.matern() * krig.coregional()).fit(stacked.x, stacked.y).posterior
    krig.save(ours.with_columns(stacked.columns), path)
    want = ours.predict_mean(krig.at_output(table, "lead", stacked.columns))
    assert_allclose(predicted(path, table)["lead_mean"], want, 1e-9)

    command("fit", "-", "-o", path, "--inputs", "dépth", "--target", "zinc", "--target", "lead", rows=table)
    theirs = krig.load(path)
    assert_allclose(
        theirs.predict_mean(table.assign(output="lead")), predicted(path, table)["lead_mean"], 1e-9
    )
    with pytest.raises(krig.InvalidArgument, match="needs the model's columns"):
        krig.at_output(table, 1)


def test_categories(table: pd.DataFrame) -> None:
    inputs = table[["dépth", "site", "day"]]
    with pytest.raises(krig.InvalidArgument, match=r"needs a factor categorical\(dims=\[1\]\)"):
        krig.GP("rbf()").condition(inputs, table["zinc"])
    posterior = krig.GP(MIXED).condition(inputs.astype({"site": "category"}), table["zinc"])
    assert posterior.columns.inputs[1] == krig.Column("site", "category", ("north", "south"))
    west = inputs[:1].assign(site="west")
    with pytest.raises(krig.InvalidArgument, match="not among the model's categories"):
        posterior.predict(west)
    with pytest.raises(krig.InvalidArgument, match="row 0, column 'site': the value is missing"):
        posterior.predict(west.assign(site=None))
    online = krig.OnlinePosterior(posterior)
    with pytest.warns(krig.ModelWarning, match="new categories"):
        online.add(west, [1])
    with pytest.warns(krig.ModelWarning, match="new categories"):
        updated = posterior.update(west, [1])
    assert updated.x[-1, 1] == 2
    assert_allclose(online.snapshot().predict(west), updated.predict(west))


def test_dates_are_days_since_1970() -> None:
    when = pd.Series(pd.to_datetime(["1970-01-02 06:00", "1969-12-31 12:00"]), name="when")
    model = krig.GP("rbf(lengthscale=1)", krig.GaussianLikelihood(1))
    for given in (when, when.to_numpy(), when.dt.tz_localize("UTC").dt.tz_convert("Etc/GMT-9")):
        assert_array_equal(model.condition(given, [0, 1]).x, [[1.25], [-0.5]])
    with pytest.raises(krig.InvalidArgument, match="must hold dates"):
        model.condition(when, [0, 1]).predict({"when": [2024]})
    with pytest.raises(krig.InvalidArgument, match="holds dates, but the model has plain numbers"):
        model.condition({"when": [2023, 2024]}, [0, 1]).predict(when)

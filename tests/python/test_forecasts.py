import io
import subprocess

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import krig


def test_a_forecast_is_the_commands():
    path = "tests/data/tables/seasonal-train.csv"
    table = pd.read_csv(path, parse_dates=["month"])
    result = krig.forecast(table["month"], table["sales"], 3, krig.ForecastOptions(components=True))
    printed = subprocess.run(
        ["krig", "forecast", path, "--horizon", "3"], capture_output=True, check=True
    ).stdout
    expected = pd.read_csv(io.BytesIO(printed), parse_dates=["month"])
    assert_array_equal(result.times, expected["month"])
    assert_allclose(result.upper, expected["upper"], 1e-12)
    assert_allclose(sum(part.future for part in result.components), result.mean)
    parts = pd.DataFrame({"year": table["month"].dt.year, "month": table["month"].dt.month})
    assert_allclose(krig.forecast(parts, table["sales"], 3).mean, result.mean)


def test_series_by_label():
    times = np.tile(np.arange(24.0), 2)
    y = np.sin(times * np.pi / 2) + 0.1 * np.random.default_rng(0).normal(size=48)
    quarters = krig.ForecastOptions(unit="quarters")
    both = krig.forecast(times, y, 2, quarters, by=np.repeat(["a", "b"], 24))
    assert_allclose(both["b"].mean, krig.forecast(times[24:], y[24:], 2, quarters).mean)
    assert both["a"].periods == pytest.approx([4])
    assert krig.backtest(times[:24], y[:24], 4, quarters).naive_period == pytest.approx(4)
    with pytest.raises(krig.InvalidArgument, match="y has 3 rows"):
        krig.forecast(times, y[:3], 2)


def test_selection_terms_and_folds():
    table = pd.read_csv("examples/ridges.csv")
    best = krig.select_model(table[["x", "y"]], table["z"])
    assert "rotated" in best.candidates[0].name
    assert best.posterior.columns.targets == ("z",)
    model = krig.GP(krig.rbf(angle=45) + krig.matern(radius=krig.earth_radius), mean=krig.Mean.linear())
    posterior = model.condition(table[["x", "y"]], table["z"])
    assert [each.name for each in posterior.summary.trend] == ["intercept", "x", "y"]
    trend = np.c_[np.ones(70), table[["x", "y"]]] @ [each.value for each in posterior.summary.trend]
    terms = [posterior.predict_term(table, k).mean for k in range(len(posterior.kernel.terms()))]
    assert_allclose(trend + sum(terms), posterior.predict_mean(table), atol=1e-9)
    by_row = krig.cross_validate(posterior, groups=[f"site {row}" for row in range(70)])
    assert_allclose(by_row.mean, posterior.leave_one_out().mean, atol=1e-9)

"""One set of rules reads the command's files and Python's frames."""

import pickle
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import krig
from krig.sklearn import GaussianProcessRegressor

tolerant = pytest.mark.filterwarnings("ignore::krig.ModelWarning")
LABELLED = krig.GP(
    "rbf(lengthscale=1) * categorical(lengthscale=0.5, dims=[1])", krig.GaussianLikelihood(0.01)
)


@pytest.fixture
def table() -> pd.DataFrame:
    rng = np.random.default_rng(0)
    t, k = rng.uniform(0, 3, 24), np.arange(24)
    y = np.sin(2 * t) + k % 3 + 0.1 * rng.normal(size=24)
    return pd.DataFrame(
        {
            "t": t,
            "site": np.array(["south", "north", "west"])[k % 3],
            "lot": pd.Categorical(np.array([30, 10, 20])[k % 3]),
            "id": 2**53 + k % 3,
            "wet": k % 2 == 0,
            "open": np.where(k % 4 == 0, "yes", "no"),
            "day": pd.date_range("2024-01-20", periods=24),
            "spelled": pd.date_range("2024-01-20", periods=24).strftime("%d/%m/%Y"),
            "month": pd.period_range("2020-01", periods=24, freq="M"),
            "zoned": pd.date_range("2024-01-01", periods=24, freq="3h", tz="Etc/GMT-9"),
            "label": np.where(y > 1, "yes", "no"),
            "z": np.where(k % 5 == 0, np.nan, 10 - y + 0.1 * rng.normal(size=24)),
            "y": y,
        }
    )


@tolerant
@pytest.mark.parametrize(
    ("inputs", "targets", "flags", "model"),
    [
        ("t site", "y", [], krig.GP()),
        ("lot t", "y", ["--categorical", "lot"], krig.GP()),
        ("t wet open", "y", [], krig.GP()),
        ("day spelled month zoned", "y", [], krig.GP()),
        ("t site", "z y", [], krig.GP()),
        ("t", "label", ["--likelihood", "bernoulli"], krig.GP(None, krig.BernoulliLikelihood())),
        ("t site", "y", ["--inducing", "8"], krig.SparseGP(None, None, 8)),
        (
            "t id",
            "y",
            ["--kernel", "rbf() * categorical(dims=[1])"],
            krig.GP("rbf() * categorical(dims=[1])"),
        ),
        (
            "t site",
            "y",
            ["--kernel", "rbf() * coregional(outputs=3)"],
            krig.GP("rbf() * coregional(outputs=3)"),
        ),
    ],
)
def test_one_table_gives_one_model(
    table: pd.DataFrame, tmp_path: Path, inputs: str, targets: str, flags: list[str], model: krig.GP
) -> None:
    x, y = table[inputs.split()], table[targets.split()]
    words = ["krig", "fit", "-", "-o", tmp_path / "m.krig", "--target", ",".join(y), *flags]
    done = subprocess.run(words, input=x.join(y).to_csv(index=False), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    theirs, ours = krig.load(tmp_path / "m.krig"), model.fit(x, y).posterior

    assert_array_equal(ours.x, theirs.x)
    assert_array_equal(ours.y, theirs.y)
    assert ours.kernel == theirs.kernel
    assert ours.columns.targets == theirs.columns.targets
    for mine, other in zip(ours.columns.inputs, theirs.columns.inputs, strict=True):
        assert (mine.name, mine.encoding[:5], mine.levels) == (other.name, other.encoding[:5], other.levels)
    later = table.iloc[::-5, ::-1].assign(output="y")
    assert_allclose(ours.predict(later), theirs.predict(later), 1e-9)


def test_text_holds_categories_by_default_if_it_repeats(table: pd.DataFrame) -> None:
    with pytest.warns(krig.ModelWarning, match="'site' holds text, which is taken as categories"):
        posterior = pickle.loads(pickle.dumps(krig.GP())).condition(table[["t", "site"]], table.y)
    assert posterior.columns.inputs[1].levels == ("south", "north", "west")
    with pytest.raises(krig.InvalidArgument, match="is text, not a number.*dtype 'category'"):
        krig.GP().condition({"name": ["ann", "bob"]}, [0, 1])
    kept = LABELLED.condition({"t": [0, 1, 2], "code": ["007", "NA", "7"]}, [0, 1, 2])
    assert kept.columns.inputs[1].levels == ("007", "NA", "7")


def test_the_order_of_rows_does_not_matter(table: pd.DataFrame) -> None:
    one, other = (
        LABELLED.condition(rows[["t", "site"]], rows.y) for rows in (table, table.sort_values("site"))
    )
    assert one.columns != other.columns
    assert_allclose(one.predict(table), other.predict(table), 1e-9)


def test_names_match_as_on_the_command_line() -> None:
    model = krig.GP("rbf(lengthscale=1)", krig.GaussianLikelihood(1))
    flow = model.condition({"Flow Rate": [0, 1]}, [0, 1])
    assert flow.predict_mean({"extra": [[1j, 2]], "flow_rate": [0.5]}) == flow.predict_mean([0.5])
    with pytest.raises(krig.InvalidArgument, match="has no column 't'"):
        model.condition({"T": [0, 1], "t": [1, 0]}, [0, 1]).predict({"T": [0]})
    with pytest.raises(krig.InvalidArgument, match="as long as the others"):
        model.condition({"a": [0, 1], "b": [1]}, [0, 1])
    with pytest.raises(krig.InvalidArgument, match="row 1, column 'a': the value is missing"):
        model.condition({"a": np.ma.array([True, False], mask=[0, 1])}, [0, 1])
    stacked = krig.stack_outputs({"output": [0]}, {"a": [1], "b": [2]})
    assert [column.name for column in stacked.columns.inputs] == ["output", "output_index"]


def test_a_frame_and_its_array_agree_or_krig_warns(table: pd.DataFrame) -> None:
    x = table[["t"]].assign(lot=pd.Categorical(np.tile([2, 0, 1], 8)))
    posterior = LABELLED.condition(x, table.y)
    assert_array_equal(posterior.predict(x.to_numpy(dtype=float)), posterior.predict(x))
    for labels, words in (([1, 2, 3], "1 means '2'"), ([30, 10, 20], "30 means none")):
        x = x.assign(lot=pd.Categorical(np.tile(labels, 8)))
        with pytest.warns(krig.ModelWarning, match=words):
            LABELLED.condition(x, table.y).predict(x.to_numpy(dtype=float)[:1])


def test_large_labels_stay_distinct() -> None:
    model = krig.GP("categorical(lengthscale=0.01)", krig.GaussianLikelihood(1e-6))
    ids = np.array([2**53, 2**53 + 1])
    assert_allclose(model.condition({"id": ids}, [0, 10]).predict_mean({"id": ids}), [0, 10], atol=1e-4)
    with pytest.warns(krig.ModelWarning, match="may merge"):
        model.condition(ids, [0, 10])


def test_a_missing_time_zone_is_warned_of(table: pd.DataFrame) -> None:
    posterior = krig.GP().condition(table.zoned, table.y)
    with pytest.warns(krig.ModelWarning, match="has no time zone"):
        posterior.predict(table.zoned.dt.tz_localize(None))


def test_a_box_is_matched_by_name(table: pd.DataFrame) -> None:
    posterior = LABELLED.condition(table[["t", "site"]], table.y)

    def suggested(lower: Any, upper: Any) -> krig.Array:
        return krig.suggest(krig.upper_confidence_bound(posterior, krig.Box(lower, upper)), 2).x

    backwards = table[["site", "t"]]
    assert_array_equal(
        suggested(backwards.min(), backwards.max()), suggested(posterior.x.min(0), posterior.x.max(0))
    )
    held = suggested([0, 1], [2, 1])
    assert_array_equal(suggested({"site": "north", "t": 0}, {"t": 2, "site": "north"}), held)
    assert_array_equal(suggested({"site": 1, "t": 0}, [2, 1]), held)
    with pytest.raises(krig.InvalidArgument, match="no range of the model's"):
        suggested({"site": "south", "t": 0}, {"site": "west", "t": 2})
    with pytest.raises(krig.InvalidArgument, match="has no column 'site'"):
        suggested({"t": 0}, {"t": 2})


def test_a_constraint_must_have_its_inputs_in_the_same_order(table: pd.DataFrame) -> None:
    posterior, box = LABELLED.condition(table[["t", "site"]], table.y), krig.Box([0, 0], [3, 2])
    krig.log_expected_improvement(posterior, box, constraints=[krig.Constraint(posterior, (0, 9))])
    for x, words in ((table[["lot", "t"]], "at another place"), (table[["t", "site"]][::-1], "other codes")):
        other = krig.GP().condition(x.astype({name: "category" for name in x if name != "t"}), table.y)
        with pytest.raises(krig.InvalidArgument, match=words):
            krig.log_expected_improvement(posterior, box, constraints=[krig.Constraint(other, (0, 9))])


def test_inducing_points_are_matched_by_name(table: pd.DataFrame) -> None:
    model = krig.SparseGP(LABELLED.kernel, LABELLED.likelihood, table[["site", "t"]][5:0:-1])
    for each in (model, pickle.loads(pickle.dumps(model))):
        posterior = each.condition(table[["t", "site"]], table.y)
        assert_array_equal(posterior.model.inducing_points, posterior.x[5:0:-1])


def test_new_rows_are_stacked_by_the_models_columns(table: pd.DataFrame) -> None:
    posterior = LABELLED.condition(table[["t", "site"]], table[["z", "y"]])
    new = krig.stack_outputs({"site": ["west"], "t": [9]}, {"y": [1], "z": [2]}, posterior.columns)
    assert_array_equal(np.c_[new.x, new.y], [[9, 2, 0, 2], [9, 2, 1, 1]])
    with pytest.warns(krig.ModelWarning, match="new categories"):
        new = krig.stack_outputs({"site": ["east"], "t": [9]}, {"y": [1]}, posterior.columns)
    updated = posterior.with_columns(new.columns).update(new.x, new.y)
    assert_allclose(updated.predict_mean({"t": [9], "site": ["east"], "output": ["y"]}), [1], atol=0.05)


@tolerant
def test_scikit_learn_reads_the_same_tables(table: pd.DataFrame) -> None:
    x = table[["t", "site", "lot", "day"]]
    regressor = GaussianProcessRegressor().fit(x, table.y)
    posterior = krig.GP().fit(x, table.y).posterior
    assert regressor.posterior_.columns == posterior.columns
    assert list(regressor.feature_names_in_) == list(x)
    assert_allclose(regressor.predict(x[::-1]), posterior.predict_mean(x[::-1]), 1e-9)

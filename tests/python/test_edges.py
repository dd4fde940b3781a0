"""Names, pickles, long calls and forks."""

import copy
import functools
import os
import pickle
import signal
import threading

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import krig


def line(x, slope):
    return slope * x[:, 0]


def test_a_pickle_holds_its_own_mean_function() -> None:
    x = np.linspace(0, 1, 8)
    means = [krig.Mean.function("trend", functools.partial(line, slope=slope)) for slope in (2, -5)]
    models = [
        krig.GP("rbf(lengthscale=0.1)", krig.GaussianLikelihood(0.01), mean).condition(x, 0 * x)
        for mean in means
    ]
    assert_allclose([model.predict_mean([3.0])[0] for model in pickle.loads(pickle.dumps(models))], [6, -15])


def test_stacked_rows_are_matched_to_a_models_categories_and_outputs() -> None:
    x = pd.DataFrame({"t": np.tile([0.0, 0.5], 2), "site": np.repeat(["north", "south"], 2)})
    old = krig.stack_outputs(x, {"zinc": x.t, "lead": 9 - x.t})
    kernel = "matern(lengthscale=1, dims=[0]) * categorical(lengthscale=0.5, dims=[1])"
    kernel += " * coregional(outputs=2, w=[2, 2], kappa=[9, 9])"
    posterior = (
        krig.GP(kernel, krig.GaussianLikelihood(1e-8)).condition(old.x, old.y).with_columns(old.columns)
    )
    new = krig.stack_outputs({"site": ["south"], "t": [3.0]}, {"lead": [6.0], "zinc": [8.0]})
    updated = posterior.update(new.x, new.y)
    assert_allclose(
        updated.predict_mean({"t": [3, 3], "site": ["south"] * 2, "output": ["zinc", "lead"]}),
        [8, 6],
        atol=1e-6,
    )
    assert_allclose(updated.predict_mean(new.x), [6, 8], atol=1e-6)
    assert type(new.x + 1) is np.ndarray
    assert isinstance(new.x.sum(), float)


TWO_OUTPUTS = krig.GP(
    "rbf(lengthscale=1) * coregional(outputs=2, w=[1, 1], kappa=[9, 9])", krig.GaussianLikelihood(1e-8)
)


@pytest.mark.parametrize(
    "same",
    [
        lambda x: x,
        lambda x: pickle.loads(pickle.dumps(x, 5)),
        copy.copy,
        copy.deepcopy,
        lambda x: x.copy(),
        lambda x: x[:1],
        lambda x: x[[0], :],
        lambda x: x[x[:, 0] > 0],
        lambda x: np.vstack([x, x]),
    ],
)
def test_a_model_and_copies_of_stacked_rows_keep_their_names(same) -> None:
    old = krig.stack_outputs({"t": [0.0, 0.5]}, {"p": [1, 2], "q": [7, 8]})
    posterior = TWO_OUTPUTS.condition(old.x, old.y)
    assert list(posterior.columns.targets) == ["p", "q"]
    assert_allclose(posterior.predict_mean(same(krig.stack_outputs({"t": [0.5]}, {"q": [0]}).x)), 8, 1e-6)


def test_stacked_rows_that_are_changed_do_not_mislead() -> None:
    old = krig.stack_outputs({"t": [0.0, 0.5]}, {"p": [1, 2], "q": [7, 8]})
    posterior = TWO_OUTPUTS.condition(old.x, old.y)
    assert_allclose(posterior.predict_mean(old.x[:, ::-1][:, ::-1]), old.y, 1e-6)
    new = krig.stack_outputs({"t": [0.5]}, {"q": [0]}).x
    with pytest.warns(krig.ModelWarning, match="joined rows differ"):
        np.vstack([old.x, new])
    new[0, 1] = 1
    with pytest.raises(krig.InvalidArgument, match="must hold codes from 0"):
        posterior.predict_mean(new)


def test_categories_in_stacked_rows_are_no_quantities() -> None:
    x, y = {"t": [0, 1, 2], "site": ["b", "a", "c"]}, {"p": [1, 2, 4], "q": [7, 8, 6]}
    stacked = krig.stack_outputs(x, y)
    labelled = krig.GP(TWO_OUTPUTS.kernel * krig.categorical(dims=[1]))
    assert labelled.condition(stacked.x, stacked.y).kernel == labelled.condition(x, y).kernel
    assert "categorical" in str(krig.GP().condition(stacked.x, stacked.y).kernel)
    with pytest.warns(krig.ModelWarning, match="as quantities"):
        TWO_OUTPUTS.condition(stacked.x, stacked.y)


@pytest.mark.parametrize("wrap", [list, np.array, functools.partial(pd.Series, name="kind")])
def test_two_classes_may_be_text(wrap) -> None:
    x, labels = np.arange(8.0), ["oak"] * 4 + ["ash"] * 4
    gp = krig.GP("4 * rbf(lengthscale=2)", krig.BernoulliLikelihood())
    with pytest.warns(krig.ModelWarning, match="probability of 'oak'"):
        posterior = gp.condition(x, wrap(labels))
    posterior = krig.from_bytes(krig.to_bytes(posterior)).update([9.0], wrap(["ash"]))
    assert list(posterior.columns.classes) == ["ash", "oak"]
    assert_allclose(posterior.y, [1] * 4 + [0] * 5)
    with pytest.raises(krig.InvalidArgument, match="'elm'"):
        posterior.update([9.0], wrap(["elm"]))


def test_a_likely_missing_code_is_named() -> None:
    table = pd.DataFrame({"t": np.arange(5.0), "ppm": [320, 321, -9999, 322, 321.5]})
    with pytest.warns(krig.ModelWarning, match="'-9999' looks like a code"):
        krig.GP().condition(table[["t"]], table.ppm)
    posterior = krig.GP().condition(table[["t"]], table.ppm.abs() % 9)
    with pytest.warns(krig.ModelWarning, match="'-9999' looks like a code"):
        posterior.update({"t": [5]}, {"ppm": [-9999]})
    with pytest.warns(krig.ModelWarning, match="'9999' looks like a code"):
        posterior.predict_mean({"t": [9999]})


def test_an_untried_label_is_warned_of() -> None:
    posterior = krig.GP("categorical(lengthscale=0.1)", krig.GaussianLikelihood(0.01)).condition(
        [0, 1, 3], [0, 0, 0]
    )
    with pytest.warns(krig.ModelWarning, match="the label 2"):
        x, _ = krig.suggest(krig.upper_confidence_bound(posterior, krig.Box([0], [3])))
    assert x[0, 0] == 2


@pytest.fixture(scope="module")
def slow_call():
    """A prediction that would take minutes."""
    x = np.linspace(0, 1, 2000)
    posterior = krig.GP("matern(lengthscale=0.1)", krig.GaussianLikelihood(0.1)).condition(
        x, x, krig.Options(device="cpu")
    )
    return functools.partial(posterior.predict, np.zeros(3_000_000))


def test_a_scope_hears_of_a_prediction_and_stops_it(slow_call) -> None:
    reports = []
    with (
        pytest.raises(krig.Cancelled),
        krig.ProgressScope(lambda now: reports.append(now) or now.fraction == 0),
    ):
        slow_call()
    assert reports[-1].stage == "predicting"
    assert 0 < reports[-1].fraction < 1


def test_ctrl_c_stops_a_prediction(slow_call) -> None:
    reports = []

    def interrupt(now):
        reports.append(now)
        os.kill(os.getpid(), signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt), krig.ProgressScope(interrupt):
        slow_call()
    signal.signal(signal.SIGINT, previous)
    assert len(reports) <= 2


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_during_a_streams_refit_gets_an_error_not_a_hang() -> None:
    x = np.linspace(0, 1, 20)
    stream = krig.OnlinePosterior(krig.GP().condition(x, np.sin(9 * x), krig.Options(device="cpu")))
    entered, forked = threading.Event(), threading.Event()

    def refit():
        with pytest.raises(krig.Cancelled):
            stream.refit(progress=lambda _: entered.set() or not forked.wait())

    thread = threading.Thread(target=refit)
    thread.start()
    entered.wait()
    if (child := os.fork()) == 0:
        signal.alarm(20)
        try:
            stream.predict(x)
        except krig.Unsupported:
            os._exit(0)
        os._exit(1)
    forked.set()
    thread.join()
    assert os.waitpid(child, 0)[1] == 0

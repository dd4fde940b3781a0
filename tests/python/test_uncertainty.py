import pickle

import numpy as np
import pandas as pd
import pytest

import krig

X = np.linspace(0, 6, 30)


@pytest.mark.parametrize(
    "model",
    [
        krig.VariationalGP("rbf()", krig.RobustMaxLikelihood(4, 0.01), 5),
        krig.VariationalGP(
            None, krig.NegativeBinomialLikelihood(0.2), mean=krig.Mean.zero().with_exposure(1)
        ),
        krig.LaplaceGP(None, krig.PoissonLikelihood()),
        krig.VecchiaGP().with_transform(krig.Transform.box_cox(0.5, 2)),
        krig.GP(krig.multi_fidelity(2)).with_transform("auto"),
    ],
)
def test_models_survive_a_pickle(model):
    again = pickle.loads(pickle.dumps(model))
    assert (type(again), repr(again)) == (type(model), repr(model))


def test_text_is_classified_by_default():
    labels = np.array(["oak", "ash", "elm"]).repeat(10)
    with pytest.warns(krig.ModelWarning, match="3 classes"):
        posterior = krig.GP().fit(X, labels).posterior
    assert posterior.columns.classes == ("ash", "elm", "oak")
    assert posterior.predict_probabilities([0.5, 3]).argmax(axis=1).tolist() == [2, 0]
    assert krig.score(pickle.loads(pickle.dumps(posterior)), X, labels).accuracy > 0.9


def test_a_column_of_numbers_holds_labels_and_so_do_later_arrays():
    labels = pd.Series(np.repeat([10, 2, 7], 10), name="kind")
    posterior = krig.GP(None, krig.SoftmaxLikelihood()).fit(pd.DataFrame({"x": X}), labels).posterior
    assert posterior.columns.classes == ("2", "7", "10")
    assert krig.score(posterior, X, labels.to_numpy()) == krig.score(posterior, X, labels)


def test_a_table_keeps_the_transform_and_the_method():
    y = np.exp(np.sin(X) + 0.1 * np.cos(40 * X))
    posterior = krig.SparseGP(None, None, 12).with_transform("log").fit({"x": X}, y).posterior
    assert (posterior.summary.method, posterior.model.transform.kind) == ("sgpr", "log")
    np.testing.assert_allclose(posterior.predict_median(X), np.exp(posterior.transformed().predict_mean(X)))
    counts = krig.LaplaceGP(None, krig.PoissonLikelihood()).fit({"x": X}, np.round(5 * y)).posterior
    assert isinstance(counts.model, krig.LaplaceGP)


def test_a_mixture_has_members():
    x = X[::4]
    y = np.sin(x) + 0.2 * np.random.default_rng(0).normal(size=len(x))
    with pytest.warns(krig.ModelWarning, match="hyperparameter_samples"):
        krig.GP().fit(x, y)
    posterior = krig.GP().fit(x, y, None, krig.FitOptions(hyperparameter_samples=8)).posterior
    means = np.array([member.predict_mean(X) for member in posterior.members()])
    np.testing.assert_allclose(posterior.member_weights() @ means, posterior.predict_mean(X), atol=1e-12)

"""Vecchia's approximation, and estimates before long work."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import krig


def test_vecchia_with_all_neighbours_is_exact():
    rng = np.random.default_rng(0)
    x, y, points = rng.random((20, 2)), rng.normal(size=20), rng.random((3, 2))
    parts = "matern(lengthscale=0.4)", krig.GaussianLikelihood(0.1)
    exact = krig.ExactGP(*parts).condition(x, y)
    model = krig.VecchiaGP(*parts, neighbours=19, order=np.arange(20))
    assert model.vecchia == krig.VecchiaOptions(
        neighbours=19, prediction_neighbours=38, order=tuple(range(20))
    )
    posterior = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(model)).condition(x, y)))
    assert isinstance(posterior.model, krig.VecchiaGP)
    assert (posterior.summary.method, posterior.summary.neighbours) == ("vecchia", 19)
    assert posterior.log_marginal_likelihood() == pytest.approx(exact.log_marginal_likelihood())
    assert_allclose(posterior.with_joint_prediction().predict(points), exact.predict(points))
    assert posterior.with_prediction_neighbours(2).summary.prediction_neighbours == 2
    assert_allclose(posterior.sample(points, 4000).var(axis=1), exact.predict(points).variance, rtol=0.1)


def test_a_table_keeps_the_approximation():
    rng = np.random.default_rng(0)
    a = rng.random(60)
    table = {"a": a, "kind": ["p", "q"] * 30}
    with pytest.warns(krig.ModelWarning, match="categories"):
        fit = krig.VecchiaGP(neighbours=5).fit(table, np.sin(6 * a) + 0.1 * rng.normal(size=60))
    assert fit.summary.neighbours == 5
    assert "categorical" in str(fit.posterior.kernel)


def test_long_work_warns_before_it_starts():
    x = np.random.default_rng(0).random((9000, 2))
    options = krig.Options(device="cpu", threads=1)
    with (
        pytest.warns(krig.ModelWarning, match="fitting 9000 rows will take about"),
        pytest.raises(krig.Cancelled),
        krig.ProgressScope(lambda progress: progress.seconds == 0),
    ):
        krig.GP().fit(x, x[:, 0], options)

"""Fantasies, streams and acquisition."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import krig

BOX = krig.Box([-1, -1], [1, 1])


def test_candidate_sets_match_updates(posterior: krig.Posterior, x_test: krig.Array) -> None:
    x_new = np.random.default_rng(3).uniform(-1, 1, (6, 2))
    fantasy = posterior.fantasize(krig.Candidates(x_new, sets=3, base_samples=krig.sobol_normal(2, 4)))
    assert (fantasy.sets, fantasy.samples, fantasy.jitter.tolist()) == (3, 4, [0, 0, 0])
    want = posterior.update(x_new[4:], fantasy.y_samples[4:, 1])
    mean, covariance = fantasy.predict_joint(x_test)
    assert_allclose(mean[14:, 1], want.predict_mean(x_test))
    assert_allclose(covariance[14:], want.predict_joint(x_test).covariance, atol=1e-12)
    assert_allclose(fantasy.predict(x_test[:3], "per_set").mean[2, 1], want.predict_mean(x_test)[2])
    assert_allclose(fantasy.to_posterior(1, set=2).predict(x_test), want.predict(x_test))


def test_gradient_of_two_steps(posterior: krig.Posterior, x_test: krig.Array) -> None:
    weights = np.random.default_rng(4).normal(size=(7, 7))

    def look_ahead(first: krig.Array) -> krig.Fantasy:
        return posterior.fantasize(first, [[0.3]]).fantasize([[0.5, 0.1]], [[-0.2]])

    def total(first: krig.Array) -> float:
        return np.sum(weights * look_ahead(first).predict_joint(x_test).covariance)

    first = np.array([[0.2, -0.4]])
    gradient = look_ahead(first).gradient(x_test, krig.FantasyWeights(covariance=weights, by_x_test=False))
    differences = [(total(first + step) - total(first - step)) / 2e-5 for step in 1e-5 * np.eye(2)]
    assert_allclose(gradient.earlier[0].x_new, [differences], 1e-5)
    assert gradient.x_test.size == 0
    assert_allclose(gradient.prediction.mean, look_ahead(first).predict(x_test).mean)


def test_stream_matches_conditioning(
    model: krig.GP, x: krig.Array, y: krig.Array, x_test: krig.Array
) -> None:
    online = krig.OnlinePosterior(model.condition(x[:10], y[:10]), window=20)
    for row in range(10, 30):
        online.add(x[[row]], y[row])
    online.remove(0)
    with pytest.raises(krig.InvalidArgument):
        online.add([[0, np.nan]], 1)
    want = model.condition(x[11:], y[11:])
    assert online.rows == 19
    assert_allclose(online.predict(x_test), want.predict(x_test))
    assert_allclose(online.predict_noisy(x_test), want.predict_noisy(x_test))
    assert online.log_marginal_likelihood() == pytest.approx(want.log_marginal_likelihood())
    with pytest.raises(krig.Unsupported, match="own callback"):
        online.refit(progress=lambda _: online.remove(0))
    assert online.refit(krig.FitOptions(default_priors=False)).converged
    assert online.log_marginal_likelihood() > want.log_marginal_likelihood()


def test_acquisitions_match_their_formulas(posterior: krig.Posterior, x_test: krig.Array) -> None:
    mean, variance = posterior.predict(x_test)
    deviation = np.sqrt(variance)
    bound = krig.upper_confidence_bound(posterior, BOX, goal="minimize", deviations=3)
    assert_allclose(bound.value(x_test), 3 * deviation - mean)
    assert not bound.scores_sets

    z = (mean + 0.2) / deviation
    improvement = deviation * (z * stats.norm.cdf(z) + stats.norm.pdf(z))
    plain = krig.log_expected_improvement(posterior, BOX, best=-0.2)
    assert_allclose(np.exp(plain.value(x_test)), improvement, atol=1e-12)
    limit = krig.Constraint(posterior, (-np.inf, 1))
    limited = krig.log_expected_improvement(posterior, BOX, best=-0.2, constraints=[limit])
    assert_allclose(
        np.exp(limited.value(x_test)), improvement * stats.norm.cdf(1, mean, deviation), atol=1e-12
    )

    reduction = krig.variance_reduction(posterior, BOX, points=x_test, weights=np.ones(7))
    after = posterior.update(x_test[:2], [0, 0]).predict(x_test).variance
    assert_allclose(reduction.value(x_test[:2], q=2), [np.sum(variance - after)], 1e-6)
    step = [1e-6, 0]
    difference = (plain.value(x_test + step) - plain.value(x_test - step)) / 2e-6
    assert_allclose(plain.value_with_gradient(x_test).gradient[:, 0], difference, 1e-4)


@pytest.mark.parametrize("name", ["log_expected_improvement", "knowledge_gradient", "thompson_sampling"])
def test_suggestions_beat_other_points(posterior: krig.Posterior, x_test: krig.Array, name: str) -> None:
    acquisition = getattr(krig, name)(posterior, BOX, pending=[[0, 0]], seed=1)
    points, value = krig.suggest(acquisition, 2, krig.SearchOptions(raw_samples=64, starts=2))
    assert points.shape == (2, 2)
    assert np.all(np.abs(points) <= 1)
    assert value[0] > np.median(acquisition.value(x_test))


def test_sample_paths(posterior: krig.Posterior, x_test: krig.Array) -> None:
    paths = krig.SamplePaths(posterior, count=200, seed=3, features=64)
    values = paths.value(x_test)
    assert values.shape == (7, paths.count)
    mean, variance = posterior.predict(x_test)
    assert np.all(np.abs(values.mean(axis=1) - mean) < 4 * np.sqrt(variance / 200))
    assert_array_equal(values, paths.value(x_test))
    difference = (paths.value(x_test + [0, 1e-5]) - paths.value(x_test - [0, 1e-5]))[:, 5] / 2e-5
    assert_allclose(paths.gradient(x_test, path=5)[:, 1], difference, atol=1e-6)

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import gaussian_process
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import krig
from krig.sklearn import GaussianProcessRegressor

# The checks fit noise, constants and single rows, of which krig rightly warns.
tolerant = pytest.mark.filterwarnings("ignore::krig.ModelWarning")


@tolerant
def test_check_estimator() -> None:
    results = check_estimator(GaussianProcessRegressor(), on_skip=None)
    assert {r["check_name"] for r in results if r["status"] != "passed"} <= {"check_array_api_input"}


@tolerant
def test_pipeline_and_model_selection(x: krig.Array, y: krig.Array) -> None:
    assert cross_val_score(make_pipeline(StandardScaler(), GaussianProcessRegressor()), x, y).mean() > 0.8
    search = GridSearchCV(GaussianProcessRegressor(), {"kernel": ["linear()", krig.rbf()]}, cv=3)
    assert search.fit(x, y, row_noise=np.full(len(y), 0.01)).best_params_ == {"kernel": krig.rbf()}
    assert search.best_estimator_.noise_ == pytest.approx(0.01)


def test_matches_scikit_learn(x: krig.Array, y: krig.Array, x_test: krig.Array) -> None:
    kernel = 2 * gaussian_process.kernels.Matern([0.5, 0.8], nu=1.5)
    theirs = gaussian_process.GaussianProcessRegressor(kernel, alpha=0.01, optimizer=None).fit(x, y)
    ours = GaussianProcessRegressor(
        "2 * matern(nu=1.5, lengthscale=[0.5, 0.8])", noise=0.01, mean="zero", optimize=False
    ).fit(x, y)
    assert ours.log_marginal_likelihood_value_ == pytest.approx(theirs.log_marginal_likelihood_value_)
    assert_allclose(ours.predict(x_test, return_std=True), theirs.predict(x_test, return_std=True))
    mean, covariance = theirs.predict(x_test, return_cov=True)
    for include_noise in (False, True):
        want = covariance + 0.01 * include_noise * np.eye(7)
        assert_allclose(ours.predict(x_test, return_cov=True, include_noise=include_noise)[1], want)
        assert_allclose(ours.predict(x_test, True, include_noise=include_noise)[1] ** 2, np.diag(want))
        samples = ours.sample_y(x_test, 20000, include_noise=include_noise)
        assert_allclose(samples.mean(axis=1), mean, atol=0.03)
        assert_allclose(samples.var(axis=1), np.diag(want), 0.05)
    assert_array_equal(ours.sample_y(x_test, 2, random_state=1), ours.sample_y(x_test, 2, random_state=1))
    assert not np.allclose(ours.sample_y(x_test, 2, random_state=None), ours.sample_y(x_test, 2))
    with pytest.raises(RuntimeError, match="at most one"):
        ours.predict(x_test, return_std=True, return_cov=True)


def test_feature_names_reach_the_model_file(x: krig.Array, y: krig.Array) -> None:
    frame = pd.DataFrame(x, columns=["a", "b"])
    estimator = GaussianProcessRegressor().fit(frame, pd.Series(y, name="yield"))
    loaded = krig.from_bytes(krig.to_bytes(estimator.posterior_))
    assert loaded.columns.targets == ("yield",)
    assert_allclose(loaded.predict_mean(frame[["b", "a"]]), estimator.predict(frame))

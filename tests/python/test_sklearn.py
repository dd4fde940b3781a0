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
from krig.sklearn import GaussianProcessClassifier, GaussianProcessRegressor

kernels = gaussian_process.kernels

# The checks fit noise, constants and single rows, of which krig rightly warns.
tolerant = pytest.mark.filterwarnings("ignore::krig.ModelWarning")


@tolerant
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        GaussianProcessRegressor(),
        GaussianProcessRegressor(alpha=0.01),
        GaussianProcessClassifier(),
        GaussianProcessClassifier(optimizer=None),
    ],
    ids=repr,
)
def test_check_estimator(estimator) -> None:
    results = check_estimator(estimator, on_skip=None)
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
    with pytest.raises(RuntimeError, match="most one"):
        ours.predict(x_test, return_std=True, return_cov=True)


def test_feature_names_reach_the_model_file(x: krig.Array, y: krig.Array) -> None:
    frame = pd.DataFrame(x, columns=["a", "b"])
    estimator = GaussianProcessRegressor().fit(frame, pd.Series(y, name="yield"))
    loaded = krig.from_bytes(krig.to_bytes(estimator.posterior_))
    assert loaded.columns.targets == ("yield",)
    assert_allclose(loaded.predict_mean(frame[["b", "a"]]), estimator.predict(frame))


@pytest.mark.parametrize(
    "kernel",
    [
        2 * kernels.Matern([0.5, 0.8], nu=0.7)
        + 3 * kernels.WhiteKernel(0.01)
        + kernels.WhiteKernel(0.02, "fixed"),
        kernels.RationalQuadratic(0.5, 2, alpha_bounds="fixed") * kernels.DotProduct(0.5) ** 2 + 0.3,
        (kernels.RBF(0.7) + kernels.RationalQuadratic(2, 0.5)) ** 2 * kernels.Matern(3, nu=np.inf),
        kernels.ExpSineSquared(0.7, 1.3) + kernels.DotProduct(),
    ],
    ids=str,
)
def test_scikit_learns_kernels_have_its_meaning(kernel, x, y, x_test) -> None:
    columns = 1 if "ExpSine" in str(kernel) else 2
    x, x_test, targets = x[:, :columns], x_test[:, :columns], np.c_[y, 5 - 3 * y**2]
    keywords = {"alpha": np.linspace(0.01, 0.02, len(y)), "normalize_y": True, "optimizer": None}
    ours = GaussianProcessRegressor(kernel, **keywords).fit(x, targets)
    theirs = gaussian_process.GaussianProcessRegressor(kernel, **keywords).fit(x, targets)
    for name in ("L_", "alpha_", "y_train_", "log_marginal_likelihood_value_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-7, 1e-9)
    for how in ("return_std", "return_cov"):
        for got, want in zip(*(each.predict(x_test, **{how: True}) for each in (ours, theirs)), strict=True):
            assert_allclose(got, want, 1e-7, 1e-9)
    # scikit-learn's gradient for a general nu is a finite difference.
    for got, want in zip(
        *(each.log_marginal_likelihood(kernel.theta + 0.1, True) for each in (ours, theirs)), strict=True
    ):
        assert_allclose(got, want, 1e-3 if "nu=0.7" in str(kernel) else 1e-7)


@pytest.mark.parametrize("classes", [2, 3])
def test_fits_end_where_scikit_learns_do(classes, x, y, x_test) -> None:
    kernel = kernels.ConstantKernel(1, (0.1, 1e4)) * kernels.RBF([1, 1])
    pair = [
        maker(kernel + kernels.WhiteKernel(), n_restarts_optimizer=1, random_state=0).fit(x, y)
        for maker in (GaussianProcessRegressor, gaussian_process.GaussianProcessRegressor)
    ]
    assert_allclose(*(each.kernel_.theta for each in pair), atol=1e-3)
    labels = np.array(list("abc"))[np.argsort(np.argsort(y)) * classes // len(y)]
    pair = [
        maker(kernels.ConstantKernel(9, "fixed") * kernels.RBF()).fit(x, labels)
        for maker in (GaussianProcessClassifier, gaussian_process.GaussianProcessClassifier)
    ]
    assert_allclose(*(each.kernel_.theta for each in pair), atol=1e-3)
    assert_allclose(*(each.predict_proba(x_test) for each in pair), atol=1e-3)
    assert_allclose(*(each.log_marginal_likelihood() for each in pair), 1e-6)


def test_what_cannot_be_translated_or_mixed_is_refused(x, y) -> None:
    for kernel in (
        kernels.PairwiseKernel(),
        kernels.RBF() ** 0.5,
        kernels.ExpSineSquared(),
        kernels.RBF() * kernels.WhiteKernel(),
    ):
        with pytest.raises(krig.Unsupported, match="cannot be translated|outermost sum"):
            GaussianProcessRegressor(kernel).fit(x, y)
    with pytest.raises(krig.InvalidArgument, match="alpha .* cannot go with noise"):
        GaussianProcessRegressor(alpha=0.1, noise=0.1).fit(x, y)


@tolerant
def test_both_take_text_and_dates(x, y) -> None:
    frame = pd.DataFrame(
        {"when": pd.date_range("2024-01-01", periods=len(y)), "site": np.where(x[:, 0] > 0, "east", "west")}
    )
    classifier = GaussianProcessClassifier().fit(frame, np.where(x[:, 0] > 0, "wet", "dry"))
    assert_array_equal(classifier.predict(frame) == "wet", x[:, 0] > 0)
    assert classifier.posterior_.columns.classes == ("dry", "wet")
    days = np.arange(len(y))[:, None]
    fitted = [
        GaussianProcessRegressor(kernels.RBF(3), alpha=0.1, optimizer=None).fit(X, y).predict(X)
        for X in (frame[["when"]], days)
    ]
    assert_allclose(*fitted)

"""Building, fitting and checking models."""

import inspect
import pickle
import re
from pathlib import Path
from typing import Any, get_origin

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import krig

HEADERS = Path(__file__).parents[2] / "include" / "krig"


@pytest.mark.parametrize(
    "text",
    [
        "2.5 * rbf(lengthscale=[0.5, 1.2]) + matern(nu=1.5, lengthscale=fixed(0.7), dims=[0])",
        "fixed(2) * (rq(lengthscale=1, alpha=3) + linear(dims=[1])) * periodic(lengthscale=2, period=3)",
        "polynomial(degree=3, offset=1) * 2 + constant(value=4) + cosine(period=2) + white(dims=[0])",
        "spectral_mixture(components=2, weight=[1, 2], frequency=[3, 4], bandwidth=[5, 6], dims=[0])",
        "wendland(smoothness=1, lengthscale=2, dims=[0]) * categorical(lengthscale=3, dims=[1])",
        "matern() * coregional(outputs=3, rank=1, w=[1, 2, 3], kappa=[4, 5, 6], dims=[2])",
        "rbf(derivative=1) + matern(derivative=1)",
        "polynomial() + wendland() + spectral_mixture() + coregional()",
    ],
)
def test_kernel_text_is_also_python(text: str) -> None:
    kernel = eval(text, dict(vars(krig)))
    assert kernel == krig.Kernel.parse(text) == krig.Kernel.parse(str(kernel))
    assert kernel != krig.rbf()


def test_kernel_parameters() -> None:
    kernel = np.float32(2) * krig.rbf(lengthscale=krig.fixed(np.array([3, 4])))
    assert [(p.value, p.fixed) for p in kernel.parameters()] == [(2, False), (3, True), (4, True)]
    assert kernel.with_parameters([5, 6, 7]).parameters().value("rbf.lengthscale[1]") == 7
    with pytest.raises(krig.InvalidArgument, match=r"rbf.lengthscale\[0\]"):
        kernel.parameters().value("period")


def test_fit_obeys_its_options(x: krig.Array, y: krig.Array) -> None:
    model = krig.GP(krig.rbf(lengthscale=0.5))
    free = model.fit(x, y, fit_options=krig.FitOptions(default_priors=False))
    assert free.summary.converged
    assert 0.002 < free.posterior.parameters().value("noise") < 0.03
    slope = free.posterior.log_marginal_likelihood_gradient().value("rbf.lengthscale")
    assert abs(slope) < 0.1
    options = krig.FitOptions(
        priors={"noise": krig.Prior.log_normal(np.log(0.05), 1e-3)},
        bounds={"rbf.lengthscale": krig.Bounds(upper=0.6)},
    )
    with pytest.warns(krig.ModelWarning, match="ended at its upper bound"):
        held = model.fit(x, y, krig.Options(precision="float32", threads=1), options)
    assert held.summary.precision == "float32"
    assert held.posterior.parameters().value("noise") == pytest.approx(0.05, rel=0.01)
    assert held.posterior.parameters().value("rbf.lengthscale") <= 0.6


def test_priors_match_scipy() -> None:
    for prior, twin in [
        (krig.Prior.normal(1, 2), stats.norm(1, 2)),
        (krig.Prior.log_normal(1, 2), stats.lognorm(2, scale=np.e)),
        (krig.Prior.gamma(3, 2), stats.gamma(3, scale=0.5)),
        (krig.Prior.half_cauchy(2), stats.halfcauchy(scale=2)),
    ]:
        assert prior.log_density(0.7) == pytest.approx(twin.logpdf(0.7))
        assert prior.log_density_slope(0.7) == pytest.approx(
            (twin.logpdf(0.70001) - twin.logpdf(0.69999)) / 2e-5
        )


def test_observations_and_scores(posterior: krig.Posterior, x_test: krig.Array) -> None:
    mean, variance = posterior.predict(x_test)
    y_test, own = mean + 0.1, np.linspace(0.1, 0.2, len(mean))
    for given, noise in [(None, 0.01), (own, own)]:
        observed = stats.norm(mean, np.sqrt(variance + noise))
        assert_allclose(posterior.predict_noisy(x_test, given).variance, observed.var())
        assert_allclose(posterior.predict_joint_noisy(x_test, given).variance, observed.var())
        assert_allclose(posterior.predict_interval(x_test, 0.8, noise=given), observed.interval(0.8))
        score = krig.score(posterior, x_test, y_test, given)
        assert (score.rmse, score.nlpd) == pytest.approx((0.1, -observed.logpdf(y_test).mean()))
    density = posterior.log_predictive_density(x_test, y_test)
    assert_allclose(density, stats.norm.logpdf(y_test, mean, np.sqrt(variance + 0.01)))
    errors = posterior.leave_one_out().mean - posterior.y
    assert krig.score_leave_one_out(posterior).rmse == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert krig.input_relevance(posterior).sum() == pytest.approx(1)


def test_conjugate_gradients(model: krig.GP, posterior: krig.Posterior, x_test: krig.Array) -> None:
    options = krig.Options(
        solver="cg", iterative=krig.IterativeOptions(tolerance=1e-8, preconditioner_rank=3)
    )
    iterative = model.condition(posterior.x, posterior.y, options)
    assert iterative.summary.iterative.preconditioner_rank == 3
    assert_allclose(iterative.predict_mean(x_test), posterior.predict_mean(x_test), atol=1e-7)
    cached = iterative.with_variance_cache(tolerance=0.01)
    assert cached.summary.iterative.variance_cache_rank > 0
    assert_allclose(cached.predict(x_test).variance, posterior.predict(x_test).variance, 0.01)
    assert abs(iterative.log_marginal_likelihood() - posterior.log_marginal_likelihood()) < (
        5 * iterative.log_marginal_likelihood_error()
    )


def test_mean_function(model: krig.GP, x: krig.Array, y: krig.Array, x_test: krig.Array) -> None:
    mean = krig.Mean.function("plane", lambda p: p @ [2, 3], lambda p: np.tile([2, 3], (len(p), 1)))
    got = (
        krig.GP(model.kernel, model.likelihood, mean)
        .condition(x, y + x @ [2, 3])
        .predict_with_gradient(x_test)
    )
    want = model.condition(x, y).predict_with_gradient(x_test)
    assert_allclose(got.mean, want.mean + x_test @ [2, 3])
    assert_allclose(got.mean_gradient, want.mean_gradient + [2, 3])
    assert krig.Mean.function("plane").name == "plane"
    with pytest.raises(ZeroDivisionError):
        krig.GP(mean=krig.Mean.function("raises", lambda p: 1 / 0)).fit(x, y)
    with pytest.raises(krig.InvalidArgument, match="must have"):
        krig.GP(mean=krig.Mean.function("short", lambda p: [1])).fit(x, y)


def test_gaussians_match_scipy(posterior: krig.Posterior, x_test: krig.Array) -> None:
    joint = posterior.predict_joint(x_test)
    for count in (20, 4):
        samples = joint.sample(count, seed=1)
        fitted = krig.Gaussian.from_samples(samples)
        assert_allclose(fitted.covariance, np.cov(samples), atol=1e-15)
        twin = stats.multivariate_normal(fitted.mean, fitted.covariance, allow_singular=True)
        assert_allclose(fitted.log_density(samples), twin.logpdf(samples.T))
        loss = krig.wasserstein2_loss(fitted, joint)
        stepped = samples - 0.5 * krig.gradient_by_samples(samples, loss)
        assert krig.wasserstein2(krig.Gaussian.from_samples(stepped), joint) ** 2 < loss.value
    root = krig.symmetric_sqrt(joint.covariance)
    assert_allclose(root @ root, joint.covariance, atol=1e-15)
    assert_array_equal(joint.marginal(np.array([3, 1])).mean, joint.mean[[3, 1]])
    assert_allclose(krig.nearest_positive_semidefinite([[1, 2], [2, 1]]), np.full((2, 2), 1.5))


def test_warnings_point_at_the_caller() -> None:
    with pytest.warns(krig.ModelWarning, match="jitter") as caught:
        posterior = krig.GP("rbf(lengthscale=1)", krig.GaussianLikelihood(0)).condition([0, 0], [1, 1])
    assert caught[0].filename == __file__
    assert [str(each.message) for each in caught] == list(posterior.summary.warnings)


@pytest.mark.parametrize(
    ("code", "error", "words"),
    [
        ("krig.Kernel.parse('rbf(')", krig.InvalidArgument, "kernel"),
        ("krig.rbf(lengthscale=-1)", ValueError, "lengthscale"),
        ("krig.rbf(lengthscale=[])", ValueError, "lengthscale is empty"),
        ("krig.rbf(dims=0)", TypeError, "dims must be a sequence, not int"),
        ("krig.rbf(dims=[0.5])", TypeError, "dims must be an integer, not float"),
        ("krig.rbf() + 1", TypeError, "unsupported operand"),
        ("krig.GP(None, 0.1)", TypeError, "likelihood must be a krig.Likelihood, not float"),
        ("krig.ExactGP(None, krig.PoissonLikelihood())", krig.InvalidArgument, "Gaussian"),
        ("krig.GP().fit(x, y, {'device': 'cpu'})", TypeError, "options must be a krig.Options, not dict"),
        ("krig.GP().fit(x, y, krig.Options(device='gpu'))", krig.InvalidArgument, "gpu"),
        ("krig.GP().fit(x, y, krig.Options(device='cuda:99'))", krig.DeviceError, "CUDA|GPU"),
        ("krig.GP().fit(x, y, krig.Options(seed=-1))", krig.InvalidArgument, "seed is out of range"),
        (
            "krig.GP().fit(x, y, None, krig.FitOptions(objective='loo'))",
            ValueError,
            "one of .* leave_one_out",
        ),
        ("krig.GP().fit(x, y, None, krig.FitOptions(restarts='no'))", TypeError, "True or False"),
        ("krig.GP().fit(x, y, krig.Options(progress=lambda p: False))", krig.Cancelled, "cancelled"),
        ("krig.GP().fit(x, y, krig.Options(progress=lambda p: 1 / 0))", ZeroDivisionError, "zero"),
        ("krig.GP().fit(None, y)", TypeError, "x must be an array"),
        ("krig.load('no-such-file.krig')", OSError, "no-such-file.krig"),
        ("krig.load('a\\0b')", krig.InvalidArgument, "null character"),
        ("krig.from_bytes(krig.to_bytes(posterior)[:-1])", krig.FileError, "truncated"),
        ("krig.save(krig.GP().fit(x, y), 'm.krig')", TypeError, "must be a krig.Posterior, not .*Fit"),
        ("krig.Mean.function('unknown')", krig.Unsupported, "unknown"),
        ("krig.Gaussian([0], [[-1]]).sample(1)", krig.NotPositiveDefinite, "semi-definite"),
        ("krig.Gaussian([0], [[1]]).sample(2**58)", krig.OutOfMemory, "out of memory"),
        ("krig.Gaussian.from_samples([1, 2, 3])", krig.InvalidArgument, "at least 2 samples"),
        ("krig.Posterior()", TypeError, "not made directly"),
    ],
)
def test_errors_name_their_cause(
    posterior: krig.Posterior, code: str, error: type[Exception], words: str
) -> None:
    with pytest.raises(error, match=words) as caught:
        eval(code, {"krig": krig, "posterior": posterior, "x": posterior.x, "y": posterior.y})
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), str(copy), vars(copy)) == (caught.type, str(caught.value), vars(caught.value))


def test_everything_public_is_documented_and_typed() -> None:
    assert (Path(krig.__file__).parent / "py.typed").exists()
    for name in krig.__all__:
        value: Any = getattr(krig, name)
        if get_origin(value):  # A type alias, which Python 3.10 takes for a class
            continue
        if inspect.isfunction(value) or inspect.isclass(value):
            assert value.__doc__, name
        for key, member in vars(value).items() if inspect.isclass(value) else ():
            if not key.startswith("_") and (callable(member) or isinstance(member, property)):
                assert member.__doc__, f"{name}.{key}"


def structs() -> dict[str, str]:
    text = "".join(path.read_text() for path in HEADERS.glob("*.hpp"))
    return dict(re.findall(r"^struct (\w+)[^;{]*\{\n(.*?)^\};", text, re.MULTILINE | re.DOTALL))


def test_fields_and_defaults_are_those_of_the_headers() -> None:
    functions = {
        "ExpectedImprovement": "log_expected_improvement",
        "ConfidenceBound": "upper_confidence_bound",
    }
    functions["Thompson"] = "thompson_sampling"
    functions["Hypervolume"] = "log_expected_hypervolume_improvement"
    compared = 0
    for name, body in structs().items():
        if name.endswith("Arguments"):
            name = name.removesuffix("Arguments")
            name = functions.get(name, re.sub(r"\B([A-Z])", r"_\1", name).lower())
        name = "Study" if name == "StudyOptions" else name
        # Spaces and trials are mappings.
        if name not in krig.__all__ or name in ("Space", "Trial"):
            continue
        parameters = inspect.signature(getattr(krig, name)).parameters
        for field, default in re.findall(r"^  [\w:<>, ]+ (\w+)(?:\{\}| = (.*?))?;", body, re.MULTILINE):
            # A suggestion unpacks as a pair, and its warnings are issued.
            if field == "communicator" or (name, field) == ("Suggestion", "warnings"):
                continue
            assert field in parameters, f"{name}.{field}"
            ours = parameters[field].default
            if ours is not inspect.Parameter.empty and re.fullmatch(r"true|false|[\d.e-]+", default):
                assert ours == float({"true": 1, "false": 0}.get(default, default)), f"{name}.{field}"
                compared += 1
    assert compared > 25


def test_a_long_series_takes_the_state_space_solver() -> None:
    x = np.linspace(0, 30, 300)
    gp = krig.GP("matern(lengthscale=1)", krig.GaussianLikelihood(0.1))
    posterior = gp.condition(x, np.sin(x), krig.Options(solver="state-space"))
    dense = gp.condition(x, np.sin(x), krig.Options(solver="cholesky"))
    assert posterior.summary.solver == gp.condition(x, x).summary.solver == "state-space"
    np.testing.assert_allclose(posterior.predict_mean(x), dense.predict_mean(x), atol=1e-10)


def test_the_summary_gives_its_reasons_and_idle_memory_is_released() -> None:
    x = np.linspace(0, 1, 300)
    summary = krig.GP("rbf(lengthscale=1)", krig.GaussianLikelihood(0.1)).condition(x, x).summary
    assert "too small" in summary.device_reason
    assert "memory" in summary.solver_reason
    assert not summary.iterative.float32_products
    assert krig.release_idle_memory() >= 8 * 300**2

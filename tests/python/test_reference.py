"""The reference values of tests/data, through the Python API."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import krig

FOLDER = Path(__file__).parents[1] / "data" / "reference"


def cases(prefix: str) -> pytest.MarkDecorator:
    paths = sorted(FOLDER.glob(f"{prefix}*.json"))
    assert paths
    return pytest.mark.parametrize(
        "case", [pytest.param(json.loads(p.read_text()), id=p.stem) for p in paths]
    )


@pytest.fixture(params=["cpu", "cuda"])
def options(request: pytest.FixtureRequest) -> krig.Options:
    if request.param == "cuda" and not any(not gpu.problem for gpu in krig.system_info().gpus):
        pytest.skip("no GPU")
    return krig.Options(device=request.param)


def check(case: dict[str, Any], **results: Any) -> None:
    for key, got in results.items():
        want = np.asarray(case["expected"][key])
        assert np.shape(got) == want.shape, key
        assert np.abs(got - want).max() <= case["tolerance"] * max(1, np.abs(want).max()), key


def condition(case: dict[str, Any], options: krig.Options) -> krig.Posterior:
    noise = case["noise"]
    likelihood = krig.GaussianLikelihood.per_row(noise) if np.ndim(noise) else krig.GaussianLikelihood(noise)
    mean = krig.Mean.constant(case["mean"])
    return krig.ExactGP(case["kernel"], likelihood, mean).condition(case["x"], case["y"], options)


@cases("exact")
def test_exact(case: dict[str, Any], options: krig.Options) -> None:
    posterior = condition(case, options)
    assert posterior.summary.device.startswith(options.device)
    mean, variance = posterior.predict(case["x_test"])
    slopes = posterior.predict_with_gradient(case["x_test"])
    gradient = [parameter.value for parameter in posterior.log_marginal_likelihood_gradient()]
    check(
        case,
        log_marginal_likelihood=posterior.log_marginal_likelihood(),
        gradient=gradient[:-1],
        gradient_mean=gradient[-1],
        mean=mean,
        variance=variance,
        covariance=posterior.predict_joint(case["x_test"]).covariance,
        dmean_dx=slopes.mean_gradient,
        dvariance_dx=slopes.variance_gradient,
        loo_mean=posterior.leave_one_out().mean,
        loo_variance=posterior.leave_one_out().variance,
    )


@cases("fantasy")
def test_fantasy(case: dict[str, Any], options: krig.Options) -> None:
    fantasy = condition(case, options).fantasize(
        case["x_new"], np.transpose(case["y_new"]), case.get("noise_new")
    )
    mean, variance = fantasy.predict(case["x_test"])
    by_mean = fantasy.gradient(case["x_test"], np.ones_like(mean))
    by_variance = fantasy.gradient(case["x_test"], variance_weights=np.ones_like(variance))
    check(
        case,
        fantasy_mean=mean.T,
        fantasy_variance=variance,
        dsum_mean_dx_new=by_mean.x_new,
        dsum_mean_dy_new=by_mean.y_new.T,
        dsum_variance_dx_new=by_variance.x_new,
    )


@cases("icm")
def test_several_outputs(case: dict[str, Any], options: krig.Options) -> None:
    outputs, rank = np.shape(case["w"])
    between = krig.coregional(outputs=outputs, rank=rank, w=case["w"], kappa=case["kappa"])
    model = krig.ExactGP(krig.Kernel.parse(case["kernel"]) * between, krig.GaussianLikelihood(case["noise"]))
    posterior = model.condition(np.c_[case["x"], case["task"]], case["y"], options)
    mean, variance = posterior.predict(np.c_[case["x_test"], case["task_test"]])
    check(case, log_marginal_likelihood=posterior.log_marginal_likelihood(), mean=mean, variance=variance)


@cases("laplace")
def test_labels(case: dict[str, Any], options: krig.Options) -> None:
    labels = np.array(case["y"], dtype=bool)
    posterior = krig.GP(case["kernel"], krig.BernoulliLikelihood()).condition(case["x"], labels, options)
    mean, variance = posterior.predict(case["x_test"])
    check(case, log_marginal_likelihood=posterior.log_marginal_likelihood(), mean=mean, variance=variance)


@cases("sgpr")
def test_inducing_points(case: dict[str, Any], options: krig.Options) -> None:
    model = krig.SparseGP(case["kernel"], krig.GaussianLikelihood(case["noise"]), case["z"])
    posterior = model.condition(case["x"], case["y"], options)
    mean, variance = posterior.predict(case["x_test"])
    check(case, bound=posterior.log_marginal_likelihood(), mean=mean, variance=variance)


@cases("gaussians")
def test_gaussians(case: dict[str, Any], options: krig.Options) -> None:
    p, q = (krig.Gaussian(case[f"mean_{side}"], case[f"covariance_{side}"], options) for side in "pq")
    assert (p.rank(), q.rank()) == (case["rank_p"], case["rank_q"])
    assert krig.kl_divergence(p, q) == pytest.approx(case["expected"]["kl_pq"] or np.inf)
    check(case, wasserstein2=krig.wasserstein2(p, q), wasserstein2_squared=krig.wasserstein2_loss(p, q).value)

"""The package's names, as python_names.json recorded them from the release."""

import inspect
import json
import pickle
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import krig
import krig.sklearn

NAMES = json.loads((Path(__file__).parent / "python_names.json").read_text())


def find(path: str) -> Any:
    found = krig
    for name in path.split("."):
        found = getattr(found, name)
    return found


def expect_parameters(function: Any, released: list[str]) -> None:
    """Each is "name", "name=default", or "name=..." for any default. Those after "*" are keywords."""
    now = inspect.signature(function).parameters
    by_place = released[: released.index("*")] if "*" in released else released
    positional = [name for name, each in now.items() if each.kind is each.POSITIONAL_OR_KEYWORD]
    assert positional[: len(by_place)] == [entry.partition("=")[0] for entry in by_place]
    defaults = dict(entry.partition("=")[::2] for entry in released if entry != "*")
    for name, default in defaults.items():
        assert now[name].kind in (now[name].POSITIONAL_OR_KEYWORD, now[name].KEYWORD_ONLY)
        assert not default or now[name].default is not now[name].empty, name
        assert default in ("", "...", repr(now[name].default)), name
    added = [each for name, each in now.items() if name not in defaults]
    assert all(each.default is not each.empty for each in added)


@pytest.mark.parametrize("path", NAMES)
def test_name(path: str) -> None:
    found, released = find(path), NAMES[path]
    assert "." in path or path in krig.__all__
    if "parameters" in released:
        expect_parameters(found, released["parameters"])
    if "tuple" in released:  # Unpacking needs exactly these.
        assert list(found._fields) == released["tuple"]
    assert set(released.get("fields", ())) <= set(getattr(found, "__dataclass_fields__", ()))
    assert set(released.get("bases", ())) <= {base.__name__ for base in getattr(found, "__mro__", ())}
    for name in released.get("properties", ()):
        assert hasattr(found, name) and not callable(getattr(found, name))
    for name, parameters in released.get("methods", {}).items():
        expect_parameters(getattr(found, name), parameters)


def test_words_for_enumerations() -> None:
    x = np.array([[0, 0], [0, 1], [1, 0], [1, 1.0]])
    y = [0, 1, 1, 1]
    gp = krig.GP("rbf(lengthscale=1)", krig.GaussianLikelihood(0.1))
    for solver in ("cholesky", "cg", "kronecker"):
        summary = gp.condition(x, y, krig.Options(device="cpu", precision="float64", solver=solver)).summary
        assert (summary.method, summary.device, summary.solver) == ("exact", "cpu", solver)
    assert gp.condition(x, y, krig.Options(precision="float32")).summary.requested_precision == "float32"
    assert krig.GP(gp.kernel, krig.BernoulliLikelihood()).condition(x, y).summary.method == "laplace"
    assert krig.SparseGP(gp.kernel, gp.likelihood, 2).condition(x, y).summary.method == "sgpr"
    likelihoods = ("Gaussian", "Heteroskedastic", "StudentT", "Bernoulli", "Poisson")
    kinds = [find(name + "Likelihood")().kind for name in likelihoods]
    assert kinds == ["gaussian", "heteroskedastic", "student_t", "bernoulli", "poisson"]
    for kind in ("automatic", "zero", "constant", "linear", "quadratic"):
        assert find("Mean." + kind)().kind == kind

    posterior = gp.condition(x, y)
    for layout in ("shared", "per_set", "per_sample"):
        assert posterior.fantasize(x[:1], [1]).predict(x, layout).mean.shape == (4, 1)
    for goal, sign in (("maximize", 1), ("minimize", -1)):
        bound = krig.upper_confidence_bound(posterior, krig.Box(x[0], x[3]), goal=goal, deviations=0)
        assert bound.value(x) == pytest.approx(sign * posterior.predict_mean(x))
    held = krig.GP("fixed(1) * rbf(lengthscale=fixed(1))", krig.GaussianLikelihood(krig.fixed(0.1)))
    for objective in ("marginal_likelihood", "leave_one_out"):
        assert held.fit(x, y, fit_options=krig.FitOptions(objective=objective)).summary.rows == 4


def test_operators_and_attributes() -> None:
    kernel = None * krig.rbf() + krig.linear() * krig.white() * krig.fixed(2)
    assert kernel == krig.Kernel.parse(str(kernel)) == pickle.loads(pickle.dumps(kernel))
    one = krig.identity_operator(2)
    assert list((2 * one + one * 3) @ [1, 2]) == [5, 10]
    singular = krig.NotPositiveDefinite("cause", 2, 3)
    assert (singular.item, singular.pivot, krig.OutOfMemory("cause", 8).bytes_needed) == (2, 3, 8)
    assert krig.__version__ == krig.version()

    regressor = krig.sklearn.GaussianProcessRegressor("rbf(lengthscale=1)", noise=0.1, optimize=False)
    regressor.fit([[0], [1]], [0, 1])
    assert (regressor.kernel_, regressor.noise_, regressor.n_features_in_) == (
        regressor.posterior_.kernel,
        0.1,
        1,
    )

import numpy as np
import pytest

import krig


@pytest.fixture
def x() -> krig.Array:
    return np.random.default_rng(0).uniform(-1, 1, (30, 2))


@pytest.fixture
def y(x: krig.Array) -> krig.Array:
    return np.sin(3 * x[:, 0]) + x[:, 1] ** 2 + 0.1 * np.random.default_rng(1).normal(size=len(x))


@pytest.fixture
def x_test() -> krig.Array:
    return np.random.default_rng(2).uniform(-1, 1, (7, 2))


@pytest.fixture
def model() -> krig.GP:
    return krig.ExactGP(1.5 * krig.rbf(lengthscale=[0.5, 0.8]), krig.GaussianLikelihood(0.01))


@pytest.fixture
def posterior(model: krig.GP, x: krig.Array, y: krig.Array) -> krig.Posterior:
    return model.condition(x, y)

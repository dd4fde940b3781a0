"""Structured covariances against NumPy's dense algebra."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import krig


def test_an_expression_matches_its_dense_twin() -> None:
    rng = np.random.default_rng(0)
    x, root, variances, b = (
        rng.normal(size=4),
        rng.normal(size=(8, 2)),
        rng.uniform(size=8),
        rng.normal(size=8),
    )
    between = [[2, 1], [1, 3]]
    a = (
        krig.kronecker(krig.kernel_operator(krig.rbf(lengthscale=1), x), krig.dense_operator(between))
        + np.float64(2) * krig.low_rank_operator(root)
        + krig.diagonal_operator(variances)
    )
    dense = (
        np.kron(np.exp(-0.5 * np.subtract.outer(x, x) ** 2), between) + 2 * root @ root.T + np.diag(variances)
    )
    assert (a.size, a.device, a.precision) == (8, "cpu", "float64")
    a = a.with_options(krig.Options(solver="cholesky"))
    assert not a.is_iterative()
    assert_allclose(a.to_dense(), dense)
    assert_allclose(a.diagonal(), np.diag(dense))
    assert_allclose(a @ b, dense @ b, strict=True)
    assert_allclose(a.solve(root), np.linalg.solve(dense, root))
    assert_allclose(a.inverse() @ b, np.linalg.solve(dense, b))
    assert a.log_determinant() == pytest.approx((np.linalg.slogdet(dense)[1], 0))
    factor = a.root_multiply(np.eye(a.root_size()))
    assert_allclose(factor @ factor.T, dense)
    assert_allclose(a.sample(10000).var(axis=1), np.diag(dense), 0.06)

    gradient = a.gradient(b, variances)
    assert_allclose(gradient.u, dense @ variances)
    step = 1e-6 * np.abs(a.parameters())
    ahead, behind = (b @ (a.with_parameters(a.parameters() + s) @ variances) for s in (step, -step))
    assert gradient.parameters @ step == pytest.approx((ahead - behind) / 2, rel=1e-5)


def test_matrix_free_solve(model: krig.GP, posterior: krig.Posterior, x: krig.Array, y: krig.Array) -> None:
    options = krig.Options(solver="cg", iterative=krig.IterativeOptions(tolerance=1e-9))
    kernel = krig.matrix_free_operator(model.kernel, x, options)
    noisy = kernel + 0.01 * krig.identity_operator(len(x))
    assert noisy.is_iterative()
    assert_allclose(kernel @ noisy.solve(y), posterior.predict_mean(x), atol=1e-6)
    with pytest.raises(krig.NotPositiveDefinite):
        krig.diagonal_operator([1, 0]).solve([1, 1])


def test_models_build_operators_and_a_border_is_an_update() -> None:
    rng = np.random.default_rng(0)
    x, y, at = rng.normal(size=9), rng.normal(size=9), rng.normal(size=4)
    gp = krig.ExactGP(krig.rbf(lengthscale=1), krig.GaussianLikelihood(0.1))

    def kernel(a, b):
        return np.exp(-0.5 * np.subtract.outer(a, b) ** 2)

    dense = kernel(x, x) + 0.1 * np.eye(9)
    assert_allclose(gp.covariance(x).to_dense(), dense)
    assert_allclose(gp.likelihood.noise_operator(9).to_dense(), 0.1 * np.eye(9))
    a = gp.condition(x[:6], y[:6]).training_covariance()
    a = a.bordered(dense[:6, 6], dense[6, 6]).bordered(dense[:7, 7:], dense[7:, 7:])
    assert_allclose(a.solve(y), np.linalg.solve(dense, y))
    latent = kernel(at, at) - kernel(at, x) @ np.linalg.solve(dense, kernel(x, at))
    assert_allclose(gp.condition(x, y).latent_covariance(at) @ y[:4], latent @ y[:4])
    with pytest.raises(krig.Unsupported, match="poisson"):
        krig.PoissonLikelihood().noise_operator(3)

"""The workloads of workloads.cpp in other libraries."""

from __future__ import annotations

import ctypes
import math
import os
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from cases import NOISE, Array, Case, Peer, Work, normal_matrix

PRODUCT_CHUNK = 256  # Rows of K at a time


def krig_step(case: Case) -> Work:
    """Through the public Python API, as the peers are."""
    import krig

    if case.size("bits") == 256:  # hwy::DisableTargets, for all that are wider than AVX2
        ctypes.CDLL(krig._core.__file__)["_ZN3hwy14DisableTargetsEl"](ctypes.c_int64(511))
    each = np.full(case.d, case.lengthscale)
    kernel = 1.0 * krig.matern(nu=2.5, lengthscale=each)
    if case.size("terms") == 4:
        kernel += 0.5 * krig.rbf(lengthscale=each) + 0.25 * krig.matern(nu=1.5, lengthscale=each)
        kernel += 0.125 * krig.rq(lengthscale=case.lengthscale, alpha=1.0)
    model = krig.ExactGP(kernel, krig.GaussianLikelihood(NOISE), krig.Mean.zero())
    options = krig.Options(device=case.device, solver="cholesky", threads=len(os.sched_getaffinity(0)))
    x, y = case.sample(case.size("n"), 0)
    scales = [parameter.value for parameter in model.condition(x[:2], y[:2], options).parameters()]

    def work() -> Any:
        posterior = model.condition(x, y, options)
        gradient = posterior.log_marginal_likelihood_gradient()
        return posterior.log_marginal_likelihood() + sum(
            slope.value * scale for slope, scale in zip(gradient, scales, strict=False)
        )

    return work


def libkriging_model(case: Case) -> Any:
    """Its Matérn is a product over columns, and its variance and mean are profiled out, so its answers differ."""
    import pylibkriging

    x, y = case.sample(case.size("n"), 0)
    given = {"theta": np.full((1, case.d), case.lengthscale), "sigma2": 1.0, "nugget": NOISE}
    return pylibkriging.Kriging(
        y, np.asfortranarray(x), "matern5_2", optim="none", parameters=given, noise="nugget"
    )


def libkriging_step(case: Case) -> Work:
    model = libkriging_model(case)
    theta = np.append(np.full(case.d, case.lengthscale), 1 / (1 + NOISE))
    return lambda: model.logLikelihoodFun(theta, return_grad=True)[0] * math.nan


def libkriging_predict(case: Case) -> Work:
    model = libkriging_model(case)
    x_test = np.asfortranarray(case.sample(case.size("m"), 1)[0])
    return lambda: model.predict(x_test)[0].sum() * math.nan


def sklearn_model(case: Case) -> Any:
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    each = np.full(case.d, case.lengthscale)
    kernel = 1.0 * kernels.Matern(each, nu=2.5)
    if case.size("terms") == 4:
        kernel += 0.5 * kernels.RBF(each) + 0.25 * kernels.Matern(each, nu=1.5)
        kernel += 0.125 * kernels.RationalQuadratic(case.lengthscale, 1.0)
    model = GaussianProcessRegressor(kernel + kernels.WhiteKernel(NOISE), alpha=0, optimizer=None)
    return model.fit(*case.sample(case.size("n"), 0))


def sklearn_step(case: Case) -> Work:
    model = sklearn_model(case)
    theta = model.kernel_.theta

    def work() -> Any:
        value, gradient = model.log_marginal_likelihood(theta, eval_gradient=True, clone_kernel=False)
        return value + gradient.sum()

    return work


def sklearn_predict(case: Case) -> Work:
    model = sklearn_model(case)
    x_test, _ = case.sample(case.size("m"), 1)

    def work() -> Any:
        mean, deviation = model.predict(x_test, return_std=True)
        return mean.sum() + (deviation**2 - NOISE).sum()

    return work


def sklearn_fit(case: Case) -> Work:
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    train, test = (
        np.loadtxt(Path(case.data) / f"{case.text('data')}-{part}.csv", delimiter=",", skiprows=1)
        for part in ("train", "test")
    )
    centre, spread = train[:, :-1].mean(axis=0), train[:, :-1].std(axis=0)
    kernel = 1.0 * kernels.Matern(np.ones(len(centre)), nu=2.5) + kernels.WhiteKernel(1.0)

    def work() -> float:
        model = GaussianProcessRegressor(kernel, normalize_y=True)
        model.fit((train[:, :-1] - centre) / spread, train[:, -1])
        mean, deviation = model.predict((test[:, :-1] - centre) / spread, return_std=True)
        error = mean - test[:, -1]
        case.counters["rmse"] = math.sqrt(np.mean(error**2))
        case.counters["nlpd"] = np.mean(np.log(2 * np.pi * deviation**2) + (error / deviation) ** 2) / 2
        return math.nan

    return work


def tensor(case: Case, values: Array) -> Any:
    import torch

    return torch.as_tensor(values, device=case.device)


def gpytorch_model(case: Case) -> Any:
    import gpytorch
    import torch
    from gpytorch import kernels

    torch.set_default_dtype(torch.float64)

    def scaled(variance: float, kernel: Any) -> Any:
        kernel.lengthscale = case.lengthscale
        return kernels.ScaleKernel(kernel).initialize(outputscale=variance)

    kernel = scaled(1.0, kernels.MaternKernel(2.5, ard_num_dims=case.d))
    if case.size("terms") == 4:
        kernel += scaled(0.5, kernels.RBFKernel(ard_num_dims=case.d))
        kernel += scaled(0.25, kernels.MaternKernel(1.5, ard_num_dims=case.d))
        kernel += scaled(0.125, kernels.RQKernel().initialize(alpha=1.0))
    x, y = (tensor(case, values) for values in case.sample(case.size("n"), 0))
    likelihood = gpytorch.likelihoods.GaussianLikelihood().initialize(noise=NOISE)

    def forward(self: Any, points: Any) -> Any:
        return gpytorch.distributions.MultivariateNormal(points.new_zeros(len(points)), self.kernel(points))

    model = type("Model", (gpytorch.models.ExactGP,), {"forward": forward})(x, y, likelihood)
    model.kernel = kernel
    return model.to(case.device)


def exactly(work: Work, gradients: bool = False) -> Work:
    """GPyTorch's defaults approximate above 800 points; these settings give krig's answer."""
    import torch
    from gpytorch import settings

    def run() -> Any:
        with ExitStack() as stack:
            stack.enter_context(settings.max_cholesky_size(10**9))
            stack.enter_context(settings.max_root_decomposition_size(10**9))
            stack.enter_context(settings.fast_pred_var())
            stack.enter_context(torch.set_grad_enabled(gradients))
            return work()

    return run


def gpytorch_step(case: Case) -> Work:
    import gpytorch
    import torch

    model = gpytorch_model(case).train()
    objective = gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)
    raw = [(value, constraint) for _, value, constraint in model.named_parameters_and_constraints()]
    # From gradients by softplus⁻¹ of the parameters to gradients by their logarithms.
    scales = torch.cat([(c.transform(p) / torch.sigmoid(p)).detach().flatten() for p, c in raw])

    def work() -> Any:
        value = objective(model(*model.train_inputs), model.train_targets) * case.size("n")
        gradients = torch.autograd.grad(value, [p for p, _ in raw])
        return value.detach() + torch.cat([g.flatten() for g in gradients]) @ scales

    return exactly(work, gradients=True)


def moments(distribution: Any) -> Any:
    return distribution.mean.sum() + distribution.variance.sum()


def gpytorch_predict(case: Case) -> Work:
    model = gpytorch_model(case).eval()
    x_test = tensor(case, case.sample(case.size("m"), 1)[0])
    exactly(lambda: moments(model(x_test[:1])))()  # Builds the caches
    return exactly(lambda: moments(model(x_test)))


def gpytorch_fantasy(case: Case) -> Work:
    model = gpytorch_model(case).eval()
    x_test = tensor(case, case.sample(128, 1)[0])
    x_new, y_new = (tensor(case, values) for values in case.sample(1, 2))
    exactly(lambda: moments(model(x_test)))()
    return exactly(lambda: moments(model.get_fantasy_model(x_new, y_new)(x_test)))


def gpytorch_stream(case: Case) -> Work:
    start = gpytorch_model(case).eval()
    x_test = tensor(case, case.sample(1, 1)[0])
    x_new, y_new = (tensor(case, values) for values in case.sample(case.size("updates"), 2))
    exactly(lambda: moments(start(x_test)))()

    def work() -> Any:
        model, total = start, 0.0
        for k in range(len(x_new)):
            model = model.get_fantasy_model(x_new[k : k + 1], y_new[k : k + 1])
            if case.size("predict"):
                total += model(x_test).variance[0]
        return total

    return exactly(work)


def torch_fantasy_batch(case: Case) -> Work:
    """krig's bordered method under autograd, since GPyTorch's own copies the factor for every sample."""
    import torch

    def kernel(a: Any, b: Any) -> Any:
        squares = (a**2).sum(-1)[..., None] + (b**2).sum(-1)[..., None, :] - 2 * a @ b.mT
        r = (5 * squares.clamp_min(1e-300)).sqrt() / case.lengthscale
        return (1 + r + r**2 / 3) * (-r).exp()

    def noisy(a: Any) -> Any:
        return kernel(a, a) + NOISE * tensor(case, np.eye(a.shape[-2]))

    def solve(lower: Any, right: Any) -> Any:
        return torch.linalg.solve_triangular(lower, right, upper=False)

    x, y = (tensor(case, values) for values in case.sample(case.size("n"), 0))
    x_test = tensor(case, case.sample(128, 1)[0])
    x_new = tensor(case, case.sample(128, 2)[0]).requires_grad_()
    targets = tensor(case, normal_matrix(128, case.size("samples"), 9, 1)).view(32, 4, -1)
    factor = torch.linalg.cholesky(noisy(x))
    z = solve(factor, y[:, None])

    def work() -> Any:
        sets = x_new.view(32, 4, -1)
        border = solve(factor, kernel(x, x_new)).T.reshape(32, 4, -1)
        probe = solve(factor, kernel(x, x_test))
        corner = torch.linalg.cholesky(noisy(sets) - border @ border.mT)
        cross = solve(corner, kernel(sets, x_test) - border @ probe)
        mean = probe.T @ z + cross.mT @ solve(corner, targets - border @ z)
        total = mean.sum() + (1 - (probe**2).sum(0) - (cross**2).sum(1)).sum()
        return total.detach() + torch.autograd.grad(total, x_new)[0].sum()

    return work


def jax_step(case: Case) -> Work:
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    x, y = (jnp.asarray(values) for values in case.sample(case.size("n"), 0))

    def squared(points: Any) -> Any:
        norms = (points**2).sum(axis=1)
        distances = norms[:, None] + norms - 2 * points @ points.T
        return jnp.where(jnp.eye(len(points), dtype=bool), 1e-300, jnp.maximum(distances, 1e-300))

    def objective(logs: Any, x: Any, y: Any) -> Any:
        p = jax.tree.map(jnp.exp, logs)
        r = jnp.sqrt(5 * squared(x / p["scales"][0]))
        k = p["variances"][0] * (1 + r + r**2 / 3) * jnp.exp(-r)
        if case.size("terms") == 4:
            r = jnp.sqrt(3 * squared(x / p["scales"][2]))
            k += p["variances"][1] * jnp.exp(-squared(x / p["scales"][1]) / 2)
            k += p["variances"][2] * (1 + r) * jnp.exp(-r)
            k += p["variances"][3] * (1 + squared(x / p["scales"][3]) / (2 * p["alpha"])) ** -p["alpha"]
        factor = jnp.linalg.cholesky(k + p["noise"] * jnp.eye(len(x)))
        z = jax.scipy.linalg.solve_triangular(factor, y, lower=True)
        return -(z @ z + len(x) * math.log(2 * math.pi)) / 2 - jnp.log(jnp.diag(factor)).sum()

    def total(logs: Any, x: Any, y: Any) -> Any:
        value, gradient = jax.value_and_grad(objective)(logs, x, y)
        return value + sum(leaf.sum() for leaf in jax.tree.leaves(gradient))

    scales = np.full((4, case.d), case.lengthscale)
    values = {"scales": scales, "variances": 0.5 ** np.arange(4), "alpha": 1.0, "noise": NOISE}
    logs = jax.tree.map(jnp.log, values)
    compiled = jax.jit(total).lower(logs, x, y).compile()
    return lambda: compiled(logs, x, y)


def product_inputs(case: Case) -> tuple[Array, Array]:
    x, _ = case.sample(case.size("n"), 0)
    return x * (math.sqrt(5) / case.lengthscale), normal_matrix(len(x), case.size("columns"), 9, 1)


def numpy_product(case: Case) -> Work:
    x, v = product_inputs(case)
    norms = (x**2).sum(axis=1)

    def work() -> Any:
        out = np.empty_like(v)
        for first in range(0, len(x), PRODUCT_CHUNK):
            rows = slice(first, first + PRODUCT_CHUNK)
            s = np.maximum(norms[rows, None] + norms - 2 * x[rows] @ x.T, 0)
            r = np.sqrt(s)
            out[rows] = ((1 + r + s / 3) * np.exp(-r)) @ v
        return np.linalg.norm(out)

    return work


def keops_product(case: Case) -> Work:
    from pykeops.torch import LazyTensor

    x, v = (tensor(case, values) for values in product_inputs(case))

    def times(points: Any, columns: Any) -> Any:
        s = LazyTensor(points[:, None]).sqdist(LazyTensor(points[None]))
        r = s.sqrt()
        return (((1 + r + s / 3) * (-r).exp()) @ columns).norm()

    times(x[:8], v[:8])  # Compiles
    return lambda: times(x, v)


PEERS: dict[str, dict[str, Peer]] = {
    "krig": {"step": krig_step},
    "pylibkriging": {"step": libkriging_step, "predict": libkriging_predict},
    "scikit-learn": {"step": sklearn_step, "predict": sklearn_predict, "fit": sklearn_fit},
    "gpytorch": {
        "step": gpytorch_step,
        "predict": gpytorch_predict,
        "fantasy": gpytorch_fantasy,
        "stream": gpytorch_stream,
    },
    "torch": {"fantasy_batch": torch_fantasy_batch},
    "jax": {"step": jax_step},
    "numpy": {"product": numpy_product},
    "pykeops": {"product": keops_product},
}

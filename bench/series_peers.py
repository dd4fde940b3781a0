"""The workloads of series.cpp in celerite2 and tinygp, both compiled by JAX."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from cases import NOISE, Case, Peer, Work, normal_matrix

# celerite2's Matérn-3/2 is a limit as this goes to 0. Its default of 0.01 does not give krig's answer.
MATERN_EPSILON = 1e-5


def compiled(case: Case, function: Callable[[Any, Any, Any], Any]) -> Work:
    """The function takes the parameters, the times and the targets."""
    import jax

    n = case.size("n")
    t = np.cumsum(0.5 + np.fmod(0.6180339887 * np.arange(n), 1))
    y = np.sin(t / 20) + normal_matrix(n, 1, 1, 0.2)[:, 0]
    values = {"noise": NOISE, "variance": 1.0, "lengthscale": 20.0}
    cycles = [(0.5, 200.0, 24.0), (0.25, 400.0, 168.0)] if case.text("kernel") == "sum" else []
    jax.config.update("jax_enable_x64", True)
    arguments = jax.device_put(({**values, "cycles": cycles}, t, y))
    ready = jax.jit(function).lower(*arguments).compile()
    return lambda: ready(*arguments)


def step_of(case: Case, likelihood: Callable[[Any, Any, Any], Any]) -> Work:
    import jax

    def total(p: Any, t: Any, y: Any) -> Any:
        value, gradient = jax.value_and_grad(likelihood)(p, t, y)
        return value + sum(jax.tree.leaves(jax.tree.map(lambda a, b: a * b, p, gradient)))

    return compiled(case, total)


def celerite_step(case: Case) -> Work:
    import jax

    jax.config.update("jax_enable_x64", True)
    from celerite2.jax import GaussianProcess, terms

    def likelihood(p: Any, t: Any, y: Any) -> Any:
        kernel = terms.Matern32Term(sigma=p["variance"] ** 0.5, rho=p["lengthscale"], eps=MATERN_EPSILON)
        for variance, lengthscale, period in p["cycles"]:
            kernel += terms.ComplexTerm(a=variance, b=0.0, c=1 / lengthscale, d=2 * math.pi / period)
        return GaussianProcess(kernel, t, diag=p["noise"]).log_likelihood(y)

    work = step_of(case, likelihood)
    # With these six states its gradient differs from run to run, so there is no answer to compare.
    return (lambda: float(work()) * math.nan) if case.text("kernel") == "sum" else work


def tinygp_model(case: Case, p: Any, t: Any) -> Any:
    from tinygp import GaussianProcess
    from tinygp.kernels import quasisep

    matern = quasisep.Matern52 if case.text("kernel") == "matern52" else quasisep.Matern32
    kernel = matern(scale=p["lengthscale"], sigma=p["variance"] ** 0.5)
    return GaussianProcess(kernel, t, diag=p["noise"], assume_sorted=True)


def tinygp_step(case: Case) -> Work:
    return step_of(case, lambda p, t, y: tinygp_model(case, p, t).log_probability(y))


def tinygp_predict(case: Case) -> Work:
    def total(p: Any, t: Any, y: Any) -> Any:
        posterior = tinygp_model(case, p, t).condition(y, diag=0.0).gp
        return posterior.mean.sum() + posterior.variance.sum()

    return compiled(case, total)


PEERS: dict[str, dict[str, Peer]] = {
    "celerite2": {"series_step": celerite_step},
    "tinygp": {"series_step": tinygp_step, "series_predict": tinygp_predict},
}

"""The workloads of vecchia.cpp in GPBoost. Each takes seconds, and so is timed once."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from cases import NOISE, Array, Case, Peer, Work, normal_matrix

STRIDE = 7919


def places_of(case: Case, part: str = "train") -> tuple[Array, Array]:
    table = np.loadtxt(f"{case.data}/{case.text('data')}-{part}.csv.gz", delimiter=",", skiprows=1)
    rows = case.size("rows", len(table)) if part == "train" else len(table)
    table = table[np.arange(rows) * STRIDE % len(table)]
    x = table[:, :-1] + 1e-4 * normal_matrix(rows, table.shape[1] - 1, 0, 0.5)
    return x, table[:, -1] - table[:, -1].mean()


def model_of(case: Case, x: Array) -> tuple[Any, Array]:
    """The model, and its noise, variance and lengthscales."""
    import gpboost

    is_map = x.shape[1] == 2
    model = gpboost.GPModel(
        gp_coords=x,
        cov_function="matern" if is_map else "matern_ard",
        cov_fct_shape=1.5 if is_map else 2.5,
        gp_approx="vecchia",
        num_neighbors=case.size("neighbours", 30),
        vecchia_ordering="none",
        num_parallel_threads=1,
    )
    return model, np.array([NOISE, 4, 0.1] if is_map else [NOISE, 1, *[2] * x.shape[1]])


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def measured(case: Case, seconds: float, check: float = math.nan) -> Work:
    case.counters["ms"] = 1e3 * seconds
    return lambda: check


def step(case: Case) -> Work:
    """One L-BFGS iteration, as the difference of two fits. With ARD it finds new neighbours up to the fourth."""
    x, y = places_of(case)
    fewer = 1 if x.shape[1] == 2 else 4

    def fit(iterations: int) -> tuple[float, int]:
        model, parameters = model_of(case, x)
        settings = {"maxit": iterations, "init_cov_pars": parameters, "optimizer_cov": "lbfgs"}
        return timed(lambda: model.fit(y, params=settings))[0], model._get_num_optim_iter()

    (short, few), (long, many) = fit(fewer), fit(fewer + 2)
    return measured(case, (long - short) / (many - few))


def likelihood(case: Case) -> Work:
    x, y = places_of(case)
    set_up, (model, parameters) = timed(lambda: model_of(case, x))
    first, value = timed(lambda: model.neg_log_likelihood(parameters, y))
    if case.size("fresh"):
        return measured(case, set_up + first, -value)
    return measured(case, timed(lambda: model.neg_log_likelihood(parameters, y))[0], -value)


def predict(case: Case) -> Work:
    x, y = places_of(case)
    points = places_of(case, "test")[0]
    model, parameters = model_of(case, x)
    model.set_prediction_data("order_obs_first_cond_obs_only", 2 * case.size("neighbours", 30))
    seconds, result = timed(
        lambda: model.predict(False, predict_var=True, y=y, cov_pars=parameters, gp_coords_pred=points)
    )
    return measured(case, seconds, result["mu"].sum() + result["var"].sum())


PEERS: dict[str, dict[str, Peer]] = {
    "gpboost": {"vecchia_step": step, "vecchia_likelihood": likelihood, "vecchia_predict": predict},
}

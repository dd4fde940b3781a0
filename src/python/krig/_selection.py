"""Choosing a kernel."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from . import _core
from ._columns import Table
from ._errors import warn
from ._gp import GP
from ._options import FitOptions, Options, Summary
from ._posterior import Posterior


@dataclass(frozen=True, kw_only=True)
class ModelCandidate:
    """One of the models that were compared."""

    name: str
    kernel: str
    log_marginal_likelihood: float
    parameters: int
    score: float
    """The log marginal likelihood less half of parameters * log(rows), which is -BIC / 2."""


@dataclass(frozen=True, kw_only=True)
class ModelSelection:
    """The best candidate's posterior on all the rows, and the ranking, with the best first."""

    posterior: Posterior
    summary: Summary
    candidates: Sequence[ModelCandidate]
    compared_rows: int


def select_model(
    x: Table,
    y: Table,
    options: Options | None = None,
    fit_options: FitOptions | None = None,
    *,
    base: GP | None = None,
) -> ModelSelection:
    """Compares degrees of roughness, sums of two scales, a trend and rotated anisotropy, and keeps the best.

    The candidates take the place of the first `matern` in the kernel of `base`, whose other factors,
    likelihood, transform and method stay. Otherwise as `GP.fit`.
    """
    base = GP() if base is None else base
    model, rows, targets, columns = base._read(x, y)
    selection: ModelSelection = _core.select_model(
        model, rows, targets, options or Options(), base._fit_options(fit_options, columns)
    )
    warn(selection.summary.warnings)
    posterior = selection.posterior.with_columns(columns)
    return replace(selection, posterior=posterior, summary=posterior.summary)

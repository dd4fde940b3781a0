"""What is asked for, and the summary of what was done."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from . import _core
from ._priors import Prior

Precision: TypeAlias = Literal["auto", "float64", "float32"]
Solver: TypeAlias = Literal["auto", "cholesky", "cg", "kronecker", "state-space"]


@dataclass(frozen=True)
class Progress:
    """One report from long work."""

    stage: str
    step: int
    """Evaluations or iterations so far in this stage."""
    fraction: float
    """An estimate of how much of the stage is done, from 0 to 1."""
    value: float
    """What the stage drives: a log likelihood, a residual or an acquisition value."""
    seconds: float = 0.0
    """Before work that is estimated to take over a minute, one report has the stage "estimating" and this."""
    advice: str = ""
    """That estimate in words, and what would be quicker. It is also issued as a `ModelWarning`."""


ProgressCallback: TypeAlias = Callable[[Progress], bool | None]
"""Returning False stops the work with Cancelled. What it raises stops the work and reaches the caller."""


@dataclass(frozen=True, kw_only=True)
class IterativeOptions:
    """For conjugate gradients. The tolerances bound the error of the answer, up to rounding."""

    tolerance: float = 1e-3
    """The largest error of a mean, as a share of the targets' standard deviation."""
    variance_tolerance: float = 1e-2
    """The largest error of a variance, as a share of it."""
    residual_tolerance: float = 0.0
    """If positive, conditioning stops at this relative residual instead of at `tolerance`."""
    max_iterations: int = 2000
    preconditioner_rank: int | None = None
    """None chooses it from the rows and the memory."""
    probes: int = 16
    """Random vectors behind the log likelihood and its gradient."""
    estimate_likelihood: bool = False
    """Estimate the log likelihood while conditioning rather than on first use."""
    allow_unconverged: bool = False
    """Conditioning that misses its tolerance warns instead of raising NotConverged."""


@dataclass(frozen=True, kw_only=True)
class Options:
    """Where and how to compute."""

    device: str = "auto"
    """One of "auto", "cpu", "cuda" and "cuda:N". A GPU that is asked for never falls back to the CPU."""
    precision: Precision = "auto"
    """Of the large matrices; results are always float64. "auto" is float64, or a loaded model's own."""
    solver: Solver = "auto"
    threads: int = 0
    """The most CPU threads to use; 0 is one for each available core."""
    seed: int = 0
    progress: ProgressCallback | None = None
    iterative: IterativeOptions = field(default_factory=IterativeOptions)


class Bounds(NamedTuple):
    """A closed range."""

    lower: float = -math.inf
    upper: float = math.inf


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    """What a fit maximises, and how hard it tries."""

    objective: Literal["marginal_likelihood", "leave_one_out"] = "marginal_likelihood"
    default_priors: bool = True
    """Weak priors scaled to the data; False is plain maximum likelihood."""
    priors: Mapping[str, Prior] = field(default_factory=dict)
    """By parameter name, in place of the defaults. "rbf.lengthscale" also covers "rbf.lengthscale[1]"."""
    bounds: Mapping[str, Bounds | tuple[float, float]] = field(default_factory=dict)
    restarts: bool = True
    """Also start from values taken from the data. False continues from the given parameters alone."""
    all_rows: bool = False
    """Finish on all rows, however long that takes."""
    tolerance: float = 1e-5
    """The optimiser stops when iterations gain less than this for each row."""
    max_evaluations: int = 400
    """For each start; reaching it clears `Summary.converged`."""
    hyperparameter_samples: int = 0
    """If positive, the posterior is a mixture over this many draws of the hyperparameters."""
    batch_size: int = 1024
    """The rows in a step of a VariationalGP with inducing points."""
    try_independent_outputs: bool = False
    """Under coregional(): also fits each output alone, and keeps that unless sharing serves all."""


@dataclass(frozen=True, kw_only=True)
class VecchiaOptions:
    """For Vecchia's approximation. Distances are in columns divided by their lengthscales."""

    neighbours: int = 30
    """The nearest earlier rows that each row is given."""
    prediction_neighbours: int = 0
    """Those of a test point; 0 is twice `neighbours`."""
    order: Sequence[int] = ()
    """order[k] is the row placed k-th, and rows beyond its length follow in turn. Empty is maximin order."""


@dataclass(frozen=True, kw_only=True)
class IterativeSummary:
    """What conjugate gradients reached."""

    iterations: int
    preconditioner_rank: int
    residual: float
    mean_error: float
    """A bound on the error of a mean, as a share of the targets' standard deviation."""
    log_likelihood_error: float | None
    """The standard error of the log marginal likelihood, if that was estimated while conditioning."""
    variance_cache_rank: int
    variance_cache_error: float
    processes: int
    float32_products: bool = False
    """Whether the iteration's products were float32. Float64 ones then checked and refined the answer."""


@dataclass(frozen=True, kw_only=True)
class TrendCoefficient:
    """Of one term of a linear or quadratic mean, in the units of the data."""

    name: str
    value: float
    standard_error: float


@dataclass(frozen=True, kw_only=True)
class Summary:
    """How a posterior was really computed."""

    method: Literal["exact", "laplace", "sgpr", "vecchia", "variational"]
    device: str
    device_reason: str
    """Why "auto" chose it; empty if it was asked for."""
    precision: Precision
    requested_precision: Precision
    solver: Solver
    requested_solver: Solver
    rows: int
    jitter: float
    """The variance added to every row's noise so that the covariance would factorise."""
    fit_rows: int
    """The rows that set the parameters; 0 if they were given."""
    evaluations: int
    converged: bool
    """Whether the optimiser and every iterative solve met their tolerances."""
    warnings: Sequence[str]
    iterative: IterativeSummary
    solver_reason: str = ""
    """Why "auto" chose the solver; empty if it was asked for."""
    neighbours: int = 0
    """Under Vecchia's approximation, the most that a row is conditioned on."""
    prediction_neighbours: int = 0
    """The same for a test point."""
    hyperparameter_samples: int = 0
    """The draws that the posterior averages over; 0 for a point estimate."""
    r_hat: float = 0
    """Their chains' largest split R-hat, which is near 1 if they mixed."""
    effective_samples: float = 0
    """Their chains' least effective sample size."""
    trend: Sequence[TrendCoefficient] = ()
    """The coefficients of a linear or quadratic mean."""


@dataclass(frozen=True, kw_only=True)
class GpuInfo:
    """A GPU that the driver lists."""

    index: int
    name: str
    architecture: int
    """90 for compute capability 9.0."""
    memory: int
    """In bytes."""
    problem: str
    """Why krig cannot use it; empty if it can."""


@dataclass(frozen=True, kw_only=True)
class SystemInfo:
    """The build and the hardware that it finds."""

    version: str
    simd: str
    blas: str
    threads: int
    cuda_architectures: str
    """Those built; empty if the CUDA back end did not load."""
    cuda_problem: str
    """Why no GPU is listed."""
    gpus: Sequence[GpuInfo]
    warnings: Sequence[str]


def system_info() -> SystemInfo:
    """Loads the CUDA back end, if there is one, to list the GPUs."""
    return _core.system_info()


def version() -> str:
    """The library's version, as MAJOR.MINOR.PATCH."""
    return _core.version()


def release_idle_memory() -> int:
    """Gives back the freed memory that krig keeps, on the host and on each GPU, and returns its bytes."""
    return _core.release_idle_memory()

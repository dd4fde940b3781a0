"""The test functions of regret.py. All are minimised."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


def branin(x: Array) -> float:
    valley = x[1] - 5.1 / (4 * np.pi**2) * x[0] ** 2 + 5 / np.pi * x[0] - 6
    return float(valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(x[0]) + 10)


def hartmann6(x: Array) -> float:
    depths = np.array([1.0, 1.2, 3.0, 3.2])
    widths = np.array(
        [
            [10, 3, 17, 3.5, 1.7, 8],
            [0.05, 10, 17, 0.1, 8, 14],
            [3, 3.5, 1.7, 10, 17, 8],
            [17, 8, 0.05, 10, 0.1, 14],
        ]
    )
    centres = 1e-4 * np.array(
        [
            [1312, 1696, 5569, 124, 8283, 5886],
            [2329, 4135, 8307, 3736, 1004, 9991],
            [2348, 1451, 3522, 2883, 3047, 6650],
            [4047, 8828, 8732, 5743, 1091, 381],
        ]
    )
    return float(-depths @ np.exp(-(widths * (x - centres) ** 2).sum(axis=1)))


def hartmann3(x: Array) -> float:
    widths = np.array([[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]])
    centres = 1e-4 * np.array([[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]])
    return float(-np.array([1.0, 1.2, 3.0, 3.2]) @ np.exp(-(widths * (x - centres) ** 2).sum(axis=1)))


def failing_hartmann3(x: Array) -> float:
    return np.nan if x[1] > 0.7 or x[0] + x[2] < 0.4 else hartmann3(x)


def goldstein_price(x: Array) -> float:
    a, b = x
    first = 1 + (a + b + 1) ** 2 * (19 - 14 * a + 3 * a * a - 14 * b + 6 * a * b + 3 * b * b)
    return float(
        first * (30 + (2 * a - 3 * b) ** 2 * (18 - 32 * a + 12 * a * a + 48 * b - 36 * a * b + 27 * b * b))
    )


def rosenbrock(x: Array) -> float:
    return float((100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum())


def ackley(x: Array) -> float:
    return float(
        20 + np.e - 20 * np.exp(-0.2 * np.sqrt((x * x).mean())) - np.exp(np.cos(2 * np.pi * x).mean())
    )


def levy(x: Array) -> float:
    w = (x - 1) / 4
    middle = (w[:-1] ** 2 * (1 + 10 * np.sin(np.pi * (w[:-1] + 1) + 1) ** 2)).sum()
    return float(np.sin(np.pi * w[0]) ** 2 + middle + w[-1] ** 2 * (1 + np.sin(2 * np.pi * w[-1]) ** 2))


def styblinski_tang(x: Array) -> float:
    return float((x**4 - 16 * x**2 + 5 * x).sum() / 2)


def camel(x: Array) -> float:
    a, b = x
    return float((4 - 2.1 * a * a + a**4 / 3) * a * a + a * b + (4 * b * b - 4) * b * b)


def pressure_vessel(x: Array) -> list[float]:
    """The cost as a share of the least, and three constraints."""
    shell, head, radius, length = x
    cost = (
        0.6224 * shell * radius * length
        + 1.7781 * head * radius**2
        + shell**2 * (3.1661 * length + 19.84 * radius)
    )
    volume = np.pi * radius**2 * (length + 4 / 3 * radius)
    return [cost / 5885.33, 0.0193 * radius - shell, 0.00954 * radius - head, 1296000 - volume]


def branin_currin(x: Array) -> list[float]:
    a, b = x
    ratio = (2300 * a**3 + 1900 * a**2 + 2092 * a + 60) / (100 * a**3 + 500 * a**2 + 4 * a + 20)
    return [branin(15 * x - [5, 0]), -np.expm1(-0.5 / max(b, 1e-12)) * ratio]


def zdt1(x: Array) -> list[float]:
    g = 1 + 9 * x[1:].mean()
    return [x[0], g - np.sqrt(g * x[0])]


def dtlz2(x: Array) -> list[float]:
    radius, (a, b) = 1 + ((x[2:] - 0.5) ** 2).sum(), np.pi / 2 * x[:2]
    return [radius * np.cos(a) * np.cos(b), radius * np.cos(a) * np.sin(b), radius * np.sin(a)]


@dataclass(frozen=True)
class Problem:
    """`function` gives the objectives, and then the constraints, which must be at most 0."""

    name: str
    function: Callable[[Array], float | Sequence[float]]
    bounds: Sequence[tuple[float, float]]
    evaluations: int
    minimum: float = 0
    must: float | None = None
    constraints: int = 0
    noise: float = 0
    reference: Sequence[float] = ()
    measure: str = "regret"

    @property
    def objectives(self) -> int:
        return max(len(self.reference), 1)

    @property
    def first_points(self) -> int:
        return 5 if len(self.bounds) == 2 else 10


UNIT, WIDE = [(0.0, 1.0)], [(-5.0, 10.0)]
VESSEL = [(0.0625, 6.1875)] * 2 + [(10.0, 200.0)] * 2
PROBLEMS = (
    Problem("Goldstein-Price", goldstein_price, [(-2, 2)] * 2, 40, 3, must=0.1),
    Problem("Rosenbrock-6", rosenbrock, WIDE * 6, 50, must=300),
    Problem("Ackley-5", ackley, WIDE * 5, 50, must=2.4),
    Problem("Levy-20", levy, WIDE * 20, 60, must=22),
    Problem("Ackley-4 in 50 columns", lambda x: ackley(x[:4]), WIDE * 50, 60, must=1.5),
    Problem("Pressure vessel", pressure_vessel, VESSEL, 40, 1, must=0.5, constraints=3),
    Problem("Noisy Hartmann-3", hartmann3, UNIT * 3, 40, -3.86278, must=0.1, noise=0.4, measure="stalled"),
    Problem("Failing Hartmann-3", failing_hartmann3, UNIT * 3, 40, -3.86278, must=0.15, measure="failed"),
    Problem("Branin", branin, [(-5, 10), (0, 15)], 25, 0.39788735772973816),
    Problem("Hartmann-6", hartmann6, UNIT * 6, 40, -3.32236801141551),
    Problem("Styblinski-Tang-4", styblinski_tang, [(-5, 5)] * 4, 50, -156.66466),
    Problem("Six-hump camel", camel, [(-3, 3), (-2, 2)], 30, -1.03162845),
    Problem("Branin-Currin", branin_currin, UNIT * 2, 40, reference=(18, 6), measure="hypervolume"),
    Problem("ZDT1", zdt1, UNIT * 5, 40, reference=(1.1, 1.1), measure="hypervolume"),
    Problem("DTLZ2", dtlz2, UNIT * 5, 40, reference=(1.1, 1.1, 1.1), measure="hypervolume"),
)

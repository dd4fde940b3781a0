"""What is accepted as an array, and what is refused."""

import gc
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import krig

WHOLE = np.array([[0.0, 1], [1, 3], [2, 0], [4, 2], [3, 5]])


def unaligned(array: krig.Array) -> krig.Array:
    packed = np.zeros(array.shape, dtype=[("pad", "u1"), ("value", "f8")])
    packed["value"] = array
    return packed["value"]


LAYOUTS: dict[str, Callable[[krig.Array], Any]] = {
    "fortran": np.asfortranarray,
    "strided": lambda a: np.repeat(a, 3, axis=0)[::3],
    "reversed": lambda a: a[::-1].copy()[::-1],
    "read-only": lambda a: np.broadcast_to(a, a.shape),
    "unaligned": unaligned,
    "masked": np.ma.masked_invalid,
    "list": lambda a: a.tolist(),
    "frame": pd.DataFrame,
    "nullable": lambda a: pd.DataFrame(a).astype("Int64"),
    **{t: lambda a, t=t: a.astype(t) for t in ["f2", "f4", "g", ">f8", "i1", "u8", "O"]},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_and_type_gives_the_same_bits(model: krig.GP, layout: str) -> None:
    to, y = LAYOUTS[layout], WHOLE.sum(axis=1)
    got = model.condition(to(WHOLE), to(y))
    assert_array_equal(got.x, WHOLE)
    assert_array_equal(got.predict(to(WHOLE[:3])), model.condition(WHOLE, y).predict(WHOLE[:3]))


def test_vectors_and_numbers_are_columns() -> None:
    posterior = krig.GP("rbf(lengthscale=1)", krig.GaussianLikelihood(1)).condition([0], [[4]])
    assert posterior.predict(0) == (pytest.approx([2]), pytest.approx([0.5]))
    assert posterior.predict_mean(range(3)) == pytest.approx(2 * np.exp([0, -0.5, -2]))
    assert_array_equal(posterior.predict_mean(np.broadcast_to(0.0, 4)), [posterior.predict_mean(0)[0]] * 4)


def test_no_test_points(posterior: krig.Posterior) -> None:
    assert posterior.predict(np.empty((0, 2))).mean.shape == (0,)
    assert posterior.predict_with_gradient(np.empty((0, 2))).mean_gradient.shape == (0, 2)


def test_nothing_is_shared_with_the_caller(model: krig.GP, x: krig.Array, y: krig.Array) -> None:
    original = x.copy()
    posterior = model.condition(x, y)
    x[:] = 0
    posterior.x[:] = 0
    kept = posterior.x
    del posterior
    gc.collect()
    assert_array_equal(kept, original)


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        ([[0, np.nan]], "x_test is not finite at row 0, column 1"),
        ([[0, None]], "NaN"),
        (np.ma.array([[0, 1]], mask=[[False, True]]), "NaN"),
        (pd.DataFrame([[0, pd.NA]]), "NaN"),
        ([0, 1], "x_test is 2 x 1, but must have 2 columns"),
        (np.zeros((1, 2, 2)), "at most 2 dimensions"),
        ([[0, 1], [2]], "not a rectangular array"),
        ([[0, 1j]], "real numbers"),
        ([["0", "1"]], "real numbers"),
        (np.array([[0, "1"]], dtype=object), "real numbers"),
        (sparse.eye(2), "sparse"),
    ],
)
def test_bad_points_are_named(posterior: krig.Posterior, bad: Any, words: str) -> None:
    with pytest.raises(krig.InvalidArgument, match=words):
        posterior.predict(bad)


def test_several_target_columns_are_refused(model: krig.GP, x: krig.Array) -> None:
    with pytest.raises(ValueError, match="must have 1 column"):
        model.condition(x, x)
    with pytest.raises(ValueError, match="lower is 2 x 2"):
        krig.upper_confidence_bound(model.condition(x, x[:, 0]), krig.Box(np.zeros((2, 2)), [1, 1]))

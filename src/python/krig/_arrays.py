"""Turns what users pass into arrays of float64."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._errors import InvalidArgument

Array: TypeAlias = NDArray[np.float64]


def as_days(values: NDArray[Any]) -> Array:
    """Dates as days since 1970-01-01, and durations as days. NaT becomes NaN."""
    if values.dtype.kind == "m":
        return values / np.timedelta64(1, "D")
    days = values.astype("datetime64[D]")
    return (days - np.datetime64(0, "D")) / np.timedelta64(1, "D") + (
        values.astype("datetime64[us]") - days
    ) / np.timedelta64(1, "D")


def is_missing(value: Any) -> bool:
    """Whether it is None, NaN, NaT or pandas's NA."""
    try:
        return value is None or bool(value != value)
    except TypeError:
        return True


def as_floats(value: Any, name: str) -> Array:
    """An array of any shape, in which whatever is masked or missing is NaN."""
    if hasattr(value, "toarray"):
        raise InvalidArgument(f"{name} is a sparse matrix; pass {name}.toarray()")
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise InvalidArgument(f"{name} is not a rectangular array: {error}") from None
    kind = array.dtype.kind
    if kind in "biuf":
        floats = array.astype(np.float64, copy=not array.flags.aligned)
    elif kind in "mM":
        floats = as_days(array)
    elif kind == "O":
        floats = np.reshape([_as_float(item, name) for item in array.flat], array.shape)
    else:
        raise InvalidArgument(f"{name} must hold real numbers, not {array.dtype}")
    return np.where(value.mask, np.nan, floats) if isinstance(value, np.ma.MaskedArray) else floats


def _as_float(item: Any, name: str) -> float:
    if not isinstance(item, str | bytes | complex):
        try:
            return np.nan if is_missing(item) else float(item)
        except (TypeError, ValueError, OverflowError):
            pass
    raise InvalidArgument(f"{name} must hold real numbers, but holds {item!r:.60}")


def as_matrix(value: Any, name: str) -> Array:
    """A number or a one-dimensional array is one column."""
    array = as_floats(value, name)
    if array.ndim > 2:
        raise InvalidArgument(f"{name} has shape {array.shape}, but must have at most 2 dimensions")
    return array if array.ndim == 2 else array.reshape(array.size, 1)


def as_numbers(value: Any, name: str) -> float | list[float]:
    """A parameter: one number, or a list that runs through a matrix by rows."""
    array = as_floats(value, name)
    if array.size == 0:
        raise InvalidArgument(f"{name} is empty; pass None to leave it to the data")
    return float(array) if array.ndim == 0 else array.ravel().tolist()

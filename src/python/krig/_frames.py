"""Hands the columns of a table to the library as they are. The rules for reading them are the library's."""

import datetime
from collections.abc import Container, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._arrays import Array, as_days, as_floats, is_missing
from ._errors import InvalidArgument

# From here on, a float64 may round an integer.
_LEAST_INEXACT = 2**53


class FrameColumn(NamedTuple):
    """As in table/frame.hpp."""

    name: str
    type: str = "unknown"
    values: Array | None = None
    labels: Sequence[str] = ()


class Frame(NamedTuple):
    source: str
    columns: Sequence[FrameColumn]


def named_columns(table: Any, name: str) -> Mapping[str, Any] | None:
    """The table's columns by name, or None unless it has a name that is text."""
    if isinstance(table, np.ndarray):
        labels = table.dtype.names
    elif isinstance(table, Mapping):
        labels = tuple(table)
    elif hasattr(table, "columns"):
        labels = tuple(getattr(table, "column_names", table.columns))
    else:
        label = getattr(table, "name", None)
        return {label: table} if isinstance(label, str) and label and np.ndim(table) == 1 else None
    if not labels or not any(isinstance(label, str) for label in labels):
        return None
    if len(set(labels)) < len(labels):
        repeated = next(label for label in labels if labels.count(label) > 1)
        raise InvalidArgument(f"{name} has more than one column named {repeated!r}")
    return {str(label): table[label] for label in labels}


def frame_of(named: Mapping[str, Any], source: str, needed: Container[int] | None = None) -> Frame:
    """Columns at other places than `needed` bring only their names, so they may hold anything."""
    return Frame(
        source,
        [
            _column(name, given, f"column {name!r} of {source}")
            if needed is None or place in needed
            else FrameColumn(name)
            for place, (name, given) in enumerate(named.items())
        ],
    )


def holds_numbers(column: Any) -> bool:
    """Whether it is a column of plain numbers, and not of categories, text, dates or other objects."""
    return not _is_categorical(column) and np.asarray(column).dtype.kind in "biuf"


def _is_categorical(column: Any) -> bool:
    return str(getattr(column, "dtype", "")).lower().startswith(("categor", "enum"))


def _column(name: str, given: Any, where: str) -> FrameColumn:
    if np.ndim(given) != 1:
        raise InvalidArgument(f"{where} must be one-dimensional")
    if _is_categorical(given):
        return _spelled(name, "category", given)
    values = np.asarray(given)
    kind = values.dtype.kind
    if kind in "mM":
        return FrameColumn(name, "date" if kind == "M" else "duration", as_floats(given, where))
    if kind in "UTO":
        if any(isinstance(item, str) for item in values):
            return _spelled(name, "text", given)
        present = [item for item in values if not is_missing(item)]
        if present and all(isinstance(_start(item), datetime.date) for item in present):
            zones = {getattr(item, "tzinfo", None) is not None for item in present}
            if len(zones) == 1:
                return FrameColumn(name, "zoned_date" if True in zones else "date", _days(values))
        if any(isinstance(item, datetime.date | datetime.time) for item in present):
            return _spelled(name, "text", given)
    numbers = as_floats(given, where)
    is_boolean = kind == "b" or (kind == "O" and all(isinstance(item, bool | np.bool_) for item in present))
    if is_boolean or (kind != "f" and np.any(np.abs(numbers) >= _LEAST_INEXACT)):
        return _spelled(name, "spelled_number", given)
    return FrameColumn(name, "number", numbers)


def _spelled(name: str, cell_type: str, given: Any) -> FrameColumn:
    items = given.tolist() if isinstance(given, np.ma.MaskedArray) else np.asarray(given, dtype=object)
    labels: dict[str, int] = {}
    places = [np.nan if is_missing(item) else labels.setdefault(str(item), len(labels)) for item in items]
    return FrameColumn(name, cell_type, np.array(places, dtype=np.float64), tuple(labels))


def _start(item: Any) -> Any:
    """A pandas Period stands for its first instant."""
    return getattr(item, "start_time", item)


def _instant(item: Any) -> np.datetime64:
    if is_missing(item):
        return np.datetime64("NaT", "us")
    if getattr(item, "tzinfo", None) is not None:
        item = item.astimezone(datetime.timezone.utc).replace(tzinfo=None)
    return np.datetime64(_start(item), "us")


def _days(values: NDArray[Any]) -> Array:
    return as_days(np.array([_instant(item) for item in values], dtype="datetime64[us]"))

"""Tables with named columns, read as the command line reads them."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import Array, as_days, as_floats, as_matrix, is_missing
from ._errors import InvalidArgument, warn


class _Frame(Protocol):
    @property
    def columns(self) -> Any: ...


Table: TypeAlias = ArrayLike | _Frame | Mapping[str, Any]
"""Points, one to a row: an array, a DataFrame, a structured array or a dictionary of columns."""

CATEGORY = "category"
_DATE = "date:"


@dataclass(frozen=True)
class Column:
    """An input as it stands in a table."""

    name: str
    encoding: str = ""
    """Empty for numbers; "category" for a place in `levels`; "date:" and a pattern for days since 1970."""
    levels: Sequence[str] = ()


@dataclass(frozen=True)
class Columns:
    """The names of a model's data, by which DataFrames and the command line's tables are matched."""

    inputs: Sequence[Column] = ()
    """One for each column of x, or none."""
    targets: Sequence[str] = ()
    """One for each output, or none."""
    noise: str = ""
    """The column of per-row noise, if any."""
    header: Sequence[str] = ()
    """All names of the training table, by which a later one without a header is read."""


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


def describe(table: Any, name: str) -> tuple[Column, ...]:
    """A column for each of a training table's, as yet without levels. An array has none."""
    named = named_columns(table, name) or {}
    return tuple(Column(label, _encoding_of(values)) for label, values in named.items())


def encode(
    table: Any, inputs: Sequence[Column], name: str, *, add_levels: bool = False
) -> tuple[Array, tuple[Column, ...]]:
    """The table as a matrix, matched to `inputs` by name if both have names; and those with new levels."""
    named = named_columns(table, name)
    if named is None:
        if table is None:
            raise TypeError(f"{name} must be an array or a table, not None")
        return as_matrix(table, name), tuple(inputs)
    wanted = list(inputs) or [Column(label) for label in named]
    if absent := [column.name for column in wanted if column.name not in named]:
        raise InvalidArgument(f"{name} lacks the model's column {absent[0]!r}; it has {list(named)}")
    numbers = []
    for place, column in enumerate(wanted):
        where = f"column {column.name!r} of {name}"
        if np.ndim(named[column.name]) != 1 or len(named[column.name]) != len(named[wanted[0].name]):
            raise InvalidArgument(f"{where} must be one-dimensional and as long as the others")
        if column.encoding == CATEGORY:
            codes, wanted[place] = _codes(named[column.name], column, where, add_levels)
            numbers.append(codes)
        else:
            numbers.append(_numbers(named[column.name], column, where))
    return np.stack(numbers, axis=1), tuple(wanted) if inputs else ()


def points(table: Any, columns: Columns, name: str) -> Array:
    """The table as a model with these columns takes it."""
    return encode(table, columns.inputs, name)[0]


def new_rows(table: Any, columns: Columns, name: str) -> tuple[Array, Columns]:
    """As points(), but new categories are added to the columns, with a warning."""
    matrix, inputs = encode(table, columns.inputs, name, add_levels=True)
    warn(
        f"column {new.name!r} has new categories: {list(new.levels[len(old.levels) :])}"
        for old, new in zip(columns.inputs, inputs, strict=True)
        if len(new.levels) > len(old.levels)
    )
    return matrix, replace(columns, inputs=inputs)


def _first_present(values: Any) -> Any:
    return next((item for item in values if not is_missing(item)), None)


def _is_dated(values: NDArray[Any]) -> bool:
    kind = values.dtype.kind
    return kind == "M" or (kind == "O" and isinstance(_first_present(values), datetime.date))


def _is_text(values: NDArray[Any]) -> bool:
    return values.dtype.kind in "UTO" and isinstance(_first_present(values), str)


def _encoding_of(column: Any) -> str:
    values = np.asarray(column)
    if str(getattr(column, "dtype", "")).lower().startswith(("categor", "enum")) or _is_text(values):
        return CATEGORY
    if not _is_dated(values):
        return ""
    if values.dtype.kind == "O" and getattr(_first_present(values), "tzinfo", None) is not None:
        return _DATE + "%Y-%m-%d %H:%M:%SZ"
    return _DATE + ("%Y-%m-%d %H:%M:%S" if np.any(_days(values) % 1 > 0) else "%Y-%m-%d")


def _instant(item: Any) -> np.datetime64:
    if is_missing(item):
        return np.datetime64("NaT", "us")
    if isinstance(item, str):
        item = datetime.datetime.fromisoformat(item.replace("Z", "+00:00"))
    if getattr(item, "tzinfo", None) is not None:
        item = item.astimezone(datetime.timezone.utc).replace(tzinfo=None)
    if not isinstance(item, datetime.date):
        raise ValueError(f"{item!r} is not a date")
    return np.datetime64(item, "us")


def _days(values: NDArray[Any]) -> Array:
    if values.dtype.kind not in "mM":
        values = np.array([_instant(item) for item in values], dtype="datetime64[us]")
    return as_days(values)


def _numbers(given: Any, column: Column, where: str) -> Array:
    values = np.asarray(given)
    if not column.encoding.startswith(_DATE):
        if _is_dated(values):
            raise InvalidArgument(f"{where} holds dates, but the model has plain numbers there")
        return as_floats(given, where)
    if (values.dtype.kind == "m") != column.encoding.startswith(_DATE + "%H"):
        wanted = "dates" if values.dtype.kind == "m" else "times of day, as timedelta64"
        raise InvalidArgument(f"{where} must hold {wanted}")
    try:
        return _days(values)
    except ValueError as error:
        raise InvalidArgument(f"{where} must hold dates, or their text in ISO 8601: {error}") from None


def _codes(given: Any, column: Column, where: str, add_levels: bool) -> tuple[Array, Column]:
    places = {level: place for place, level in enumerate(column.levels)}
    codes = np.empty(len(given))
    for row, item in enumerate(np.asarray(given, dtype=object)):
        if is_missing(item):
            raise InvalidArgument(f"{where} has no value at row {row}")
        text = str(item)
        if text not in places and isinstance(item, float) and item.is_integer():
            text = str(int(item))
        if text not in places and not add_levels:
            raise InvalidArgument(
                f"{where} is {text!r} at row {row}, which is not among the model's categories: {list(places)}"
            )
        codes[row] = places.setdefault(text, len(places))
    return codes, replace(column, levels=tuple(places))

"""Tables with named columns, read by the library's rules, which the command line shares."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeAlias

from numpy.typing import ArrayLike

from . import _core
from ._arrays import Array, as_matrix
from ._errors import warn
from ._frames import Frame, frame_of, named_columns


class _Frame(Protocol):
    @property
    def columns(self) -> Any: ...


Table: TypeAlias = ArrayLike | _Frame | Mapping[str, Any]
"""Points, one to a row: an array, a DataFrame, a structured array or a dictionary of columns."""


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


def as_points(array: Any, name: str) -> Array:
    """Points without names."""
    if array is None:
        raise TypeError(f"{name} must be an array or a table, not None")
    return as_matrix(array, name)


def warned(result: tuple[Array, tuple[Column, ...], Sequence[str]]) -> tuple[Array, tuple[Column, ...]]:
    """The matrix and the inputs that the library read, once its warnings are issued."""
    matrix, inputs, messages = result
    warn(messages)
    return matrix, inputs


def model_frame(named: Mapping[str, Any], columns: Columns, name: str) -> Frame:
    """A table with the cells of a model's inputs alone."""
    if len(named) == len(columns.inputs):
        return frame_of(named, name)
    places = _core.table_input_places(frame_of(named, name, needed=()), columns)
    return frame_of(named, name, set(places))


def points(table: Any, columns: Columns, name: str) -> Array:
    """The table as a model with these columns takes it: by name if both have names."""
    named = named_columns(table, name)
    if named is None:
        matrix = as_points(table, name)
        if any(column.levels for column in columns.inputs):
            warn(_core.table_code_warnings(matrix, columns, name))
    elif columns.inputs:
        matrix, messages = _core.table_points(model_frame(named, columns, name), columns)
        warn(messages)
    else:
        matrix = _core.table_plain_numbers(frame_of(named, name))
    return matrix


def new_rows(table: Any, columns: Columns, name: str) -> tuple[Array, Columns]:
    """As points(), but new categories are added to the columns, with a warning."""
    named = named_columns(table, name)
    if named is None or not columns.inputs:
        return points(table, columns, name), columns
    matrix, inputs = warned(_core.table_new_rows(model_frame(named, columns, name), columns))
    return matrix, replace(columns, inputs=inputs)


def observations(y: Any, name: str) -> Any:
    """Targets as numbers. In a table they may be spelled as a file spells them, such as yes and no."""
    named = named_columns(y, name)
    if named is None:
        return y
    frame = frame_of(named, name)
    # Dates as targets are plain days, since a model has no encoding for its targets.
    if any(column.type.endswith("date") for column in frame.columns):
        return y
    return _core.table_plain_numbers(frame)

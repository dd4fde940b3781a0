"""Tables with named columns, read by the library's rules, which the command line shares."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import Array, as_matrix
from ._errors import InvalidArgument, warn
from ._frames import Frame, FrameColumn, frame_of, holds_numbers, named_columns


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
    time_zone: str = ""
    """For times written with a zone other than UTC, the first one's, such as "-05:00"."""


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
    decimal_mark: str = ""
    """Either "point" or "comma", if the training table's text showed one."""
    missing: Sequence[str] = ()
    """Codes for a missing value, such as "-9999"."""
    noise_is_deviation: bool = False
    """Whether the noise column holds standard deviations."""
    classes: Sequence[str] = ()
    """The text of labels 0, 1, ..., if a table had them."""


class CodedRows(np.ndarray[Any, np.dtype[np.float64]]):
    """An array that knows what its columns and codes mean, so that a model can match them to its own."""

    coded_as: Sequence[Column] = ()

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """What is computed from it is plain."""
        return array[()] if array.ndim == 0 else np.asarray(array)

    def __array_function__(self, func: Any, types: Any, args: Any, kwargs: Any) -> Any:
        result = super().__array_function__(func, types, args, kwargs)
        if func is not np.concatenate or result.shape[1:] != self.shape[1:]:
            return result
        codings = [coding_of(part) for part in args[0]]
        if all(coding == codings[0] for coding in codings):
            return self._named(result)
        if all(codings):
            warn(["the joined rows differ in their columns or codes; give stack_outputs the model's columns"])
        return result

    def __getitem__(self, key: Any) -> Any:
        """A choice of rows keeps the names."""
        part: Any = super().__getitem__(key)
        across = key[1:] if isinstance(key, tuple) else ()
        keeps_columns = all(one is ... or (isinstance(one, slice) and one == slice(None)) for one in across)
        return self._named(part) if keeps_columns and np.shape(part)[1:] == self.shape[1:] else part

    def copy(self, order: Any = "C") -> Any:
        return self._named(super().copy(order))

    def __copy__(self) -> Any:
        return self.copy("K")

    def __deepcopy__(self, memo: Any) -> Any:
        return self.copy("K")

    def __reduce__(self) -> tuple[Any, ...]:
        return CodedRows.of, (np.asarray(self), Columns(self.coded_as))

    def _named(self, rows: Array) -> Array:
        return self.of(rows, Columns(self.coded_as))

    @classmethod
    def of(cls, rows: Array, columns: Columns) -> Array:
        if not columns.inputs:
            return rows
        coded = rows.view(cls)
        coded.coded_as = columns.inputs
        return coded


def coding_of(table: Any) -> tuple[Column, ...]:
    """The columns of CodedRows, the last being the index of the outputs; otherwise none."""
    return tuple(table.coded_as) if isinstance(table, CodedRows) else ()


def _decoded(table: Any, columns: Columns, name: str) -> Frame | None:
    """CodedRows as a table, if their names or codes differ from the model's."""
    own = coding_of(table)
    if not own or not columns.inputs or own == tuple(columns.inputs):
        return None
    # Outputs that had no names are numbered as the model numbers them.
    if not own[-1].levels or not columns.inputs[-1].levels:
        own = (*own[:-1], columns.inputs[-1])
    values = np.asarray(table).T
    for one, cells in zip(own, values, strict=True):
        if one.levels and not np.isin(cells, range(len(one.levels))).all():
            raise InvalidArgument(
                f"column {one.name!r} of {name} must hold codes from 0 for the categories {list(one.levels)}"
            )
    return Frame(
        name,
        [
            FrameColumn(one.name, _cell_type(one), cells, one.levels)
            for one, cells in zip(own, values, strict=True)
        ],
    )


def _cell_type(column: Column) -> str:
    if not column.encoding.startswith("date:"):
        return column.encoding or "number"
    return (
        "duration"
        if column.encoding.startswith("date:%H")
        else "zoned_date"
        if column.encoding.endswith("Z")
        else "date"
    )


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


def points(table: Any, columns: Columns, name: str, model: Any = None) -> Array:
    """The table as a model with these columns takes it: by name if both have names.

    The rows of `model`, a Posterior, help to tell codes for missing values from numbers.
    """
    named = named_columns(table, name)
    if (decoded := _decoded(table, columns, name)) is not None:
        matrix, messages = _core.table_points(decoded, columns, model)
        warn(messages)
    elif named is None:
        matrix = as_points(table, name)
        if any(column.levels for column in columns.inputs):
            warn(_core.table_code_warnings(matrix, columns, name))
    elif columns.inputs:
        matrix, messages = _core.table_points(model_frame(named, columns, name), columns, model)
        warn(messages)
    else:
        matrix = _core.table_plain_numbers(frame_of(named, name))
    return matrix


def new_rows(table: Any, columns: Columns, name: str, model: Any = None) -> tuple[Array, Columns]:
    """As points(), but new categories are added to the columns, with a warning."""
    named = named_columns(table, name)
    frame = (
        _decoded(table, columns, name)
        if named is None or not columns.inputs
        else model_frame(named, columns, name)
    )
    if frame is None:
        return points(table, columns, name), columns
    matrix, inputs = warned(_core.table_new_rows(frame, columns, model))
    return matrix, replace(columns, inputs=inputs)


def read_targets(
    y: Any, columns: Columns, name: str, model: Any = None, *, class_rule: str = "never"
) -> tuple[Any, Sequence[str]]:
    """Targets as numbers, and their classes. In a table they may be spelled as a file spells them."""
    named = named_columns(y, name)
    may_be_labels = named is None and (class_rule != "never" or columns.classes) and np.ndim(y) == 1
    # Numbers in an array are places among the classes, unless those are themselves numbers.
    if may_be_labels and (not holds_numbers(y) or _core.table_are_numbers(columns.classes)):
        named = {name: y}
    if named is None:
        return y, columns.classes
    frame = frame_of(named, name)
    # Dates as targets are plain days, since a model has no encoding for its targets.
    if any(column.type.endswith("date") for column in frame.columns):
        return y, ()
    (values, classes), messages = _core.table_targets(frame, columns, class_rule, model)
    warn(messages)
    return values, classes


def observations(y: Any, columns: Columns, name: str, model: Any = None) -> Any:
    """Later targets of a model with these columns."""
    return read_targets(y, columns, name, model)[0]

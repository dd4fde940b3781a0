"""Several outputs, and derivatives, are rows of one data set, told apart by an index column."""

from dataclasses import replace
from typing import NamedTuple

from . import _core
from ._arrays import Array
from ._columns import CodedRows, Columns, Table, as_points, new_rows, points, warned
from ._errors import InvalidArgument
from ._frames import frame_of, named_columns
from ._kernels import Kernel, rbf


class StackedOutputs(NamedTuple):
    """Training data with a row for each observed value."""

    x: Array
    """The inputs, and then the index column."""
    y: Array
    columns: Columns = Columns()
    """The tables' names, for `Posterior.with_columns`; empty for arrays."""


def stack_outputs(x: Table, y: Table, columns: Columns | None = None) -> StackedOutputs:
    """A row for each entry of y (n x outputs) that is not NaN, the output varying fastest.

    For derivatives, y is the values and then the gradient, n x (1 + d). A model with names matches the
    result's x to its own inputs, categories and outputs. Copies, pickles and rows of x keep its names.
    What is computed from x is a plain array of codes; give the model's `columns` to make those its codes.
    """
    named_x, named_y = named_columns(x, "x"), named_columns(y, "y")
    if named_y is not None and columns is not None and columns.targets:
        values = _core.table_matching_targets(frame_of(named_y, "y"), columns)
    else:
        values = points(y, Columns(), "y")

    if columns is not None:
        rows, known = new_rows(x, _without_index(columns), "x")
        columns = replace(columns, inputs=(*known.inputs, *columns.inputs[-1:]))
    elif named_x is not None:
        rows, inputs = warned(_core.table_encoded_inputs(frame_of(named_x, "x")))
        columns = _core.table_with_index_column(Columns(inputs, tuple(named_y or ())))
    else:
        rows, columns = as_points(x, "x"), Columns()
    stacked: StackedOutputs = _core.stack_outputs(rows, values)
    return StackedOutputs(CodedRows.of(stacked.x, columns), stacked.y, columns)


def _without_index(columns: Columns) -> Columns:
    return replace(columns, inputs=columns.inputs[:-1])


def at_output(x: Table, output: int | str, columns: Columns | None = None) -> Array:
    """x (m x d) with an index column that asks for one output or derivative.

    A DataFrame, or an output given by name, needs the model's `columns`.
    """
    if columns is None and named_columns(x, "x") is not None:
        raise InvalidArgument("x has named columns, so at_output needs the model's columns to match them")
    columns = columns or Columns()
    if isinstance(output, str):
        if output not in columns.targets:
            raise InvalidArgument(f"output {output!r} is not among the targets {list(columns.targets)}")
        output = columns.targets.index(output)
    return _core.at_output(points(x, _without_index(columns), "x"), output)


def multi_fidelity(levels: int, kernel: Kernel | None = None) -> Kernel:
    """The autoregressive kernel of Kennedy and O'Hagan, for outputs that are one function at rising fidelity.

    Each level is a learned multiple of those below, plus a difference with its own copy of `kernel`.
    """
    return _core.multi_fidelity(levels, rbf() if kernel is None else kernel)

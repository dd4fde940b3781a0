"""Several outputs, and derivatives, are rows of one data set, told apart by an index column."""

from typing import NamedTuple

from . import _core
from ._arrays import Array
from ._columns import CATEGORY, Column, Columns, Table, describe, encode, named_columns
from ._errors import InvalidArgument


class StackedOutputs(NamedTuple):
    """Training data with a row for each observed value."""

    x: Array
    """The inputs, and then the index column."""
    y: Array
    columns: Columns = Columns()
    """The tables' names, for `Posterior.with_columns`; empty for arrays."""


def stack_outputs(x: Table, y: Table) -> StackedOutputs:
    """A row for each entry of y (n x outputs) that is not NaN, the output varying fastest.

    For derivatives, y is the values and then the gradient, n x (1 + d).
    """
    points, inputs = encode(x, describe(x, "x"), "x", add_levels=True)
    stacked: StackedOutputs = _core.stack_outputs(points, encode(y, (), "y")[0])
    if not inputs:
        return stacked
    targets = tuple(named_columns(y, "y") or ())
    index = Column("output", CATEGORY, targets) if targets else Column("output")
    return stacked._replace(columns=Columns((*inputs, index), targets))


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
    return _core.at_output(encode(x, columns.inputs[:-1], "x")[0], output)

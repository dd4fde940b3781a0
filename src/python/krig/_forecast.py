"""Forecasts of time series. docs/forecasts.md has the model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._arrays import Array, as_floats
from ._columns import Table
from ._errors import InvalidArgument, warn
from ._frames import frame_of, named_columns
from ._options import Options

TimeUnit: TypeAlias = Literal[
    "unknown", "dates", "seconds", "minutes", "hours", "days", "weeks", "months", "quarters", "years"
]


_Series: TypeAlias = tuple[Array, Array, str]


@dataclass(frozen=True, kw_only=True)
class ForecastOptions:
    """What is known of a series, and what is wanted."""

    unit: TimeUnit = "unknown"
    """What numbers count, if their column's name does not say. It tells which cycles to expect."""
    periods: Sequence[float] | None = None
    """In the units of the times, or in days for dates, in place of those that would be found."""
    level: float = 0.95
    components: bool = False


@dataclass(frozen=True, kw_only=True, eq=False)
class ForecastComponent:
    """The trend or one season, at a forecast's `past_times` and at its `times`."""

    name: str
    past: Array
    future: Array


@dataclass(frozen=True, kw_only=True, eq=False)
class Forecast:
    """The next steps of a series. Its times are datetime64, in UTC if they had a zone, or else numbers."""

    times: NDArray[Any]
    mean: Array
    lower: Array
    upper: Array
    spacing: float
    periods: Sequence[float]
    log_weight: float
    """The share of the model of log y, in which growth and seasons multiply."""
    past_times: NDArray[Any]
    components: Sequence[ForecastComponent]
    warnings: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class Backtest:
    """Errors of forecasts from earlier origins, and of the seasonal naive forecast."""

    origins: int
    rows: int
    mae: float
    rmse: float
    coverage: float
    naive_mae: float
    naive_rmse: float
    naive_period: float


def _series_of(
    times: Table, y: ArrayLike, by: ArrayLike | None, settings: ForecastOptions | None, least_times: int
) -> tuple[Sequence[_Series], ForecastOptions]:
    columns = dict(named_columns(times, "times") or {"time": _column(times)})
    time = list(columns)
    values = _column(as_floats(y, "y"))
    if len(values) != len(columns[time[0]]):
        raise InvalidArgument(f"y has {len(values)} rows, but times has {len(columns[time[0]])}")
    columns["(y)"] = values
    if by is not None:
        columns["(by)"] = by
    series, unit, messages = _core.table_series(
        frame_of(columns, "the series"), time, "(y)", [] if by is None else ["(by)"], least_times
    )
    warn(messages)
    settings = settings or ForecastOptions()
    return series, replace(settings, unit=unit) if settings.unit == "unknown" or unit == "dates" else settings


def _column(values: Any) -> Any:
    return np.asarray(values)[:, 0] if np.shape(values)[1:] == (1,) else values


def _dates(days: Array) -> NDArray[Any]:
    """Days hold times to about a microsecond, so they are rounded to a millisecond."""
    return np.rint(days * 86_400_000).astype("datetime64[ms]")


def forecast(
    times: Table,
    y: ArrayLike,
    horizon: int,
    forecast_options: ForecastOptions | None = None,
    options: Options | None = None,
    *,
    by: ArrayLike | None = None,
) -> Any:
    """The `Forecast` of the next `horizon` steps.

    `times` are dates, numbers, or a table of the year, month, day and hour. They may have any gaps and order.
    With `by`, a label for each row, it returns a dictionary from each label's text to that series' forecast.
    """
    series, settings = _series_of(times, y, by, forecast_options, least_times=2)
    results = {}
    for (_, _, name), result in zip(
        series, _core.forecast(series, horizon, settings, options or Options()), strict=True
    ):
        warn([message if by is None else f"series {name!r}: {message}" for message in result.warnings])
        dated = (
            {"times": _dates(result.times), "past_times": _dates(result.past_times)}
            if settings.unit == "dates"
            else {}
        )
        results[name] = replace(result, **dated)
    return results[""] if by is None else results


def backtest(
    times: Table,
    y: ArrayLike,
    horizon: int,
    forecast_options: ForecastOptions | None = None,
    options: Options | None = None,
    *,
    by: ArrayLike | None = None,
) -> Any:
    """The `Backtest` of forecasts from up to five earlier origins. Arguments are as for `forecast`."""
    series, settings = _series_of(times, y, by, forecast_options, least_times=4)
    results = _core.backtest(series, horizon, settings, options or Options())
    return (
        results[0]
        if by is None
        else {name: result for (_, _, name), result in zip(series, results, strict=True)}
    )

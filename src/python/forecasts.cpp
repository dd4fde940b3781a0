#include "frames.hpp"
#include "functions.hpp"
#include "table/series_table.hpp"

namespace krig::python {

KRIG_NAMED(TimeUnit, unknown, dates, seconds, minutes, hours, days, weeks, months, quarters, years);
KRIG_RECORD(ForecastOptions, unit, periods, level, components);
KRIG_RECORD(ForecastComponent, name, past, future);
KRIG_RECORD(Forecast, times, mean, lower, upper, spacing, periods, log_weight, past_times, components,
            warnings);
KRIG_RECORD(Backtest, origins, rows, mae, rmse, coverage, naive_mae, naive_rmse, naive_period);

// As the tuple (times, y, name).
template <>
struct Convert<Series> {
  static Series read(nb::handle object, const char* name) {
    const nb::list items = items_of(object, name);
    return {python::read<Vector>(items[0], "times"), python::read<Vector>(items[1], "y"),
            python::read<std::string>(items[2], "name")};
  }
  static nb::object write(Series series) {
    return nb::make_tuple(python::write(std::move(series.times)), python::write(std::move(series.y)),
                          python::write(std::move(series.name)));
  }
};

template <>
struct Convert<detail::SeriesTable> {
  static nb::object write(detail::SeriesTable table) {
    return nb::make_tuple(python::write(std::move(table.series)), python::write(table.unit),
                          python::write(std::move(table.warnings)));
  }
};

void add_forecasts(Functions& f) {
  using Names = std::vector<std::string>;
  f.add("table_series",
        +[](const Frame& table, const Names& time, const std::string& target, const Names& by,
            Index least_times) {
          return detail::read_series(table, {time, target, by}, least_times);
        },
        {"table", "time", "target", "by", "least_times"});
  f.add("forecast",
        +[](const std::vector<Series>& series, Index horizon, const ForecastOptions& settings,
            const Options& options) { return forecast(series, horizon, settings, options); },
        {"series", "horizon", "forecast_options", "options"});
  f.add("backtest",
        +[](const std::vector<Series>& series, Index horizon, const ForecastOptions& settings,
            const Options& options) { return backtest(series, horizon, settings, options); },
        {"series", "horizon", "forecast_options", "options"});
}

}  // namespace krig::python

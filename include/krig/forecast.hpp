#pragma once

// Forecasts of a time series, with no kernel to write. docs/forecasts.md has the model.

#include <optional>
#include <string>
#include <vector>

#include "krig/matrix.hpp"
#include "krig/options.hpp"

namespace krig {

/// What the times count. It tells which cycles to expect: a day, a week and a year.
/// `dates` are days since 1970-01-01, and are continued by the calendar.
enum class TimeUnit { unknown, dates, seconds, minutes, hours, days, weeks, months, quarters, years };

struct ForecastOptions {
  TimeUnit unit = TimeUnit::unknown;
  /// In the units of the times, in place of those that would be found. An empty list means none.
  std::optional<std::vector<double>> periods{};
  double level = 0.95;      ///< Of the prediction interval
  bool components = false;  ///< Whether to fill in Forecast::components
};

struct ForecastComponent {
  std::string name{};  ///< "trend", "daily", "weekly", "yearly", or such as "period 11.2"
  Vector past{};       ///< At Forecast::past_times
  Vector future{};     ///< At Forecast::times; the components add up to the mean
};

struct Forecast {
  Vector times{};
  Vector mean{};
  Vector lower{};  ///< The prediction interval of an observation
  Vector upper{};
  double spacing = 0;  ///< Of the times, in their units; on average, if they are months
  std::vector<double> periods{};
  double log_weight = 0;  ///< The share of the model of log y, in which growth and seasons multiply
  Vector past_times{};    ///< With components, the latest 1,500 or fewer
  std::vector<ForecastComponent> components{};
  std::vector<std::string> warnings{};
};

/// Errors of forecasts from earlier origins, over the rows that followed each.
struct Backtest {
  Index origins = 0;
  Index rows = 0;
  double mae = 0;
  double rmse = 0;
  double coverage = 0;  ///< The share inside the prediction interval
  /// Those of the seasonal naive forecast, which repeats the last period; or the last value, if that is 0.
  double naive_mae = 0;
  double naive_rmse = 0;
  double naive_period = 0;
};

struct Series {
  Vector times{};
  Vector y{};
  std::string name{};  ///< For errors
};

/// The next `horizon` steps, at most a million. times, y: n × 1, in any order, with at least two distinct
/// times. A NaN in y is a gap. Throws InvalidArgument, or as GP::fit does.
KRIG_API Forecast forecast(const MatrixRef& times, const MatrixRef& y, Index horizon,
                           const ForecastOptions& forecast_options = {}, const Options& options = {});
/// Each series on its own, over threads.
KRIG_API std::vector<Forecast> forecast(const std::vector<Series>& series, Index horizon,
                                        const ForecastOptions& forecast_options = {},
                                        const Options& options = {});

/// Forecasts from up to five origins, `horizon` steps apart, each with at least half of the rows before it.
/// It needs four distinct times.
KRIG_API Backtest backtest(const MatrixRef& times, const MatrixRef& y, Index horizon,
                           const ForecastOptions& forecast_options = {}, const Options& options = {});
KRIG_API std::vector<Backtest> backtest(const std::vector<Series>& series, Index horizon,
                                        const ForecastOptions& forecast_options = {},
                                        const Options& options = {});

}  // namespace krig

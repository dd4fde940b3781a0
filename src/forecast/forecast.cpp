#include "krig/forecast.hpp"

#include <fmt/core.h>

#include "backend/select.hpp"
#include "core/checks.hpp"
#include "core/memory_error.hpp"
#include "core/progress.hpp"
#include "forecast/forecaster.hpp"

namespace krig {
namespace {

void check_horizon(Index horizon) {
  constexpr Index kLongestHorizon = 1'000'000;
  if (horizon < 1 || horizon > kLongestHorizon)
    throw InvalidArgument(fmt::format("horizon must be from 1 to {}, but is {}", kLongestHorizon, horizon));
}

// For jobs that run side by side, on any thread.
Options for_jobs(Options options) {
  options.progress = nullptr;
  options.iterative.communicator = nullptr;
  return options;
}

// The latest of the first `known` rows that lies a whole number of periods before a position.
Index naive_source(const Vector& positions, Index known, double position, double period) {
  constexpr double kNear = 0.5;
  const auto first = positions.begin();
  if (period == 0) return known - 1;
  for (double back = std::ceil((position - positions(known - 1) - kNear) / period);
       position - back * period > positions(0) - kNear; ++back) {
    const auto found = std::lower_bound(first, first + known, position - back * period - kNear);
    if (found != first + known && *found < position - back * period + kNear) return found - first;
  }
  return known - 1;
}

// Rows [known, end) are forecast from those before them.
struct Origin {
  Index known;
  Index end;
  Forecast forecast{};
};

std::vector<Origin> origins_of(const Series& series, const detail::Timeline& timeline, Index horizon) {
  constexpr std::size_t kMostOrigins = 5;
  const Vector& times = series.times;
  const auto rows_before = [&](double time) {
    return std::lower_bound(times.begin(), times.end(), time) - times.begin();
  };
  // From the middle row on, but with two distinct times before it and one after.
  const double second = *std::upper_bound(times.begin(), times.end(), times(0));
  const Index least = std::max<Index>(rows_before(times(times.size() / 2)),
                                      std::upper_bound(times.begin(), times.end(), second) - times.begin());
  const double reach =
      timeline.next_times(horizon)(horizon - 1) - times(times.size() - 1) - timeline.spacing() / 2;
  std::vector<Origin> origins;
  for (Index end = times.size(); origins.size() < kMostOrigins;) {
    const Index known = rows_before(times(end - 1) - reach);
    if (known < least && !origins.empty()) break;
    origins.push_back({std::max(known, least), end});
    if (known <= least) break;
    end = known;
  }
  return origins;
}

Backtest scored(const Series& series, const detail::Timeline& timeline, const std::vector<Origin>& origins) {
  const Index first = origins.back().known;
  Backtest result{.origins = std::ssize(origins), .rows = series.y.size() - first, .naive_mae = HUGE_VAL};
  const double root_of_rows = std::sqrt(result.rows);
  Vector errors(result.rows);
  for (const auto& [known, end, forecast] : origins) {
    const auto truth = series.y.segment(known, end - known).array();
    errors.segment(known - first, end - known) = truth - forecast.mean.array();
    result.coverage +=
        static_cast<double>((truth >= forecast.lower.array() && truth <= forecast.upper.array()).count());
  }
  result.coverage /= static_cast<double>(result.rows);
  result.mae = errors.cwiseAbs().mean();
  result.rmse = errors.stableNorm() / root_of_rows;
  // With several cycles, the naive forecast has the one that serves it best.
  const Vector positions = timeline.positions_of(series.times);
  const std::vector<double>& periods = origins.front().forecast.periods;
  for (const double period : periods.empty() ? std::vector{0.0} : periods) {
    for (const Origin& origin : origins) {
      for (Index row = origin.known; row < origin.end; ++row)
        errors(row - first) =
            series.y(row) -
            series.y(naive_source(positions, origin.known, positions(row),
                                  period > 0 ? std::max(period / timeline.spacing(), 1.0) : 0));
    }
    if (errors.cwiseAbs().mean() >= result.naive_mae) continue;
    result.naive_mae = errors.cwiseAbs().mean();
    result.naive_rmse = errors.stableNorm() / root_of_rows;
    result.naive_period = period;
  }
  return result;
}

template <class Result, class Job>
std::vector<Result> for_each_series(const std::vector<Series>& series, const Options& options, Job job) {
  return detail::guarded([&] {
    std::vector<Result> results(series.size());
    detail::report(options.progress, {.stage = "forecasting"});
    detail::cpu_backend(options.threads).for_each(std::ssize(series), [&](detail::Size k) {
      detail::note_progress("forecasting", k, std::ssize(series));
      try {
        results[k] = job(series[k], for_jobs(options));
      } catch (const InvalidArgument& error) {
        if (series.size() == 1 && series[k].name.empty()) throw;
        throw InvalidArgument(fmt::format(
            "series {}: {}", series[k].name.empty() ? std::to_string(k) : series[k].name, error.what()));
      }
    });
    return results;
  });
}

}  // namespace

Forecast forecast(const MatrixRef& times, const MatrixRef& y, Index horizon,
                  const ForecastOptions& forecast_options, const Options& options) {
  check_horizon(horizon);
  return detail::guarded([&] {
    const detail::Forecaster forecaster(detail::tidy_series(times, y, 2), forecast_options, options);
    return forecaster.at(forecaster.timeline().next_times(horizon));
  });
}

Backtest backtest(const MatrixRef& times, const MatrixRef& y, Index horizon,
                  const ForecastOptions& forecast_options, const Options& options) {
  check_horizon(horizon);
  return detail::guarded([&] {
    const Series series = detail::tidy_series(times, y, 4);
    const detail::Timeline timeline(series.times, forecast_options.unit);
    std::vector<Origin> origins = origins_of(series, timeline, horizon);
    ForecastOptions settings = forecast_options;
    settings.components = false;
    detail::report(options.progress, {.stage = "backtesting"});
    detail::cpu_backend(options.threads).for_each(std::ssize(origins), [&](detail::Size k) {
      auto& [known, end, forecast] = origins[k];
      forecast =
          detail::Forecaster({series.times.head(known), series.y.head(known)}, settings, for_jobs(options))
              .at(series.times.segment(known, end - known));
    });
    return scored(series, timeline, origins);
  });
}

std::vector<Forecast> forecast(const std::vector<Series>& series, Index horizon,
                               const ForecastOptions& forecast_options, const Options& options) {
  check_horizon(horizon);
  return for_each_series<Forecast>(series, options, [&](const Series& one, const Options& own) {
    return forecast(one.times, one.y, horizon, forecast_options, own);
  });
}

std::vector<Backtest> backtest(const std::vector<Series>& series, Index horizon,
                               const ForecastOptions& forecast_options, const Options& options) {
  check_horizon(horizon);
  return for_each_series<Backtest>(series, options, [&](const Series& one, const Options& own) {
    return backtest(one.times, one.y, horizon, forecast_options, own);
  });
}

}  // namespace krig

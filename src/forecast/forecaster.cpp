#include "forecast/forecaster.hpp"

#include <fmt/core.h>

#include <boost/math/distributions/students_t.hpp>

#include "core/statistics.hpp"
#include "fit/leftovers.hpp"

namespace krig::detail {
namespace {

constexpr std::size_t kMostPeriods = 8;

Vector distinct_times(const Vector& times) {
  Vector result = times;
  return result.head(std::unique(result.begin(), result.end()) - result.begin());
}

}  // namespace

Series tidy_series(const MatrixRef& times, const MatrixRef& y, Index least_times) {
  check_matrix("times", times, kAnySize, 1);
  check_shape("y", y, times.rows(), 1);
  check_finite("y", Matrix(y.array().isNaN().select(0, y)));
  std::vector<Index> rows;
  for (Index row = 0; row < y.rows(); ++row) {
    if (!std::isnan(y(row, 0))) rows.push_back(row);
  }
  std::ranges::stable_sort(rows, {}, [&](Index row) { return times(row, 0); });
  Series series{times(rows, 0), y(rows, 0)};
  if (const Index count = distinct_times(series.times).size(); count < least_times)
    throw InvalidArgument(
        fmt::format("the series has values at {} distinct time(s), but needs {}", count, least_times));
  check_result(series.times.array() - series.times(0));
  return series;
}

Forecaster::Forecaster(Series series, ForecastOptions forecast_options, const Options& options)
    : series_(std::move(series)),
      settings_(std::move(forecast_options)),
      timeline_(series_.times, settings_.unit) {
  if (!(settings_.level > 0 && 1 + settings_.level < 2))
    throw InvalidArgument(fmt::format("level must lie between 0 and 1, but is {}", settings_.level));
  if (!settings_.periods) cycles_ = timeline_.natural_cycles();
  for (const double period : settings_.periods.value_or(std::vector<double>())) {
    if (!(period > 0 && std::isfinite(period)) || cycles_.size() == kMostPeriods)
      throw InvalidArgument(
          fmt::format("periods must be finite and above 0, and at most {} in all", kMostPeriods));
    cycles_.push_back(cycle_of(period / timeline_.spacing()));
  }
  const Vector& y = series_.y;
  if (spread_of(y) == 0) return;
  const Vector positions = timeline_.positions_of(series_.times);
  members_.push_back({fit_with_cycles(positions, options), false, 1});
  const Vector logs = y.array().log();
  if (!(y.minCoeff() > 0) || spread_of(logs) == 0) return;

  // Neither model is true, so the evidence for one is tempered by √n: picking the better forecasts worse.
  const StructuralModel of_logs(positions, logs, cycles_, options);
  const std::vector<Index>& rows = of_logs.fitted_rows();
  const double lead = of_logs.log_likelihood() - logs(rows).sum() - members_[0].model.log_likelihood();
  members_[0].weight = 1 / (1 + std::exp(lead / std::sqrt(rows.size())));
  members_.push_back({of_logs, true, 1 - members_[0].weight});
  constexpr double kLeastWeight = 0.01;
  if (std::erase_if(members_, [](const Member& member) { return member.weight < kLeastWeight; }) > 0)
    members_[0].weight = 1;
}

Cycle Forecaster::cycle_of(double steps) const {
  for (const Cycle& natural : timeline_.natural_cycles()) {
    if (std::abs(natural.steps / steps - 1) < 1e-3) return {steps, natural.name};
  }
  return {steps, fmt::format("period {:.4g}", steps * timeline_.spacing())};
}

StructuralModel Forecaster::fit_with_cycles(const Vector& positions, const Options& options) {
  constexpr int kMostFound = 2;
  for (int found = 0;; ++found) {
    StructuralModel model(positions, series_.y, cycles_, options);
    const std::optional<Cycle> next =
        settings_.periods || found == kMostFound ? std::nullopt : further_cycle(model);
    if (!next) return model;
    cycles_.push_back(*next);
  }
}

// The usual counts of rows in a cycle need far less evidence than the best of all periods does.
std::optional<Cycle> Forecaster::further_cycle(const StructuralModel& model) const {
  constexpr double kUsualSteps[] = {4, 7, 12, 24, 48, 52.1775, 168, 365.2425};
  constexpr double kMostHarmonics = 3;
  constexpr double kLeastGain = 5;  // Beyond Akaike's penalty
  const PosteriorState& state = state_of(model.fitted());
  const double span = -timeline_.positions_of(series_.times.head(1))(0);
  // Two frequencies are told apart if they slip by a cycle over the series.
  const auto slip = [&](double a, double b) { return span * std::abs(1 / a - 1 / b); };
  const auto is_new = [&](double steps) {
    return std::ranges::none_of(cycles_, [&](const Cycle& cycle) {
      const double order = std::max(std::round(cycle.steps / steps), 1.0);
      return order <= 2 * kMostHarmonics && slip(steps, cycle.steps / order) < 1;
    });
  };
  std::optional<double> found;
  double best_gain = kLeastGain;
  for (const double steps : kUsualSteps) {
    if (timeline_.has_unit() || 2 * steps > span + 1 || !is_new(steps)) continue;
    const double harmonics = std::min(kMostHarmonics, steps / 2);
    const double gain =
        cycle_gain(state, steps / model.time_scale(), static_cast<int>(harmonics)) - 4 * harmonics;
    if (gain > best_gain) found = steps;
    best_gain = std::max(best_gain, gain);
  }
  // A strong cycle of another period leaks into the usual ones, so it comes first.
  if (const std::optional<Period> period = leftover_period(state)) {
    const double strongest = period->strongest * model.time_scale();
    const double order = found ? std::max(std::round(*found / strongest), 1.0) : 0;
    const double steps = period->fundamental * model.time_scale();
    const bool is_harmonic_of_found =
        found && slip(strongest, *found / order) < 0.25 &&
        (order == 1 || cycle_gain(state, *found / model.time_scale(), 1) > kLeastGain);
    if (is_new(strongest) && !is_harmonic_of_found)
      found = slip(steps, std::round(steps)) < 0.1 ? std::round(steps) : steps;
  }
  return found ? std::optional(cycle_of(*found)) : std::nullopt;
}

// The seasons of log y multiply all that is left once they are taken out.
void Forecaster::add_seasons(const Member& member, const Vector& positions, Vector mean, Matrix& parts) {
  const Matrix seasons = member.model.seasons(positions);
  for (Index c = 0; c < seasons.cols(); ++c) {
    const Vector own =
        member.is_log ? Vector(mean.array() * (1 - (-seasons.col(c)).array().exp())) : Vector(seasons.col(c));
    parts.col(c) += member.weight * own;
    mean -= own;
  }
}

std::vector<std::string> Forecaster::warnings_for(const Vector& times) const {
  constexpr Index kFewTimes = 8;
  const Vector& past = series_.times;
  const Index count = distinct_times(past).size();
  std::vector<std::string> warnings;
  if (members_.empty())
    warnings.emplace_back("the values are all equal, so the interval has no width and means little");
  if (count < kFewTimes)
    warnings.push_back(fmt::format("with only {} times, the forecast rests on its priors", count));
  if (4 * count < 3 * past.size())
    warnings.emplace_back(
        "many times repeat, and are taken as repeated measurements; if the rows hold several series, name "
        "the column that tells them apart (--by)");
  if (!timeline_.keeps_its_calendar())
    warnings.emplace_back(
        "the dates follow no rule that krig knows, so the forecast is at steps of their usual gap");
  if (count >= kFewTimes && times.maxCoeff() - past.maxCoeff() > past.maxCoeff() - past(0))
    warnings.emplace_back("the horizon is longer than the series, so its far end rests on the priors");
  return warnings;
}

// Means and the ends of intervals are averaged over the members.
Forecast Forecaster::at(const Vector& times) const {
  constexpr Index kMostPastTimes = 1500;
  Forecast result{.times = times, .spacing = timeline_.spacing(), .warnings = warnings_for(times)};
  for (const Cycle& cycle : cycles_) result.periods.push_back(cycle.steps * timeline_.spacing());
  if (const Vector past = distinct_times(series_.times); settings_.components)
    result.past_times = past.tail(std::min(past.size(), kMostPastTimes));
  const Index shown = result.past_times.size();
  const Vector positions = timeline_.positions_of(stacked(result.past_times, times));

  // Student's t allows for the variances having been learned. Their six or so share the rows.
  const double freedom = 2 + static_cast<double>(series_.y.size()) / 6;
  const double reach = quantile(boost::math::students_t(freedom), (1 + settings_.level) / 2);
  Matrix values =
      Matrix::Constant(positions.size(), 3, members_.empty() ? series_.y(0) : 0);  // Mean, lower, upper
  Matrix seasons = Matrix::Zero(positions.size(), std::ssize(cycles_));
  for (const Member& member : members_) {
    const Prediction moments = member.model.predict(positions);
    Matrix own(positions.size(), 3);
    own << moments.mean + (member.is_log ? 0.5 : 0) * moments.variance,
        moments.mean - reach * moments.variance.cwiseSqrt(),
        moments.mean + reach * moments.variance.cwiseSqrt();
    if (member.is_log) own = own.array().exp();
    if (member.is_log) result.log_weight = member.weight;
    if (settings_.components) add_seasons(member, positions, own.col(0), seasons);
    values += member.weight * own;
  }
  check_result(values);
  // A series that stops at exactly 0, as counts do, cannot go below it. A mean that is lifted to 0 takes
  // the interval's upper end with it.
  if (series_.y.minCoeff() == 0 && (series_.y.array() == 0).count() > 1) {
    values.col(2) -= values.col(0).cwiseMin(0);
    values = values.cwiseMax(0);
  }
  result.mean = values.col(0).tail(times.size());
  result.lower = values.col(1).tail(times.size());
  result.upper = values.col(2).tail(times.size());
  for (Index c = 0; settings_.components && c <= seasons.cols(); ++c) {
    const Vector part = c == 0 ? Vector(values.col(0) - seasons.rowwise().sum()) : Vector(seasons.col(c - 1));
    result.components.push_back(
        {c == 0 ? "trend" : cycles_[c - 1].name, part.head(shown), part.tail(times.size())});
  }
  return result;
}

}  // namespace krig::detail

#pragma once

#include "forecast/structural_model.hpp"

namespace krig::detail {

// Sorted by time and without gaps. Throws InvalidArgument for bad shapes and values, or too few distinct
// times.
Series tidy_series(const MatrixRef& times, const MatrixRef& y, Index least_times);

// The fitted models of one tidy series: of y, and where that is positive, of log y.
class Forecaster {
 public:
  Forecaster(Series series, ForecastOptions forecast_options, const Options& options);

  const Timeline& timeline() const { return timeline_; }
  Forecast at(const Vector& times) const;

 private:
  struct Member {
    StructuralModel model;
    bool is_log;
    double weight;
  };
  StructuralModel fit_with_cycles(const Vector& positions, const Options& options);
  std::optional<Cycle> further_cycle(const StructuralModel& model) const;
  Cycle cycle_of(double steps) const;
  // parts (m × cycles) += a member's share of each season, given its mean.
  static void add_seasons(const Member& member, const Vector& positions, Vector mean, Matrix& parts);
  std::vector<std::string> warnings_for(const Vector& times) const;

  Series series_;
  ForecastOptions settings_;
  Timeline timeline_;
  std::vector<Cycle> cycles_;
  std::vector<Member> members_;  // None if y is constant
};

}  // namespace krig::detail

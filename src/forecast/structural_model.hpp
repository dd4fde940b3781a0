#pragma once

#include "forecast/timeline.hpp"
#include "krig/gp.hpp"

namespace krig::detail {

// A trend, slow and quick wandering, and seasons that drift, under priors on everything. Positions are a
// Timeline's. They rise, and y varies.
class StructuralModel {
 public:
  StructuralModel(const Vector& positions, const Vector& y, const std::vector<Cycle>& cycles,
                  const Options& options);

  // On the rows that set the hyperparameters: all, or of a long series, the latest and a sample of the
  // others.
  const Posterior& fitted() const { return *fitted_; }  // NOLINT(bugprone-unchecked-optional-access)
  const std::vector<Index>& fitted_rows() const { return rows_; }
  // The steps in a unit of fitted()'s input.
  double time_scale() const { return time_scale_; }
  // Of those rows, in the units of y.
  double log_likelihood() const;

  // Of new observations, given all the rows.
  Prediction predict(const Vector& positions) const;
  // m × cycles: the mean of each season.
  Matrix seasons(const Vector& positions) const;

 private:
  Vector inputs_of(const Vector& positions) const { return (positions.array() - middle_) / time_scale_; }

  Options options_;
  double middle_;
  double time_scale_;
  double centre_;
  double spread_;
  Vector x_;
  Vector y_;
  std::vector<Index> rows_;
  std::vector<int> season_starts_;  // Among the kernel's terms, with the end of the last
  std::optional<Posterior> fitted_;
};

}  // namespace krig::detail

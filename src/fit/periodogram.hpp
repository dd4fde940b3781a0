#pragma once

#include "krig/matrix.hpp"
#include "krig/prior.hpp"

namespace krig::detail {

struct Period {
  double strongest;
  double fundamental;  // A multiple of it, if y shows that it is a harmonic
};

// What a user has said of a period.
struct PeriodRequest {
  Bounds bounds{};
  const Prior* prior = nullptr;
};

// The periods of y along one input, strongest first. Each is taken out of y before the next is sought.
class Periodogram {
 public:
  // x, y: n × 1. `spacing` is the usual gap between neighbours in all the data, of which these may be a part.
  Periodogram(const MatrixRef& x, const MatrixRef& y, double spacing);

  // Whether a parabola explains most of y. The periods are those of what it leaves.
  bool has_trend() const { return has_trend_; }
  Period next_period(const PeriodRequest& request);

 private:
  // |Σ y exp(2πi f x)|² at f = first, first + step, ...
  Vector power(const Vector& y, double first, double step, Index count) const;
  double unaliased_frequency() const;
  double fundamental_of(double frequency, double peak_power) const;
  void remove(Matrix basis);

  double range_;
  Vector x_;  // From 0 to 1
  Vector y_;
  double nyquist_frequency_;  // Of the usual gap
  double highest_frequency_;
  bool has_trend_;
};

// The median gap between neighbouring distinct values, or 0 if there is only one value.
double spacing_of(const MatrixRef& values);

}  // namespace krig::detail

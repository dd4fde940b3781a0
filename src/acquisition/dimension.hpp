#pragma once

#include <vector>

namespace krig::detail {

// The values that one input may take.
struct Dimension {
  // An `integer` is on any ordered grid.
  enum class Kind { held, continuous, integer, category };

  static Dimension held_at(double value) { return {Kind::held, value, value}; }
  // lower, lower + step, ... as far as upper. Steps such as 0.1 give the doubles nearest to their decimals.
  static Dimension grid(double lower, double upper, double step);

  bool is_discrete() const { return kind == Kind::integer || kind == Kind::category; }
  double width() const { return upper - lower; }

  // The allowed values of a discrete input, counted from 0.
  double levels() const;
  double level_value(double level) const;
  double nearest_level(double value) const;
  double nearest(double value) const;

  // Its own scale, from 0 at lower to 1 at upper: linear, logarithmic, or by rank among the choices.
  double share_of(double value) const;
  double value_at(double share) const;
  // d value / d share.
  double slope_at(double value) const;
  // An allowed value, evenly spread if the share is.
  double sample(double share) const;

  Kind kind = Kind::continuous;
  double lower = 0;
  double upper = 0;
  bool is_log = false;
  std::vector<double> choices{};  // Ascending. If there are any, they replace the steps
  double steps = 1;               // A step is steps / denominator
  double denominator = 1;
};

}  // namespace krig::detail

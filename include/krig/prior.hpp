#pragma once

#include <limits>

#include "krig/export.hpp"

namespace krig {

/// A density on a parameter in its natural units. A fit adds its logarithm to the objective.
/// The factories throw InvalidArgument for a number out of range.
class KRIG_API Prior {
 public:
  static Prior normal(double mean, double deviation);
  /// The mean and standard deviation are those of the parameter's logarithm.
  static Prior log_normal(double mean, double deviation);
  static Prior gamma(double shape, double rate);
  static Prior half_cauchy(double scale);

  /// −∞ outside the support.
  double log_density(double value) const;
  /// The derivative of log_density, inside the support.
  double log_density_slope(double value) const;

 private:
  enum class Kind { normal, log_normal, gamma, half_cauchy };
  Prior(Kind kind, double first, double second) : kind_(kind), first_(first), second_(second) {}
  Kind kind_;
  double first_;
  double second_;
};

/// A closed range.
struct Bounds {
  double lower = -std::numeric_limits<double>::infinity();
  double upper = std::numeric_limits<double>::infinity();
};

}  // namespace krig

#include "krig/prior.hpp"

#include <fmt/core.h>

#include <boost/math/special_functions/gamma.hpp>
#include <cmath>
#include <numbers>

#include "krig/errors.hpp"

namespace krig {
namespace {

double checked_number(const char* name, double value, bool is_positive = true) {
  if (std::isfinite(value) && (value > 0 || !is_positive)) return value;
  throw InvalidArgument(fmt::format("a prior's {} must be finite{}, but is {}", name,
                                    is_positive ? " and above 0" : "", value));
}

double normal_log_density(double value, double mean, double deviation) {
  const double z = (value - mean) / deviation;
  return -0.5 * (z * z + std::log(2 * std::numbers::pi)) - std::log(deviation);
}

}  // namespace

Prior Prior::normal(double mean, double deviation) {
  return {Kind::normal, checked_number("mean", mean, false), checked_number("deviation", deviation)};
}
Prior Prior::log_normal(double mean, double deviation) {
  return {Kind::log_normal, checked_number("mean", mean, false), checked_number("deviation", deviation)};
}
Prior Prior::gamma(double shape, double rate) {
  return {Kind::gamma, checked_number("shape", shape), checked_number("rate", rate)};
}
Prior Prior::half_cauchy(double scale) { return {Kind::half_cauchy, checked_number("scale", scale), 0}; }

// In logarithms throughout: a fit may start where the density itself underflows.
double Prior::log_density(double value) const {
  if (kind_ == Kind::normal) return normal_log_density(value, first_, second_);
  if (value < 0 || (value == 0 && kind_ != Kind::half_cauchy))
    return -std::numeric_limits<double>::infinity();
  if (kind_ == Kind::log_normal)
    return normal_log_density(std::log(value), first_, second_) - std::log(value);
  if (kind_ == Kind::half_cauchy) {
    return std::log(2 / (std::numbers::pi * first_)) - 2 * std::log(std::hypot(1, value / first_));
  }
  using Quiet = boost::math::policies::policy<
      boost::math::policies::overflow_error<boost::math::policies::ignore_error>>;
  return first_ * std::log(second_) + (first_ - 1) * std::log(value) - second_ * value -
         boost::math::lgamma(first_, Quiet());
}

double Prior::log_density_slope(double value) const {
  switch (kind_) {
    case Kind::normal:
      return (first_ - value) / second_ / second_;
    case Kind::log_normal:
      return ((first_ - std::log(value)) / second_ / second_ - 1) / value;
    case Kind::gamma:
      return (first_ - 1) / value - second_;
    default:
      return -2 * value / (first_ * first_ + value * value);
  }
}

}  // namespace krig

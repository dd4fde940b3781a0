#include "model/target_transform.hpp"

#include <fmt/core.h>

#include <array>
#include <numbers>

#include "krig/errors.hpp"

namespace krig {
namespace {

// In the order of Transform::Kind.
constexpr std::array<std::string_view, 4> kTransformNames{"none", "log", "box-cox", "auto"};

}  // namespace

Transform Transform::box_cox(Value power, double scale) {
  if (power.is_list() || (power.is_given() && !(power.numbers()[0] >= 0 && power.numbers()[0] <= 2)))
    throw InvalidArgument("Box-Cox's power must be one number from 0 to 2");
  if (!(scale > 0 && std::isfinite(scale)))
    throw InvalidArgument("Box-Cox's scale must be finite and above 0");
  Transform transform(Kind::box_cox);
  transform.power_ = std::move(power);
  transform.scale_ = scale;
  return transform;
}

Transform Transform::parse(std::string_view text) {
  const auto found = std::ranges::find(kTransformNames, text);
  if (found == kTransformNames.end())
    throw InvalidArgument(fmt::format("unknown transform '{}': use none, log, box-cox or auto", text));
  return Transform(static_cast<Kind>(found - kTransformNames.begin()));
}

std::string Transform::name() const {
  return std::string(kTransformNames.at(static_cast<std::size_t>(kind_)));
}

namespace detail {

TargetTransform::TargetTransform(const Transform& transform)
    : is_identity_(transform.kind() == Transform::Kind::none),
      power_(transform.power().is_given() ? transform.power().numbers()[0] : 0),
      scale_(transform.scale()) {}

double TargetTransform::forward(double y) const {
  if (is_identity_) return y;
  if (y <= 0) return -std::numeric_limits<double>::infinity();
  const double logarithm = std::log(y / scale_);
  return power_ == 0 ? logarithm : std::expm1(power_ * logarithm) / power_;
}

Vector TargetTransform::forward(std::string_view name, const MatrixRef& y) const {
  return Vector::NullaryExpr(y.rows(), [&](Index i) {
    const double z = forward(y(i, 0));
    if (std::isfinite(z)) return z;
    throw InvalidArgument(fmt::format(
        "{} is {} at row {}, but a transformed target must be above 0 and not overflow", name, y(i, 0), i));
  });
}

double TargetTransform::inverse(double z) const {
  if (is_identity_) return z;
  return scale_ * std::exp(power_ == 0 ? z : std::log1p(std::max(power_ * z, -1.0)) / power_);
}

double TargetTransform::inverse_slope(double z) const {
  if (is_identity_) return 1;
  return 1 + power_ * z > 0 ? inverse(z) / (1 + power_ * z) : 0;
}

double TargetTransform::log_slope(double y) const {
  return is_identity_ ? 0 : (power_ - 1) * std::log(y / scale_) - std::log(scale_);
}

TargetTransform::Moments TargetTransform::moments(double mean, double variance) const {
  if (is_identity_) return {mean, variance, {1, 0}, {0, 1}};
  if (power_ == 0) {
    const double first = inverse(mean + variance / 2);
    const double spread = first * first * std::expm1(variance);
    return {first, spread, {first, first / 2}, {2 * spread, 2 * spread + first * first}};
  }
  // The trapezoidal rule, over a range that follows the weight of y² into the upper tail.
  constexpr double kStep = 0.25;
  constexpr int kStepsBelow = 30;
  const double deviation = std::sqrt(std::max(variance, 1e-16));
  const double centre = inverse(mean);
  const int above =
      kStepsBelow + static_cast<int>(std::min({2 * deviation, std::sqrt(2 / power_), 30.0}) / kStep);
  Moments sums{};
  for (int k = -kStepsBelow; k <= above; ++k) {
    const double t = k * kStep;
    const double weight = kStep * std::exp(-t * t / 2) / std::sqrt(2 * std::numbers::pi);
    const double offset = inverse(mean + deviation * t) - centre;
    const double slope = weight * inverse_slope(mean + deviation * t);
    sums.mean += weight * offset;
    sums.variance += weight * offset * offset;
    sums.mean_slopes.first += slope;
    sums.mean_slopes.second += slope * t / (2 * deviation);
    sums.variance_slopes.first += 2 * offset * slope;
    sums.variance_slopes.second += offset * slope * t / deviation;
  }
  return {centre + sums.mean,
          std::max(sums.variance - sums.mean * sums.mean, 0.0),
          sums.mean_slopes,
          {sums.variance_slopes.first - 2 * sums.mean * sums.mean_slopes.first,
           sums.variance_slopes.second - 2 * sums.mean * sums.mean_slopes.second}};
}

}  // namespace detail
}  // namespace krig

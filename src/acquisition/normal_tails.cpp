#include "acquisition/normal_tails.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

namespace krig::detail {
namespace {

constexpr double kTailStart = -4;
// Scores are held within this, so that their cubes are finite.
constexpr double kLargestScore = 1e50;

double standard_score(double offset, double deviation) {
  return std::clamp(offset / deviation, -kLargestScore, kLargestScore);
}
double log_normal_density(double z) { return -0.5 * (z * z + std::log(2 * std::numbers::pi)); }
double normal_cdf(double z) { return 0.5 * std::erfc(-z / std::numbers::sqrt2); }

// φ(t) / Φ(−t) − t = 1 / (t + 2 / (t + 3 / ...)), Laplace's continued fraction, for t ≥ 4.
double hazard_excess(double t) {
  double rest = 0;
  for (int k = 14 + static_cast<int>(500 / (t * t)); k > 0; --k) rest = k / (t + rest);
  return rest;
}

struct LogCdf {
  double value;
  double slope;
};

LogCdf log_normal_cdf(double z) {
  if (z < kTailStart) {
    const double hazard = hazard_excess(-z) - z;
    return {log_normal_density(z) - std::log(hazard), hazard};
  }
  const double value = z > 0 ? std::log1p(-normal_cdf(-z)) : std::log(normal_cdf(z));
  return {value, std::exp(log_normal_density(z) - value)};
}

}  // namespace

// The expectation is σ h(z), with h = φ + zΦ, and its derivatives by the mean and by σ are Φ and φ.
LogExpectation log_positive_part(double mean, double variance) {
  const double deviation = std::sqrt(variance);
  const double z = standard_score(mean, deviation);
  if (z < kTailStart) {
    const double excess = hazard_excess(-z);
    const double density_over_h = (excess - z) / excess;
    return {std::log(deviation) + log_normal_density(z) - std::log(density_over_h), 1 / excess / deviation,
            density_over_h / (2 * variance)};
  }
  const double density = std::exp(log_normal_density(z));
  const double below = normal_cdf(z);
  const double expectation = deviation * density + mean * below;
  return {std::log(expectation), below / expectation, density / expectation / (2 * deviation)};
}

LogExpectation log_probability_within(const Bounds& bounds, double mean, double variance) {
  const double deviation = std::sqrt(variance);
  double low = standard_score(bounds.lower - mean, deviation);
  double high = standard_score(bounds.upper - mean, deviation);
  const double middle = (low + high) / 2;
  const double width = (bounds.upper - bounds.lower) / deviation;
  if (width * (1 + std::abs(middle)) < 1e-5) {
    return {std::log(width) + log_normal_density(middle), middle / deviation,
            (middle * middle - 1) / (2 * variance)};
  }
  // Mirrored into the lower tail, where Φ keeps its digits.
  const double side = middle > 0 ? -1 : 1;
  if (side < 0) low = -std::exchange(high, -low);
  const LogCdf outer = log_normal_cdf(low);
  const LogCdf inner = log_normal_cdf(high);
  // log Φ is concave, so this bounds the difference, which rounding can hide far out.
  const double log_ratio = std::min(outer.value - inner.value, -std::min(width, kLargestScore) * inner.slope);
  const double share = -std::expm1(log_ratio);
  const double by_high = inner.slope / share;
  const double by_low = -outer.slope * std::exp(log_ratio) / share;
  return {inner.value + std::log(share), -side * (by_high + by_low) / deviation,
          -(high * by_high + low * by_low) / (2 * variance)};
}

}  // namespace krig::detail

// Expected log densities that have no closed form.

#include <numbers>

#include "model/likelihoods/families.hpp"

namespace krig::detail {
namespace {

// Calls visit(f, z, weight) at the nodes of the trapezoidal rule for f = mean + deviation × z, with z
// standard normal. If the integrand bends within less than the deviation, they are even in t for f = centre +
// width sinh t, and so crowd in there. Either way the error is about 1e-10.
template <class Visit>
void for_each_normal_node(double mean, double deviation, const Bend& bend, Visit visit) {
  constexpr double kReach = 7.7;
  constexpr int kEvenNodes = 22;
  constexpr double kStep = 2 * kReach / kEvenNodes;
  constexpr double kLargestCrowdedStep = 0.35;
  const auto density = [](double z) { return std::exp(-z * z / 2) / std::sqrt(2 * std::numbers::pi); };
  const double offset = mean - bend.centre;
  if (!(bend.width < 3 * deviation && std::abs(offset) < (kReach + 1) * deviation)) {
    for (int k = 0; k <= kEvenNodes; ++k) {
      const double z = k * kStep - kReach;
      visit(mean + deviation * z, z, kStep * density(z));
    }
    return;
  }
  const double width = std::max(bend.width, 1e-12 * deviation);
  const double step =
      std::min(kLargestCrowdedStep, kStep * deviation / std::hypot(width, std::abs(offset) + 4 * deviation));
  const double first = std::asinh((offset - kReach * deviation) / width);
  const double last = std::asinh((offset + kReach * deviation) / width);
  const double growth = std::exp(step);
  double rising = std::exp(first);
  for (int k = 0; first + k * step <= last; ++k, rising *= growth) {
    const double along = width * (rising - 1 / rising) / 2;
    const double z = (along - offset) / deviation;
    visit(bend.centre + along, z, step * width * (rising + 1 / rising) / 2 / deviation * density(z));
  }
}

// Below this, z's share of a slope would be lost in rounding.
double least_deviation(double mean, const Bend& bend) {
  return 1e-7 * std::min(bend.width, 1e300) + 1e-13 * std::abs(mean);
}

}  // namespace

// By Stein's lemma the gradient by the variance is E[z ∂ log p / ∂f] / (2 deviation).
double LikelihoodFamily::expected_log_density(double y, Latents means, Latents variances,
                                              const RowParameters& row, std::span<double> by_means,
                                              std::span<double> by_variances) const {
  const Bend own = bend(y, row);
  const double deviation = std::max(std::sqrt(variances[0]), least_deviation(means[0], own));
  const double at_mean = log_density(y, means, row);
  double slope_at_mean = 0;
  gradient(y, means, row, {&slope_at_mean, 1});
  // Sums of differences from the mean's values, so that the weights' error does not scale with those.
  double sum = 0;
  by_means[0] = slope_at_mean;
  by_variances[0] = 0;
  for_each_normal_node(means[0], deviation, own, [&](double f, double z, double weight) {
    double slope = 0;
    gradient(y, {&f, 1}, row, {&slope, 1});
    sum += weight * (log_density(y, {&f, 1}, row) - at_mean);
    by_means[0] += weight * (slope - slope_at_mean);
    by_variances[0] += weight * (slope - slope_at_mean) * z / (2 * deviation);
  });
  return at_mean + sum;
}

std::pair<double, double> LikelihoodFamily::expected_by_parameters(double y, double mean, double variance,
                                                                   const RowParameters& row) const {
  std::pair sums{0.0, 0.0};
  for_each_normal_node(mean, std::sqrt(variance), bend(y, row), [&](double f, double /*z*/, double weight) {
    const auto [by_noise, by_own] = by_parameters(y, f, 0, row);
    sums.first += weight * by_noise;
    sums.second += weight * by_own;
  });
  return sums;
}

}  // namespace krig::detail

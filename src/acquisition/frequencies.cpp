// Each spectrum is a normal vector times a scale: √2 for rbf, √(2G) for rq with G ~ Gamma(α), and 1 / √(2G)
// for a Matérn with G ~ Gamma(ν).

#include "acquisition/frequencies.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace krig::detail {
namespace {

// Half of the favoured draws are as they come, and the others are stretched to one of these levels.
constexpr int kStretchLevels = 7;

int draw_stretch_level(Random& random) {
  return random.uniform() < 0.5 ? 0 : 1 + static_cast<int>(random.bits() % kStretchLevels);
}

// The true density over that of the mixture, given each level's log density ratio to the true one.
template <class F>
double mixture_weight(F&& log_ratio) {
  double mixture = 0.5;
  for (int level = 1; level <= kStretchLevels; ++level)
    mixture += std::exp(log_ratio(level)) / (2 * kStretchLevels);
  return 1 / mixture;
}

// The logarithm of a Gamma(shape) number, by Marsaglia and Tsang's method.
double draw_log_gamma(double shape, Random& random) {
  const double boost = shape < 1 ? std::log(random.uniform()) / shape : 0;
  const double d = (shape < 1 ? shape + 1 : shape) - 1.0 / 3;
  while (true) {
    const double z = random.normal();
    const double t = z / std::sqrt(9 * d);
    if (t <= -1) continue;
    const double log_v = 3 * std::log1p(t);
    if (std::log(random.uniform()) < z * z / 2 + d * (log_v - std::expm1(log_v)))
      return boost + std::log(d) + log_v;
  }
}

// 0 unless the factor is a Matérn.
double smoothness_of(const Factor& factor) {
  switch (factor.profile) {
    case Profile::matern12:
      return 0.5;
    case Profile::matern32:
      return 1.5;
    case Profile::matern52:
      return 2.5;
    case Profile::matern_table:
      return factor.shape;
    default:
      return 0;
  }
}

}  // namespace

bool has_spectrum(const Factor& factor) {
  return factor.profile == Profile::rbf || factor.profile == Profile::rq || smoothness_of(factor) > 0;
}

double draw_frequency(const Factor& factor, bool favour_high, Random& random, double* frequency) {
  Eigen::Map<Vector> omega(frequency, factor.count);
  for (double& entry : omega) entry = random.normal();
  const int level = favour_high ? draw_stretch_level(random) : 0;
  if (const double nu = smoothness_of(factor); nu > 0) {
    // A level divides G by e^step, which stretches ω at most 2.3 times and stops short of float64's rounding.
    const double step = std::min(5 / nu, 1.65);
    const double log_gamma = draw_log_gamma(nu, random) - level * step;
    omega *= std::exp(std::min(-log_gamma / 2, 30.0)) / std::numbers::sqrt2;
    if (!favour_high) return 1;
    return mixture_weight(
        [&](int other) { return nu * other * step - std::exp(log_gamma) * std::expm1(other * step); });
  }
  const auto stretch = [&](int other) { return 1 + 0.4 * other / std::sqrt(factor.count); };
  omega *= stretch(level);
  const double squared_length = omega.squaredNorm();
  omega *= std::numbers::sqrt2 *
           (factor.profile == Profile::rq ? std::exp(draw_log_gamma(factor.shape, random) / 2) : 1);
  if (!favour_high) return 1;
  return mixture_weight([&](int other) {
    const double c = stretch(other);
    return squared_length * (1 - 1 / (c * c)) / 2 - factor.count * std::log(c);
  });
}

}  // namespace krig::detail

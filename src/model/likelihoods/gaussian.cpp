#include "model/likelihoods/gaussian.hpp"

#include <numbers>

#include "core/random.hpp"
#include "core/statistics.hpp"

namespace krig::detail {

double gaussian_log_density(double offset, double variance) {
  constexpr double kEndless = std::numeric_limits<double>::infinity();
  if (variance == 0) return offset == 0 ? kEndless : -kEndless;
  return -0.5 * (offset * offset / variance + std::log(2 * std::numbers::pi * variance));
}

LatentScale GaussianFamily::latent_scale(const Vector& latent) const {
  // Offsets from the first keep the digits of targets that are far from 0.
  return {latent(0) + (latent.array() - latent(0)).mean(), spread_of(latent)};
}

double GaussianFamily::predictive_cdf(double y, const Predicted& at) const {
  return y == at.mean ? 0.5 : 0.5 * std::erfc((at.mean - y) / std::sqrt(2 * predictive_variance(at)));
}

double GaussianFamily::predictive_quantile(double probability, const Predicted& at) const {
  return at.mean + normal_quantile(probability) * std::sqrt(predictive_variance(at));
}

const LikelihoodFamily& gaussian_family() {
  static const auto* const family = new GaussianFamily;  // Never destroyed: static objects may use it
  return *family;
}

}  // namespace krig::detail

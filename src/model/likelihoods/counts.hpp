#pragma once

#include "core/statistics.hpp"
#include "model/likelihoods/families.hpp"

namespace krig::detail {

// What the families of counts with mean exp(f) share.
class CountFamily : public LikelihoodFamily {
 public:
  bool is_discrete() const override { return true; }
  bool is_valid_target(double y) const override { return y >= 0 && y <= 1e12 && y == std::floor(y); }
  std::string_view valid_targets() const override { return "a count must be a whole number from 0 to 1e12"; }
  double inverse_link(double f) const override { return std::exp(f); }

  std::optional<Vector> latent_targets(const MatrixRef& y) const override {
    const Vector counts = y;
    return Vector((counts.array() + 0.5).log());
  }
  LatentScale latent_scale(const Vector& latent) const override {
    return {latent.mean(), std::max(spread_of(latent), 0.1)};
  }

  double predictive_mean(const Predicted& at) const override { return std::exp(at.mean + at.variance / 2); }
  double predictive_quantile(double probability, const Predicted& at) const override {
    return count_quantile(*this, probability, at);
  }
  double latent_near(double y) const override { return std::log(std::max(y, 0.0) + 0.5); }
};

}  // namespace krig::detail

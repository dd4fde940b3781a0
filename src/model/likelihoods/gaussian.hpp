#pragma once

#include "model/likelihoods/families.hpp"

namespace krig::detail {

// y = f + N(0, noise).
class GaussianFamily : public LikelihoodFamily {
 public:
  std::string_view name() const override { return "gaussian"; }
  Likelihood make(LikelihoodParts parts) const override { return GaussianLikelihood(std::move(parts.noise)); }
  LatentScale latent_scale(const Vector& latent) const override;

  double log_density(double y, Latents f, const RowParameters& row) const override {
    return gaussian_log_density(y - f[0], row.noise);
  }
  void gradient(double y, Latents f, const RowParameters& row, std::span<double> by_f) const override {
    by_f[0] = (y - f[0]) / row.noise;
  }
  double cdf(double y, Latents f, const RowParameters& row) const override {
    return predictive_cdf(y, {row, f[0], 0});
  }
  double expected_log_density(double y, Latents means, Latents variances, const RowParameters& row,
                              std::span<double> by_means, std::span<double> by_variances) const override {
    gradient(y, means, row, by_means);
    by_variances[0] = -0.5 / row.noise;
    return log_density(y, means, row) + by_variances[0] * variances[0];
  }
  double information(double /*f*/, const RowParameters& row) const override { return 1 / row.noise; }
  std::pair<double, double> by_parameters(double y, double f, double variance,
                                          const RowParameters& row) const override {
    return {(((y - f) * (y - f) + variance) / row.noise - 1) / (2 * row.noise), 0};
  }

  double predictive_mean(const Predicted& at) const override { return at.mean; }
  double predictive_variance(const Predicted& at) const override { return at.variance + at.row.noise; }
  double predictive_log_density(double y, const Predicted& at) const override {
    return gaussian_log_density(y - at.mean, predictive_variance(at));
  }
  double predictive_cdf(double y, const Predicted& at) const override;
  double predictive_quantile(double probability, const Predicted& at) const override;
};

}  // namespace krig::detail

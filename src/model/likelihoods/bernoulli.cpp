#include <numbers>

#include "model/likelihoods/families.hpp"

namespace krig::detail {
namespace {

// Binary classification: P(y = 1) = logistic(f).
class BernoulliFamily final : public LikelihoodFamily {
 public:
  std::string_view name() const override { return "bernoulli"; }
  Likelihood make(LikelihoodParts /*parts*/) const override { return BernoulliLikelihood(); }

  bool is_discrete() const override { return true; }
  bool is_valid_target(double y) const override { return y == 0 || y == 1; }
  std::string_view valid_targets() const override { return "a label must be 0 or 1"; }
  double inverse_link(double f) const override { return logistic(f); }

  std::optional<Vector> latent_targets(const MatrixRef& /*y*/) const override { return std::nullopt; }
  LatentScale latent_scale(const Vector& labels) const override {
    const double share = (labels.sum() + 0.5) / (static_cast<double>(labels.size()) + 1);
    return {std::log(share / (1 - share)), 2};
  }
  // Labels that can be separated favour a huge variance, where Laplace's probabilities drift towards 1/2.
  double variance_prior_deviation(bool asks_variational) const override { return asks_variational ? 2.5 : 1; }

  double log_density(double y, Latents f, const RowParameters& /*row*/) const override {
    return -softplus(y > 0 ? -f[0] : f[0]);
  }
  void gradient(double y, Latents f, const RowParameters& /*row*/, std::span<double> by_f) const override {
    by_f[0] = y > 0 ? logistic(-f[0]) : -logistic(f[0]);
  }
  double cdf(double y, Latents f, const RowParameters& /*row*/) const override {
    return y < 0 ? 0 : y >= 1 ? 1 : logistic(-f[0]);
  }
  Bend bend(double /*y*/, const RowParameters& /*row*/) const override { return {0, std::numbers::pi}; }
  double information(double f, const RowParameters& /*row*/) const override {
    return std::max(logistic(f) * logistic(-f), kLeastInformation);
  }
  double information_log_slope(double f) const override { return 1 - 2 * logistic(f); }

  double predictive_mean(const Predicted& at) const override {
    return std::exp(predictive_log_density(1, at));
  }
  double predictive_variance(const Predicted& at) const override {
    const double probability = predictive_mean(at);
    return probability * (1 - probability);
  }
  double predictive_quantile(double probability, const Predicted& at) const override {
    return 1 - predictive_mean(at) >= probability ? 0 : 1;
  }
  void class_probabilities(Latents means, Latents variances, const RowParameters& row,
                           std::span<double> probabilities) const override {
    // The smaller one is integrated, so that it keeps its digits.
    const int rarer = means[0] > 0 ? 0 : 1;
    probabilities[rarer] = std::exp(predictive_log_density(rarer, {row, means[0], variances[0]}));
    probabilities[1 - rarer] = 1 - probabilities[rarer];
  }
  double latent_near(double /*y*/) const override { return 0; }
};

}  // namespace

const LikelihoodFamily& bernoulli_family() {
  static const auto* const family = new BernoulliFamily;  // Never destroyed: static objects may use it
  return *family;
}

}  // namespace krig::detail

#include <boost/math/special_functions/gamma.hpp>
#include <numbers>

#include "core/statistics.hpp"
#include "model/likelihoods/families.hpp"

namespace krig::detail {
namespace {

// Counts with rate exp(f).
class PoissonFamily final : public LikelihoodFamily {
 public:
  std::string_view name() const override { return "poisson"; }
  Likelihood make(LikelihoodParts /*parts*/) const override { return PoissonLikelihood(); }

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

  double log_density(double y, Latents f, const RowParameters& /*row*/) const override {
    return y * f[0] - std::exp(f[0]) - boost::math::lgamma(y + 1, QuietDouble());
  }
  void gradient(double y, Latents f, const RowParameters& /*row*/, std::span<double> by_f) const override {
    by_f[0] = y - std::exp(f[0]);
  }
  double cdf(double y, Latents f, const RowParameters& /*row*/) const override {
    if (y < 0) return 0;
    const double rate = std::exp(std::min(f[0], 700.0));
    // Far from the count the answer is 0 or 1, and Boost's series would be long.
    if (std::abs(rate - y) > 40 * std::sqrt(y + 1) + 700) return rate > y ? 0 : 1;
    if (y >= 1e5) {
      // That series takes √y terms. The Wilson–Hilferty approximation is off by under 0.01 / y.
      const double shape = std::floor(y) + 1;
      const double z = 3 * std::sqrt(shape) * (std::cbrt(rate / shape) - 1 + 1 / (9 * shape));
      return 0.5 * std::erfc(z / std::numbers::sqrt2);
    }
    return boost::math::gamma_q(std::floor(y) + 1, rate, QuietDouble());
  }
  double information(double f, const RowParameters& /*row*/) const override {
    return std::max(std::exp(f), kLeastInformation);
  }
  double information_log_slope(double /*f*/) const override { return 1; }

  double predictive_mean(const Predicted& at) const override { return std::exp(at.mean + at.variance / 2); }
  double predictive_variance(const Predicted& at) const override {
    const double rate = predictive_mean(at);
    return rate * (1 + rate * std::expm1(at.variance));
  }
  double predictive_quantile(double probability, const Predicted& at) const override {
    return count_quantile(*this, probability, at);
  }
  double latent_near(double y) const override { return std::log(std::max(y, 0.0) + 0.5); }
};

}  // namespace

const LikelihoodFamily& poisson_family() {
  static const auto* const family = new PoissonFamily;  // Never destroyed: static objects may use it
  return *family;
}

}  // namespace krig::detail

#include <boost/math/special_functions/gamma.hpp>
#include <numbers>

#include "model/likelihoods/counts.hpp"

namespace krig::detail {
namespace {

// Counts with rate exp(f).
class PoissonFamily final : public CountFamily {
 public:
  std::string_view name() const override { return "poisson"; }
  Likelihood make(LikelihoodParts /*parts*/) const override { return PoissonLikelihood(); }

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
  // About f = log y, since for large counts the terms nearly cancel.
  double expected_log_density(double y, Latents means, Latents variances, const RowParameters& row,
                              std::span<double> by_means, std::span<double> by_variances) const override {
    const double rate = std::exp(means[0] + variances[0] / 2);
    by_means[0] = y - rate;
    by_variances[0] = -rate / 2;
    if (y == 0) return -rate;
    const double peak = std::log(y);
    const double offset = means[0] - peak;
    return y * (offset - std::expm1(offset + variances[0] / 2)) + log_density(y, {&peak, 1}, row);
  }
  double information(double f, const RowParameters& /*row*/) const override {
    return std::max(std::exp(f), kLeastInformation);
  }
  double information_log_slope(double /*f*/) const override { return 1; }

  double predictive_variance(const Predicted& at) const override {
    const double rate = predictive_mean(at);
    return rate * (1 + rate * std::expm1(at.variance));
  }
};

}  // namespace

const LikelihoodFamily& poisson_family() {
  static const auto* const family = new PoissonFamily;  // Never destroyed: static objects may use it
  return *family;
}

}  // namespace krig::detail

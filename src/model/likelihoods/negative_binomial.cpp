#include <boost/math/special_functions/beta.hpp>
#include <boost/math/special_functions/digamma.hpp>
#include <numbers>

#include "kernels/node.hpp"
#include "model/likelihoods/counts.hpp"

namespace krig::detail {
namespace {

// Counts with mean μ = exp(f) and variance μ + dispersion × μ². Below, r is 1 / dispersion.
class NegativeBinomialFamily final : public CountFamily {
 public:
  std::string_view name() const override { return "negative-binomial"; }
  Likelihood make(LikelihoodParts parts) const override {
    return NegativeBinomialLikelihood(std::move(parts.dispersion));
  }

  std::string_view own_name() const override { return "dispersion"; }
  Value own_value(const Likelihood& given) const override { return given.dispersion(); }
  Axis own_axis(Size /*columns*/) const override {
    return {.scale = kUsualDispersion,
            .box = log_box(2 * kLeastDispersion / kUsualDispersion, kMostDispersion / 2 / kUsualDispersion),
            .prior_deviation = 2.5,
            .at_lower = "a Poisson likelihood will do"};
  }
  Likelihood with_values(const Likelihood& /*given*/, Value /*noise*/, const Value& own) const override {
    return NegativeBinomialLikelihood(own);
  }
  Likelihood first_guess(const Likelihood& given, const LikelihoodGuess& guess) const override {
    const Value& own = given.dispersion();
    const bool stays = own.is_given() && (own.is_fixed() || !guess.replaces_given);
    return NegativeBinomialLikelihood(stays ? own : with_numbers(own, {kUsualDispersion}));
  }

  double log_normaliser(double dispersion) const override {
    return -boost::math::lgamma(1 / dispersion, QuietDouble());
  }
  double log_density(double y, Latents f, const RowParameters& row) const override {
    const double r = 1 / row.own;
    const double odds = f[0] + std::log(row.own);
    return row.log_normaliser + boost::math::lgamma(y + r, QuietDouble()) -
           boost::math::lgamma(y + 1, QuietDouble()) - r * softplus(odds) - y * softplus(-odds);
  }
  void gradient(double y, Latents f, const RowParameters& row, std::span<double> by_f) const override {
    const double odds = f[0] + std::log(row.own);
    by_f[0] = y * logistic(-odds) - logistic(odds) / row.own;
  }
  double cdf(double y, Latents f, const RowParameters& row) const override {
    if (y < 0) return 0;
    return boost::math::ibeta(1 / row.own, std::floor(y) + 1, logistic(-f[0] - std::log(row.own)),
                              QuietDouble());
  }
  Bend bend(double /*y*/, const RowParameters& row) const override {
    return {-std::log(row.own), std::numbers::pi};
  }

  // Its curvature depends on y, and Laplace's approximation takes the information for it.
  bool suits_laplace() const override { return false; }
  double information(double f, const RowParameters& row) const override {
    return std::max(logistic(f + std::log(row.own)) / row.own, kLeastInformation);
  }
  std::pair<double, double> by_parameters(double y, double f, double /*variance*/,
                                          const RowParameters& row) const override {
    const double r = 1 / row.own;
    const double odds = f + std::log(row.own);
    const double by_r = boost::math::digamma(y + r, QuietDouble()) - boost::math::digamma(r, QuietDouble()) -
                        softplus(odds) + logistic(odds) - y / r * logistic(-odds);
    return {0, -r * r * by_r};
  }

  double predictive_variance(const Predicted& at) const override {
    const double mean = predictive_mean(at);
    return mean * (1 + mean * (std::expm1(at.variance) + at.row.own * std::exp(at.variance)));
  }

 private:
  static constexpr double kUsualDispersion = 0.1;
};

}  // namespace

const LikelihoodFamily& negative_binomial_family() {
  static const auto* const family = new NegativeBinomialFamily;  // Never destroyed: static objects may use it
  return *family;
}

}  // namespace krig::detail

// Classification with a latent function for each class.

#include "krig/errors.hpp"
#include "model/likelihoods/families.hpp"
#include "model/likelihoods/largest_latent.hpp"

namespace krig::detail {
namespace {

class ClassFamily : public LikelihoodFamily {
 public:
  bool is_discrete() const override { return true; }
  bool is_valid_target(double y) const override { return y >= 0 && y < kMostClasses && y == std::floor(y); }
  std::string_view valid_targets() const override { return "a label must be a whole number from 0 to 999"; }
  std::optional<Vector> latent_targets(const MatrixRef& /*y*/) const override { return std::nullopt; }
  Likelihood with_values(const Likelihood& given, Value /*noise*/, const Value& /*own*/) const override {
    return given;
  }
  Likelihood first_guess(const Likelihood& given, const LikelihoodGuess& guess) const override {
    if (given.classes() > 0) return given;
    return make(
        {.classes = std::max<Index>(std::lround(guess.largest_target) + 1, 2), .epsilon = given.epsilon()});
  }
  bool suits_laplace() const override { return false; }

  // What follows is asked only of one latent value.
  double log_density(double /*y*/, Latents /*f*/, const RowParameters& /*row*/) const override { refuse(); }
  void gradient(double /*y*/, Latents /*f*/, const RowParameters& /*row*/,
                std::span<double> /*by_f*/) const override {
    refuse();
  }
  double cdf(double /*y*/, Latents /*f*/, const RowParameters& /*row*/) const override { refuse(); }
  double information(double /*f*/, const RowParameters& /*row*/) const override { refuse(); }
  double predictive_mean(const Predicted& /*at*/) const override { refuse(); }
  double predictive_variance(const Predicted& /*at*/) const override { refuse(); }
  double predictive_quantile(double /*probability*/, const Predicted& /*at*/) const override { refuse(); }

 protected:
  // The probability that each value is the largest. Returns the lead of the largest over the one with the
  // largest mean.
  static double chances_of_winning(Contest contest, Latents means, Latents variances,
                                   std::span<double> chances) {
    const Index top = std::ranges::max_element(means) - means.begin();
    std::vector<double> unused(means.size());
    const double lead = contest_integral(contest, top, means, variances, chances, unused);
    chances[top] += 1;
    return lead;
  }

 private:
  [[noreturn]] static void refuse() {
    throw Unsupported("a model of several classes has only probabilities");
  }
};

class SoftmaxFamily final : public ClassFamily {
 public:
  std::string_view name() const override { return "softmax"; }
  Likelihood make(LikelihoodParts parts) const override { return SoftmaxLikelihood(parts.classes); }
  LatentScale latent_scale(const Vector& /*labels*/) const override { return {0, 5}; }

  double expected_log_density(double y, Latents means, Latents variances, const RowParameters& /*row*/,
                              std::span<double> by_means, std::span<double> by_variances) const override {
    const double lead =
        contest_integral(Contest::noisy_lead, std::lround(y), means, variances, by_means, by_variances);
    for (std::size_t c = 0; c < means.size(); ++c)
      by_means[c] = -by_means[c], by_variances[c] = -by_variances[c];
    return -lead;
  }
  // The integral ends short of the far tail. There Jensen's bound, exp(E log p), is the better value.
  void class_probabilities(Latents means, Latents variances, const RowParameters& /*row*/,
                           std::span<double> probabilities) const override {
    const double level =
        std::ranges::max(means) + chances_of_winning(Contest::noisy_lead, means, variances, probabilities);
    double total = 0;
    for (std::size_t c = 0; c < means.size(); ++c)
      total += probabilities[c] =
          std::max({probabilities[c], std::exp(means[c] - level), std::numeric_limits<double>::min()});
    for (double& probability : probabilities) probability /= total;
  }
};

class RobustMaxFamily final : public ClassFamily {
 public:
  std::string_view name() const override { return "robust-max"; }
  Likelihood make(LikelihoodParts parts) const override {
    return RobustMaxLikelihood(parts.classes, parts.epsilon.value_or(RobustMaxLikelihood().epsilon()));
  }
  // Only the order of the latent values counts, so nothing but the prior sets their size.
  LatentScale latent_scale(const Vector& /*labels*/) const override { return {0, 1}; }
  bool is_log_concave() const override { return false; }

  double expected_log_density(double y, Latents means, Latents variances, const RowParameters& row,
                              std::span<double> by_means, std::span<double> by_variances) const override {
    const double miss =
        contest_integral(Contest::miss, std::lround(y), means, variances, by_means, by_variances);
    const double right = std::log1p(-row.epsilon);
    const double penalty = std::log(row.epsilon / static_cast<double>(means.size() - 1)) - right;
    for (std::size_t c = 0; c < means.size(); ++c) by_means[c] *= penalty, by_variances[c] *= penalty;
    return right + penalty * miss;
  }
  void class_probabilities(Latents means, Latents variances, const RowParameters& row,
                           std::span<double> probabilities) const override {
    chances_of_winning(Contest::lead, means, variances, probabilities);
    const double floor = row.epsilon / static_cast<double>(means.size() - 1);
    for (double& probability : probabilities) probability = floor + probability * (1 - row.epsilon - floor);
  }
};

}  // namespace

const LikelihoodFamily& softmax_family() {
  static const auto* const family = new SoftmaxFamily;  // Never destroyed: static objects may use it
  return *family;
}

const LikelihoodFamily& robust_max_family() {
  static const auto* const family = new RobustMaxFamily;  // Likewise
  return *family;
}

}  // namespace krig::detail

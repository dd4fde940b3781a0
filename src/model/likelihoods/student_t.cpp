#include <boost/math/distributions/students_t.hpp>
#include <boost/math/special_functions/digamma.hpp>
#include <numbers>

#include "core/statistics.hpp"
#include "kernels/node.hpp"
#include "model/likelihoods/families.hpp"

namespace krig::detail {
namespace {

// y = f + √noise × t. Its own parameter is t's degrees of freedom.
class StudentTFamily final : public LikelihoodFamily {
 public:
  std::string_view name() const override { return "student-t"; }
  Likelihood make(LikelihoodParts parts) const override {
    return StudentTLikelihood(std::move(parts.noise), std::move(parts.degrees_of_freedom));
  }

  // The median and the median absolute deviation, which outliers do not move.
  LatentScale latent_scale(const Vector& latent) const override {
    constexpr double kNormalDeviationsInMad = 1.4826;
    const double median = median_of(latent);
    const double deviation = kNormalDeviationsInMad * median_of((latent.array() - median).abs().matrix());
    return {median, deviation > 0 ? deviation : spread_of(latent)};
  }

  std::string_view own_name() const override { return "degrees_of_freedom"; }
  Value own_value(const Likelihood& given) const override { return given.degrees_of_freedom(); }
  // The variance exists above 2 degrees.
  Axis own_axis(Size /*columns*/) const override {
    return {.origin = 2, .scale = kUsualDegrees - 2, .box = log_box(1e-2, 1e3), .prior_deviation = 1};
  }
  Likelihood with_values(const Likelihood& /*given*/, Value noise, const Value& own) const override {
    return StudentTLikelihood(std::move(noise), own);
  }
  Likelihood first_guess(const Likelihood& given, const LikelihoodGuess& guess) const override {
    const Value& degrees = given.degrees_of_freedom();
    const bool stays = degrees.is_given() && (degrees.is_fixed() || !guess.replaces_given);
    return StudentTLikelihood(guess.noise, stays ? degrees : with_numbers(degrees, {kUsualDegrees}));
  }

  double log_normaliser(double degrees) const override {
    return boost::math::lgamma((degrees + 1) / 2, QuietDouble()) -
           boost::math::lgamma(degrees / 2, QuietDouble()) - 0.5 * std::log(degrees * std::numbers::pi);
  }
  double log_density(double y, Latents f, const RowParameters& row) const override {
    return row.log_normaliser - 0.5 * std::log(row.noise) - (row.own + 1) / 2 * log_tail(y - f[0], row);
  }
  void gradient(double y, Latents f, const RowParameters& row, std::span<double> by_f) const override {
    by_f[0] = slope(y - f[0], row);
  }
  double cdf(double y, Latents f, const RowParameters& row) const override {
    return boost::math::cdf(boost::math::students_t_distribution<double, QuietDouble>(row.own),
                            (y - f[0]) / std::sqrt(row.noise));
  }

  Bend bend(double y, const RowParameters& row) const override { return {y, std::sqrt(row.own * row.noise)}; }

  bool is_log_concave() const override { return false; }
  double information(double /*f*/, const RowParameters& row) const override {
    return (row.own + 1) / ((row.own + 3) * row.noise);
  }
  std::pair<double, double> by_parameters(double y, double f, double variance,
                                          const RowParameters& row) const override {
    const double degrees = row.own;
    const double by_log_scale = slope(y - f, row) * (y - f) - 1;
    const double digammas = boost::math::digamma((degrees + 1) / 2, QuietDouble()) -
                            boost::math::digamma(degrees / 2, QuietDouble());
    return {(by_log_scale + variance * information(f, row)) / (2 * row.noise),
            0.5 * (digammas - log_tail(y - f, row) + by_log_scale / degrees) -
                variance / ((degrees + 3) * (degrees + 3) * row.noise)};
  }

  double predictive_mean(const Predicted& at) const override { return at.mean; }
  double predictive_variance(const Predicted& at) const override {
    return at.variance + at.row.noise * at.row.own / (at.row.own - 2);
  }
  double predictive_quantile(double probability, const Predicted& at) const override {
    return symmetric_quantile(*this, probability, at);
  }

 private:
  static constexpr double kUsualDegrees = 5;

  static double log_tail(double error, const RowParameters& row) {
    return std::log1p(error * error / (row.own * row.noise));
  }
  static double slope(double error, const RowParameters& row) {
    return (row.own + 1) * error / (row.own * row.noise + error * error);
  }
};

}  // namespace

const LikelihoodFamily& student_t_family() {
  static const auto* const family = new StudentTFamily;  // Never destroyed: static objects may use it
  return *family;
}

}  // namespace krig::detail

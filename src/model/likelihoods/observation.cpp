#include "model/likelihoods/observation.hpp"

#include <boost/math/distributions/students_t.hpp>
#include <boost/math/special_functions/digamma.hpp>
#include <boost/math/special_functions/gamma.hpp>
#include <numbers>

namespace krig::detail {
namespace {

namespace policies = boost::math::policies;
// A bad argument gives a value that is not finite, which callers report.
using QuietDouble =
    policies::policy<policies::promote_double<false>, policies::domain_error<policies::ignore_error>,
                     policies::overflow_error<policies::ignore_error>,
                     policies::evaluation_error<policies::ignore_error>>;

double logistic(double f) { return 1 / (1 + std::exp(-f)); }

}  // namespace

Observation::Observation(Likelihood::Kind kind, double noise, double degrees_of_freedom)
    : kind_(kind), noise_(noise), degrees_(degrees_of_freedom) {
  if (kind != Likelihood::Kind::student_t) return;
  log_normaliser_ = boost::math::lgamma((degrees_ + 1) / 2, QuietDouble()) -
                    boost::math::lgamma(degrees_ / 2, QuietDouble()) -
                    0.5 * std::log(degrees_ * std::numbers::pi);
}

double Observation::log_density(double y, double f) const {
  if (kind_ == Likelihood::Kind::poisson)
    return y * f - std::exp(f) - boost::math::lgamma(y + 1, QuietDouble());
  if (kind_ == Likelihood::Kind::bernoulli) {
    const double margin = y > 0 ? f : -f;
    return std::min(margin, 0.0) - std::log1p(std::exp(-std::abs(margin)));
  }
  return log_normaliser_ - 0.5 * std::log(noise_) -
         (degrees_ + 1) / 2 * std::log1p((y - f) * (y - f) / (degrees_ * noise_));
}

double Observation::slope(double y, double f) const {
  if (kind_ == Likelihood::Kind::poisson) return y - std::exp(f);
  if (kind_ == Likelihood::Kind::bernoulli) return y > 0 ? logistic(-f) : -logistic(f);
  return (degrees_ + 1) * (y - f) / (degrees_ * noise_ + (y - f) * (y - f));
}

double Observation::information(double f) const {
  constexpr double kLeast = 1e-12;  // Its inverse serves as a noise
  if (kind_ == Likelihood::Kind::poisson) return std::max(std::exp(f), kLeast);
  if (kind_ == Likelihood::Kind::bernoulli) return std::max(logistic(f) * logistic(-f), kLeast);
  return (degrees_ + 1) / ((degrees_ + 3) * noise_);
}

double Observation::information_log_slope(double f) const {
  if (kind_ == Likelihood::Kind::poisson) return 1;
  return kind_ == Likelihood::Kind::bernoulli ? 1 - 2 * logistic(f) : 0;
}

double Observation::cdf(double y, double f) const {
  if (kind_ == Likelihood::Kind::student_t) {
    return boost::math::cdf(boost::math::students_t_distribution<double, QuietDouble>(degrees_),
                            (y - f) / std::sqrt(noise_));
  }
  if (y < 0) return 0;
  if (kind_ == Likelihood::Kind::bernoulli) return y >= 1 ? 1 : logistic(-f);
  const double rate = std::exp(std::min(f, 700.0));
  // Far from the count the answer is 0 or 1, and Boost's series would be long.
  if (std::abs(rate - y) > 40 * std::sqrt(y + 1) + 700) return rate > y ? 0 : 1;
  if (y >= 1e5) {
    // That series takes √y terms. Wilson and Hilferty's cube root is off by under 0.01 / y.
    const double shape = std::floor(y) + 1;
    const double z = 3 * std::sqrt(shape) * (std::cbrt(rate / shape) - 1 + 1 / (9 * shape));
    return 0.5 * std::erfc(z / std::numbers::sqrt2);
  }
  return boost::math::gamma_q(std::floor(y) + 1, rate, QuietDouble());
}

double Observation::by_noise(double y, double f, double variance) const {
  return (slope(y, f) * (y - f) - 1 + variance * information(f)) / (2 * noise_);
}

double Observation::by_degrees(double y, double f, double variance) const {
  const double digammas = boost::math::digamma((degrees_ + 1) / 2, QuietDouble()) -
                          boost::math::digamma(degrees_ / 2, QuietDouble());
  return 0.5 * (digammas - std::log1p((y - f) * (y - f) / (degrees_ * noise_)) +
                (slope(y, f) * (y - f) - 1) / degrees_) -
         variance / ((degrees_ + 3) * (degrees_ + 3) * noise_);
}

}  // namespace krig::detail

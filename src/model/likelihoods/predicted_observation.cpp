#include <boost/math/quadrature/gauss.hpp>
#include <boost/math/tools/minima.hpp>
#include <boost/math/tools/toms748_solve.hpp>
#include <numbers>

#include "core/random.hpp"
#include "krig/errors.hpp"
#include "model/likelihoods/observation.hpp"

namespace krig::detail {
namespace {

constexpr double kMinusInfinity = -std::numeric_limits<double>::infinity();

double gaussian_log_density(double offset, double variance) {
  if (variance == 0) return offset == 0 ? -kMinusInfinity : kMinusInfinity;
  return -0.5 * (offset * offset / variance + std::log(2 * std::numbers::pi * variance));
}

}  // namespace

bool PredictedObservation::is_gaussian() const {
  return observation_.kind() == Likelihood::Kind::gaussian ||
         observation_.kind() == Likelihood::Kind::heteroskedastic;
}
bool PredictedObservation::is_discrete() const {
  return observation_.kind() == Likelihood::Kind::bernoulli ||
         observation_.kind() == Likelihood::Kind::poisson;
}

// Gauss–Legendre panels that widen away from the three places where the integrand can be narrow: the latent
// mean, the f that predicts y, and the peak between them.
template <class F>
double PredictedObservation::log_expectation(double y, F log_integrand) const {
  const double deviation = std::sqrt(variance_);
  const bool is_count = observation_.kind() == Likelihood::Kind::poisson;
  const double centre = is_count ? std::log(std::max(y, 0.0) + 0.5) : is_discrete() ? 0 : y;
  const double width = 1 / std::sqrt(observation_.information(centre));
  if (deviation <= 1e-9 * width) return log_integrand(mean_);
  // In units of the latent deviation, from the mean.
  const auto log_product = [&](double z) {
    return log_integrand(mean_ + deviation * z) + gaussian_log_density(z, 1);
  };
  const double z_centre = (centre - mean_) / deviation;
  const double reach = 8 + (is_discrete() ? deviation : 0);
  const auto peak =
      boost::math::tools::brent_find_minima([&](double z) { return std::min(-log_product(z), 1e100); },
                                            std::min(z_centre, -reach), std::max(z_centre, reach), 20);
  const double low = std::min(peak.first, 0.0) - 9;
  const double high = std::max(peak.first, 0.0) + 9;
  std::vector<double> edges{low, high};
  const double narrowest = std::clamp(width / deviation, 1e-12, 1.0);
  for (const auto& [place, first_step] :
       {std::pair{0.0, 1.0}, {z_centre, narrowest}, {peak.first, narrowest}}) {
    for (double step = first_step; step < high - low; step *= 3) {
      for (const double edge : {place - step, place + step}) edges.push_back(std::clamp(edge, low, high));
    }
  }
  std::ranges::sort(edges);
  const double top = std::max({-peak.second, log_product(0), log_product(z_centre)});
  double sum = 0;
  for (std::size_t i = 1; i < edges.size(); ++i) {
    if (edges[i] == edges[i - 1]) continue;
    sum += boost::math::quadrature::gauss<double, 15>::integrate(
        [&](double z) { return std::exp(log_product(z) - top); }, edges[i - 1], edges[i]);
  }
  return top + std::log(sum);
}

double PredictedObservation::mean() const {
  if (observation_.kind() == Likelihood::Kind::poisson) return std::exp(mean_ + variance_ / 2);
  return is_discrete() ? std::exp(log_density(1)) : mean_;
}

double PredictedObservation::variance() const {
  if (is_gaussian()) return variance_ + observation_.noise();
  if (!is_discrete())
    return variance_ + observation_.noise() * observation_.degrees() / (observation_.degrees() - 2);
  const double rate = mean();
  return rate *
         (observation_.kind() == Likelihood::Kind::poisson ? 1 + rate * std::expm1(variance_) : 1 - rate);
}

double PredictedObservation::log_density(double y) const {
  if (is_gaussian()) return gaussian_log_density(y - mean_, variance());
  return log_expectation(y, [&](double f) { return observation_.log_density(y, f); });
}

double PredictedObservation::cdf(double y) const {
  if (is_discrete() && y < 0) return 0;
  if (is_gaussian()) return y == mean_ ? 0.5 : 0.5 * std::erfc((mean_ - y) / std::sqrt(2 * variance()));
  return std::exp(
      log_expectation(y, [&](double f) { return std::log(std::max(observation_.cdf(y, f), 1e-300)); }));
}

double PredictedObservation::quantile(double probability) const {
  if (is_gaussian()) return mean_ + normal_quantile(probability) * std::sqrt(variance());
  if (observation_.kind() == Likelihood::Kind::bernoulli) return 1 - mean() >= probability ? 0 : 1;
  if (!is_discrete()) {
    // Chebyshev's inequality brackets it.
    const double reach = std::sqrt(variance() / std::min(probability, 1 - probability));
    std::uintmax_t iterations = 100;
    const PredictedObservation centred(observation_, 0, variance_);
    const auto bracket = boost::math::tools::toms748_solve(
        [&](double y) { return centred.cdf(y) - probability; }, -reach, reach, -probability, 1 - probability,
        [&](double a, double b) { return std::abs(b - a) < 1e-10 * reach; }, iterations);
    return mean_ + (bracket.first + bracket.second) / 2;
  }
  // The least count whose cdf reaches the probability.
  double below = -1;
  double above = 0;
  while (cdf(above) < probability) {
    below = above;
    above = 4 * above + 1;
    if (above > 1e100)
      throw InvalidArgument("the interval of a count overflowed: the latent variance is too large");
  }
  while (above - below > std::max(1.0, 1e-13 * above)) {
    const double middle = std::floor((above + below) / 2);
    (cdf(middle) < probability ? below : above) = middle;
  }
  return above;
}

std::vector<bool> PredictedObservation::is_covered(double y, const std::vector<double>& levels) const {
  const double up_to = cdf(y);
  const double before = is_discrete() ? cdf(y - 1) : up_to;
  std::vector<bool> covered;
  covered.reserve(levels.size());
  for (const double level : levels) covered.push_back(up_to >= (1 - level) / 2 && before < (1 + level) / 2);
  return covered;
}

}  // namespace krig::detail

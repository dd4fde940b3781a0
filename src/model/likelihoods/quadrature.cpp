// Predictive distributions that have no closed form.

#include <boost/math/quadrature/gauss.hpp>
#include <boost/math/tools/minima.hpp>
#include <boost/math/tools/toms748_solve.hpp>

#include "krig/errors.hpp"
#include "model/likelihoods/families.hpp"

namespace krig::detail {
namespace {

// log ∫ exp(log_integrand(f)) N(f) df, by Gauss–Legendre panels that widen away from the three places where
// the integrand can be narrow: the latent mean, the f that predicts y, and the peak between them.
template <class F>
double log_expectation(const LikelihoodFamily& family, double y, const Predicted& at, F log_integrand) {
  const double deviation = std::sqrt(at.variance);
  const double centre = family.latent_near(y);
  const double width = 1 / std::sqrt(family.information(centre, at.row));
  if (deviation <= 1e-9 * width) return log_integrand(at.mean);
  // In units of the latent deviation, from the mean.
  const auto log_product = [&](double z) {
    return log_integrand(at.mean + deviation * z) + gaussian_log_density(z, 1);
  };
  const double z_centre = (centre - at.mean) / deviation;
  const double reach = 8 + (family.is_discrete() ? deviation : 0);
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

}  // namespace

double LikelihoodFamily::predictive_log_density(double y, const Predicted& at) const {
  return log_expectation(*this, y, at, [&](double f) { return log_density(y, {&f, 1}, at.row); });
}

double LikelihoodFamily::predictive_cdf(double y, const Predicted& at) const {
  if (is_discrete() && y < 0) return 0;
  return std::exp(log_expectation(*this, y, at, [&](double f) {
    return std::log(std::max(cdf(y, {&f, 1}, at.row), 1e-300));
  }));
}

double symmetric_quantile(const LikelihoodFamily& family, double probability, const Predicted& at) {
  // Chebyshev's inequality brackets it.
  const double reach = std::sqrt(family.predictive_variance(at) / std::min(probability, 1 - probability));
  std::uintmax_t iterations = 100;
  const Predicted centred{at.row, 0, at.variance};
  const auto bracket = boost::math::tools::toms748_solve(
      [&](double y) { return family.predictive_cdf(y, centred) - probability; }, -reach, reach, -probability,
      1 - probability, [&](double a, double b) { return std::abs(b - a) < 1e-10 * reach; }, iterations);
  return at.mean + (bracket.first + bracket.second) / 2;
}

// The least count whose distribution function reaches the probability, by bisection.
double count_quantile(const LikelihoodFamily& family, double probability, const Predicted& at) {
  double below = -1;
  double above = 0;
  while (family.predictive_cdf(above, at) < probability) {
    below = above;
    above = 4 * above + 1;
    if (above > 1e100)
      throw InvalidArgument("the interval of a count overflowed: the latent variance is too large");
  }
  while (above - below > std::max(1.0, 1e-13 * above)) {
    const double middle = std::floor((above + below) / 2);
    (family.predictive_cdf(middle, at) < probability ? below : above) = middle;
  }
  return above;
}

}  // namespace krig::detail

#include "model/likelihoods/largest_latent.hpp"

#include <boost/math/quadrature/gauss.hpp>
#include <numbers>

namespace krig::detail {
namespace {

struct NormalPart {
  double weight;
  double mean;
  double variance;
};
constexpr std::array<NormalPart, 1> kNoNoise{{{1, 0, 0}}};
// Fitted by least squares to Gumbel's distribution function, which it misses by at most 2.2e-4.
constexpr std::array<NormalPart, 7> kGumbelParts{{{0.04808220, -1.099314, 0.145592},
                                                  {0.21177451, -0.486678, 0.223057},
                                                  {0.32763402, 0.219815, 0.356269},
                                                  {0.26010982, 1.076565, 0.596942},
                                                  {0.11930424, 2.159629, 1.057870},
                                                  {0.03016365, 3.567355, 2.021913},
                                                  {0.00293156, 5.400080, 4.440048}}};
constexpr double kTailDeviations = 6.5;

// A distribution function and its first three derivatives.
struct Cumulative {
  double value = 0;
  double density = 0;
  double slope = 0;
  double curvature = 0;
};

// The standard normal's, by Taylor's series about the nearest node of a table. It is several times quicker
// than erfc and exp, and good to 1e-10.
class NormalTable {
 public:
  NormalTable() {
    for (std::size_t k = 0; k < nodes_.size(); ++k) {
      const double z = static_cast<double>(k) / kNodesInUnit - kEnd;
      nodes_[k] = {0.5 * std::erfc(-z / std::numbers::sqrt2),
                   std::exp(-z * z / 2) / std::sqrt(2 * std::numbers::pi)};
    }
  }
  std::pair<double, double> operator()(double z) const {
    if (!(std::abs(z) < kEnd)) return {z > 0 ? 1 : 0, 0};
    const auto k = static_cast<int>(z * kNodesInUnit + kNearestOffset);
    const double node = static_cast<double>(k) / kNodesInUnit - kEnd;
    const double h = z - node;
    const auto [below, density] = nodes_[k];
    const double second = (node * node - 1) / 2;
    return {below + density * h * (1 + h * (h * second / 3 - node / 2)),
            density * (1 + h * (h * (second + h * node * (3 - node * node) / 6) - node))};
  }

 private:
  static constexpr int kEnd = 8;
  static constexpr int kNodesInUnit = 64;
  static constexpr double kNearestOffset = kEnd * kNodesInUnit + 0.5;
  std::array<std::pair<double, double>, 2 * kEnd * kNodesInUnit + 1> nodes_;
};

// A normal value plus noise.
class Contestant {
 public:
  Contestant(double mean, double variance, std::span<const NormalPart> noise) : parts_(noise.size()) {
    for (std::size_t k = 0; k < parts_; ++k) {
      const double deviation = std::sqrt(std::max(variance + noise[k].variance, 1e-200));
      weights_[k] = noise[k].weight;
      centres_[k] = mean + noise[k].mean;
      scales_[k] = 1 / deviation;
      // A light part's tail matters less far out.
      const double reach =
          deviation * std::sqrt(kTailDeviations * kTailDeviations + 2 * std::log(weights_[k]));
      low = std::min(low, centres_[k] - reach);
      high = std::max(high, centres_[k] + reach);
    }
    width = 1 / scales_[parts_ / 2];
  }

  Cumulative at(double t) const {
    static const NormalTable table;
    Cumulative sums;
    for (std::size_t k = 0; k < parts_; ++k) {
      const double z = (t - centres_[k]) * scales_[k];
      const auto [below, standard] = table(z);
      const double density = weights_[k] * scales_[k] * standard;
      sums.value += weights_[k] * below;
      sums.density += density;
      sums.slope -= density * z * scales_[k];
      sums.curvature += density * (z * z - 1) * scales_[k] * scales_[k];
    }
    return sums;
  }

  double low = std::numeric_limits<double>::infinity();
  double high = -std::numeric_limits<double>::infinity();
  double width;

 private:
  std::size_t parts_;
  std::array<double, kGumbelParts.size()> weights_{};
  std::array<double, kGumbelParts.size()> centres_{};
  std::array<double, kGumbelParts.size()> scales_{};
};

// Calls visit(t, weight) over a range at whose ends the integrand vanishes: by the trapezoidal rule if few
// steps resolve every value, and otherwise by Gauss–Legendre panels that are split across each one's own
// range.
template <class Visit>
void for_each_threshold(const std::vector<Contestant>& all, double low, double high, Visit visit) {
  constexpr double kStepsInWidth = 2;
  constexpr double kMostSteps = 200;
  constexpr int kPanelsInRange = 10;
  if (!(low < high)) return;
  const double step = std::ranges::min(all, {}, &Contestant::width).width / kStepsInWidth;
  if (high - low < kMostSteps * step) {
    for (int k = 0; low + k * step < high; ++k) visit(low + k * step, step);
    return;
  }
  std::vector<double> edges{low, high};
  for (const Contestant& own : all) {
    for (int k = 0; k <= kPanelsInRange; ++k)
      edges.push_back(std::clamp(own.low + (own.high - own.low) * k / kPanelsInRange, low, high));
  }
  std::ranges::sort(edges);
  using Rule = boost::math::quadrature::gauss<double, 10>;
  for (std::size_t i = 1; i < edges.size(); ++i) {
    const double half = (edges[i] - edges[i - 1]) / 2;
    for (std::size_t k = 0; half > 0 && k < Rule::abscissa().size(); ++k) {
      for (const double side : {-half, half})
        visit(edges[i] - half + side * Rule::abscissa()[k], half * Rule::weights()[k]);
    }
  }
}

}  // namespace

double contest_integral(Contest contest, Index label, Latents means, Latents variances,
                        std::span<double> by_means, std::span<double> by_variances) {
  const Index classes = std::ssize(means);
  const std::span noise =
      contest == Contest::noisy_lead ? std::span<const NormalPart>(kGumbelParts) : kNoNoise;
  thread_local std::vector<Contestant> all;
  thread_local std::vector<Cumulative> values;
  all.clear();
  values.resize(classes);
  double high = -std::numeric_limits<double>::infinity();
  for (Index c = 0; c < classes; ++c) {
    all.emplace_back(means[c] - means[label], variances[c], noise);
    if (c != label) high = std::max(high, all[c].high);
  }
  const bool is_miss = contest == Contest::miss;
  if (is_miss) high = std::min(high, all[label].high);

  double integral = 0;
  std::ranges::fill(by_means, 0);
  std::ranges::fill(by_variances, 0);
  for_each_threshold(all, all[label].low, high, [&](double t, double weight) {
    constexpr double kNegligible = 1e-30;
    double rivals_below = 1;
    for (Index c = 0; c < classes && rivals_below > kNegligible; ++c) {
      values[c] = c == label || t >= all[c].high ? Cumulative{1} : all[c].at(t);
      rivals_below *= values[c].value;
    }
    const Cumulative own = all[label].at(t);
    const double w = weight * (is_miss ? own.density : own.value);
    integral += w * (1 - rivals_below);
    by_variances[label] += 0.5 * weight * (is_miss ? own.curvature : own.slope) * (1 - rivals_below);
    for (Index c = 0; rivals_below > kNegligible && c < classes; ++c) {
      if (values[c].density == 0) continue;
      const double others = w * rivals_below / values[c].value;
      by_means[c] += others * values[c].density;
      by_variances[c] -= 0.5 * others * values[c].slope;
    }
  });
  // Moving all the means together changes nothing.
  double total = 0;
  for (const double slope : by_means) total += slope;
  by_means[label] = -total;
  return integral;
}

}  // namespace krig::detail

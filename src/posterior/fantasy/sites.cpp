#include "posterior/fantasy/sites.hpp"

#include "core/progress.hpp"
#include "posterior/predictions.hpp"

namespace krig::detail {
namespace {

struct LoneSite {
  double slope;      // The posterior mean lies this × the prior variance from the prior's
  double precision;  // What it adds to the prior's
};

// Maximises E log p(y | f) − KL(q ‖ N(mean, variance)) over a normal q, by natural-gradient steps that are
// halved until they lose nothing.
LoneSite lone_site(const LikelihoodFamily& family, const RowParameters& row, double y, double mean,
                   double variance) {
  struct Trial {
    double offset;
    double precision;
    double by_mean = 0;
    double by_variance = 0;
    double bound = 0;
  };
  const auto evaluated = [&](Trial q) {
    const double m = mean + q.offset;
    const double v = 1 / q.precision;
    q.bound = family.expected_log_density(y, {&m, 1}, {&v, 1}, row, {&q.by_mean, 1}, {&q.by_variance, 1}) -
              0.5 * ((q.offset * q.offset + v) / variance - std::log(v / variance));
    return q;
  };
  const double near = family.latent_near(y);
  const double information = family.information(near, row);
  const Trial believed =
      evaluated({(near - mean) * information / (information + 1 / variance), information + 1 / variance});
  const Trial ignored = evaluated({0, 1 / variance});
  Trial q = ignored.bound > believed.bound ? ignored : believed;
  constexpr int kMostSteps = 500;
  double length = 1;
  double last_size = HUGE_VAL;
  for (int step = 0; step < kMostSteps; ++step) {
    const double change = 1 / variance - 2 * q.by_variance - q.precision;
    const double pull = q.by_mean - q.offset / variance;
    const double size = pull * pull / q.precision + std::pow(change / q.precision, 2);
    if (size < 1e-24 || length < 1e-6) break;
    if (size < 1e-6 && size > last_size) length *= 0.7;
    const double precision = q.precision + length * change;
    const Trial next = precision > 0 ? evaluated({q.offset + length * pull / precision, precision}) : q;
    const bool is_taken = precision > 0 && next.bound >= q.bound - 1e-9 * (1 + std::abs(q.bound));
    last_size = is_taken ? size : HUGE_VAL;
    if (is_taken) q = next;
    length = !is_taken ? length / 2 : size > 1e-6 ? std::min(1.5 * length, 1.0) : length;
  }
  return {q.offset / variance, q.precision - 1 / variance};
}

}  // namespace

CandidateSites::CandidateSites(const LatentPosterior& latent, const CandidateTable& table)
    : targets(table.targets),
      noise(table.noise),
      latent_(latent),
      table_(table),
      marginals_(predict_marginals(latent, table.x)) {
  const Vector least = 1e-14 * prior_variances_at(latent.model(), table.x).cwiseMax(1e-200);
  marginals_.variance = marginals_.variance.cwiseMax(least);
  const Index s = table.samples();
  for (Index i = 0; i < noise.size(); ++i) {
    heartbeat();
    const Vector site = site_of(i, marginals_.mean(i), marginals_.variance(i), given_targets(i));
    targets.row(i % table.points()).segment(i / table.points() * s, s) = site.head(s).transpose();
    noise(i) = site(s);
  }
  check_result(targets);
}

Vector CandidateSites::given_targets(Index point) const {
  return table_.targets.row(point % table_.points())
      .segment(point / table_.points() * table_.samples(), table_.samples())
      .transpose();
}

Vector CandidateSites::site_of(Index point, double mean, double variance, const Vector& y) const {
  // A site that would widen the posterior is taken as one that says almost nothing.
  constexpr double kLeastPrecisionShare = 1e-4;
  const ObservationModel& observations = latent_.model().observations;
  RowParameters row = observations.row_parameters();
  row.noise = table_.noise(point);
  Vector site(y.size() + 1);
  double precision = 0;
  for (Index j = 0; j < y.size(); ++j) {
    const LoneSite own = lone_site(observations.family(), row, y(j), mean, variance);
    site(j) = own.slope;
    precision += own.precision / static_cast<double>(y.size());
  }
  site(y.size()) = 1 / std::max(precision, kLeastPrecisionShare / variance);
  site.head(y.size()) = mean + (variance + site(y.size())) * site.head(y.size()).array();
  return site;
}

// A site depends on a few numbers, and is differentiated by central differences in them.
void CandidateSites::pull_back(Matrix& by_targets, const Vector& by_noise, Matrix& by_x) const {
  constexpr double kStep = 1e-4;
  const PredictionWithGradient slopes = predict_with_gradient(latent_, table_.x);
  const Index s = table_.samples();
  for (Index i = 0; i < noise.size(); ++i) {
    heartbeat();
    auto own = by_targets.row(i % table_.points()).segment(i / table_.points() * s, s);
    Vector weights = Vector::Constant(s + 1, by_noise(i));
    weights.head(s) = own.transpose();
    const Vector y = given_targets(i);
    const double mean = marginals_.mean(i);
    const double variance = marginals_.variance(i);
    const auto difference = [&](double of_mean, double of_variance, const Vector& of_y) {
      return weights.dot(site_of(i, mean + of_mean, variance + of_variance, y + of_y) -
                         site_of(i, mean - of_mean, variance - of_variance, y - of_y)) /
             2;
    };
    const double step = kStep * std::sqrt(variance);
    const Vector none = Vector::Zero(s);
    by_x.row(i) +=
        difference(step, 0, none) / step * slopes.mean_gradient.row(i) +
        difference(0, kStep * variance, none) / (kStep * variance) * slopes.variance_gradient.row(i);
    for (Index j = 0; j < s; ++j)
      own(j) = latent_.model().observations.family().is_discrete()
                   ? 0
                   : difference(0, 0, step * Vector::Unit(s, j)) / step;
  }
}

}  // namespace krig::detail

#include "study/surrogates.hpp"

#include <utility>

#include "core/statistics.hpp"
#include "posterior/posterior_state.hpp"

namespace krig::detail {
namespace {

// The noise's variance as a share of the targets'.
double noise_share(const Posterior& posterior) {
  const double spread = spread_of(posterior.y());
  return spread > 0 ? posterior.likelihood().noise().numbers().front() / spread / spread : 0;
}

}  // namespace

UnitCoordinates::UnitCoordinates(const Campaign& campaign, const Matrix& x)
    : scales_(campaign.domain.polytope().dimensions()) {
  for (int k = 0; k < std::ssize(scales_); ++k) {
    (campaign.space.variables[k].levels.empty() ? quantities : categories).push_back(k);
    Dimension& own = scales_[k];
    if (own.width() > 0) continue;
    const double range = x.rows() > 0 ? (x.col(k).array() - own.lower).abs().maxCoeff() : 0;
    own = {.lower = own.lower, .upper = own.lower + (range > 0 ? range : std::max(std::abs(own.lower), 1.0))};
  }
}

Matrix UnitCoordinates::operator()(const MatrixRef& x) const {
  Matrix result = x;
  for (const int k : quantities) {
    for (double& value : result.col(k)) value = scales_[k].share_of(value);
  }
  return result;
}

Matrix UnitCoordinates::inverse(Matrix places) const {
  for (const int k : quantities) {
    for (double& value : places.col(k)) value = scales_[k].value_at(value);
  }
  return places;
}

void UnitCoordinates::pull_back(const MatrixRef& x, Matrix& gradient) const {
  for (const int k : quantities) {
    for (Index i = 0; i < gradient.rows(); ++i) gradient(i, k) /= scales_[k].slope_at(x(i, k));
  }
}

double UnitCoordinates::distance(const Matrix& a, Index row, const Matrix& b, Index other) const {
  double total = 0;
  for (const int k : quantities) total += std::pow(a(row, k) - b(other, k), 2);
  for (const int k : categories) total += a(row, k) == b(other, k) ? 0 : 1;
  return total;
}

Surrogates::Surrogates(const Campaign& campaign, const TrialRows& rows)
    : campaign_(campaign),
      coordinates_(campaign, stacked(rows.x, rows.failed)),
      failed_(coordinates_(rows.failed)),
      judged_(rows.x.rows(), campaign.objectives) {
  // Below this share of the variance, a fitted noise is taken as none.
  constexpr double kLeastNoise = 1e-3;
  const Matrix x = coordinates_(rows.x);
  for (Index m = 0; m < rows.y.cols(); ++m) {
    const auto& [name, sign, limits] = campaign.outcomes[m];
    const Posterior& plain = plain_.emplace_back(fit(x, rows.y.col(m), campaign.options.exact));
    Bounds rest = limits;
    if (sign != 0) {
      // A limit on its bad side is where an objective's gains start from.
      const double reference =
          sign > 0 ? std::exchange(rest.lower, -HUGE_VAL) : std::exchange(rest.upper, HUGE_VAL);
      const bool has_reference = std::isfinite(reference);
      std::optional<Posterior> better;
      if (campaign.objectives == 1 && !has_reference) better = warped(plain, sign);
      objectives_.push_back({with_failures(better.value_or(plain), sign),
                             sign > 0 ? Goal::maximize : Goal::minimize,
                             has_reference ? std::optional(reference) : std::nullopt});
      judged_.col(m) =
          sign * (better || noise_share(plain) < kLeastNoise ? plain.y() : plain.predict_mean(x));
    }
    if (std::isfinite(rest.lower) || std::isfinite(rest.upper)) constraints_.push_back({plain, rest});
  }
  if (failed_.rows() == 0) return;
  // A regression on ±1 draws a sharper boundary than a classifier does from so few rows. Asking for
  // more than 0 keeps suggestions off that boundary.
  constexpr double kLeastSuccess = 0.3;
  const Vector successes = stacked(Vector::Ones(x.rows()), -Vector::Ones(failed_.rows()));
  constraints_.push_back({fit(stacked(x, failed_), successes, false), {.lower = kLeastSuccess}});
}

Posterior Surrogates::fit(const Matrix& x, const Vector& y, bool is_exact) const {
  // A log-normal density that is largest at `mode`.
  const auto around = [](double mode, double width) {
    return Prior::log_normal(std::log(mode) + width * width, width);
  };
  // One optimum is found sooner with short lengthscales, and a whole front with long ones.
  const auto [share, deviation] = campaign_.objectives == 1 ? std::pair(0.25, 1.1) : std::pair(0.4, 1.5);
  const double usual = share * std::sqrt(static_cast<double>(coordinates_.quantities.size()));
  const double variance = std::pow(spread_of(y), 2);
  FitOptions fit_options{.restarts = false, .tolerance = 1e-4};
  std::optional<Kernel> kernel;
  if (const std::vector<int>& dims = coordinates_.quantities; !dims.empty()) {
    kernel = matern({.lengthscale = std::vector(dims.size(), usual), .dims = dims});
    fit_options.priors.emplace("matern.lengthscale", around(usual, deviation));
    fit_options.bounds["matern.lengthscale"] = {1e-3, 1e3};
  }
  if (!coordinates_.categories.empty()) {
    const Kernel same = categorical({.dims = coordinates_.categories});
    kernel = kernel ? *kernel * same : same;
  }
  Value noise = is_exact ? fixed(1e-8 * variance) : Value();
  if (!is_exact && variance > 0) {
    noise = 0.01 * variance;
    fit_options.priors.emplace("noise", around(1e-3 * variance, 3.5));
  }
  return GP(kernel.value_or(matern()), GaussianLikelihood(noise))
      .fit(x, y, campaign_.computing, fit_options)
      .posterior;
}

// z = −log(gap from the best + offset), for offsets that are ever smaller shares of the median gap. Models
// are compared by the marginal likelihood with its Jacobian.
std::optional<Posterior> Surrogates::warped(const Posterior& plain, double sign) const {
  constexpr double kLeastGain = 2;
  constexpr double kMostNoise = 0.02;
  const Vector gaps = (sign * plain.y()).maxCoeff() - sign * plain.y().array();
  const double median = median_of(gaps);
  std::optional<Posterior> chosen;
  double best = plain.log_marginal_likelihood() + kLeastGain;
  for (const double share : {1.0, 0.1, 0.01}) {
    if (!(median > 0)) break;
    const Vector logs = (gaps.array() + share * median).log();
    Posterior own = fit(plain.x(), -sign * logs, campaign_.options.exact);
    // The best row's own Jacobian grows without bound as the offset shrinks, so the second best's stands for
    // it.
    const std::vector<Index> order = descending_order(-logs);
    const double score = own.log_marginal_likelihood() - logs.sum() + logs(order[0]) - logs(order[1]);
    // A warp magnifies noise among the best rows.
    if (score <= best || noise_share(own) > kMostNoise) break;
    best = score;
    chosen = std::move(own);
  }
  return chosen;
}

// Otherwise a failing region would stay unknown, and so attractive, for ever.
Posterior Surrogates::with_failures(const Posterior& objective, double sign) const {
  if (failed_.rows() == 0) return objective;
  const Prediction there = objective.predict(failed_);
  return objective.update(failed_, there.mean - sign * there.variance.cwiseSqrt());
}

std::map<std::string, Estimate> Surrogates::estimates(const Vector& x) const {
  const double deviations = normal_quantile(0.975);
  std::map<std::string, Estimate> estimates;
  for (std::size_t m = 0; m < plain_.size(); ++m) {
    const Prediction own = plain_[m].predict(coordinates_(x.transpose()));
    const double reach = deviations * std::sqrt(own.variance(0));
    estimates[campaign_.outcomes[m].name] = {own.mean(0), own.mean(0) - reach, own.mean(0) + reach};
  }
  return estimates;
}

Acquisition Surrogates::acquisition(const Matrix& pending, Index samples, std::uint64_t seed) const {
  const auto [lower, upper] = campaign_.domain.polytope().limits();
  const Box box{coordinates_(lower.transpose()).transpose(), coordinates_(upper.transpose()).transpose(),
                coordinates_.categories};
  return log_expected_hypervolume_improvement(objectives_, box,
                                              {constraints_, coordinates_(pending), samples, seed});
}

}  // namespace krig::detail

#include "forecast/structural_model.hpp"

#include <numeric>

#include "core/statistics.hpp"
#include "posterior/posterior_state.hpp"

namespace krig::detail {
namespace {

// Up to here a season is one periodic(), by Cholesky. Past it, a few harmonics keep the Kalman filter small.
constexpr Index kMostDenseSeries = 500;
constexpr Index kMostFittedRows = 4000;
constexpr int kMostHarmonics = 6;
// The priors' lengthscales are in eighths of the series, and their variances in that of y.
constexpr double kTimeUnitsInSeries = 8;

// Gives each parameter a log-normal prior, and starts it at the mode. They must be asked for in the order in
// which they stand in the model.
class PriorList {
 public:
  double next(double log_median, double deviation) {
    priors_.push_back(Prior::log_normal(log_median, deviation));
    return std::exp(log_median - deviation * deviation);
  }
  std::map<std::string, Prior> named(const Kernel& kernel) const {
    std::map<std::string, Prior> result{{"noise", priors_.back()}};
    auto prior = priors_.begin();
    for (const Parameter& parameter : kernel.parameters()) {
      if (!parameter.fixed) result.emplace(parameter.name, *prior++);
    }
    return result;
  }

 private:
  std::vector<Prior> priors_;
};

Kernel trend_kernel(PriorList& priors) {
  const Kernel line = priors.next(-2, 1.2) * linear();
  const double smooth_variance = priors.next(0.3, 1);
  const Kernel smooth = smooth_variance * matern({.nu = 1.5, .lengthscale = priors.next(2, 0.8)});
  // With a lengthscale beyond the series, this is a random walk.
  const double rough_variance = priors.next(0.3, 1);
  return line + smooth + rough_variance * matern({.nu = 0.5, .lengthscale = priors.next(2.5, 1.2)});
}

// A long series has spells, such as weather, far shorter than the trend's. The seasons would otherwise take
// them.
Kernel weather_kernel(double time_scale, PriorList& priors) {
  constexpr double kUsualSteps = 50;
  const double variance = priors.next(-2, 1.5);
  return variance * matern({.nu = 1.5, .lengthscale = priors.next(std::log(kUsualSteps / time_scale), 1.5)});
}

// The priors' modes have almost no season, and from there the trend may take that of a short series.
Kernel with_strong_seasons(const Kernel& kernel) {
  constexpr int kTrendVariances = 3;
  std::vector<double> values;
  int variances = 0;
  for (const Parameter& parameter : kernel.parameters()) {
    const bool is_of_season = parameter.name.starts_with("variance") && ++variances > kTrendVariances;
    values.push_back(is_of_season ? 1 : parameter.value);
  }
  return kernel.with_parameters(values);
}

double log_posterior_of(const Posterior& fitted, const std::map<std::string, Prior>& priors) {
  const Parameters parameters = fitted.parameters();
  double total = fitted.log_marginal_likelihood();
  for (const auto& [name, prior] : priors) total += prior.log_density(parameters.value(name));
  return total;
}

Kernel periodic_season(double period, PriorList& priors) {
  const double variance = priors.next(-3, 1.5);
  const Kernel shape = periodic({.lengthscale = priors.next(0, 1), .period = fixed(period)});
  return variance * shape * matern({.nu = 1.5, .lengthscale = priors.next(3 + std::log(period), 1)});
}

// A harmonic that a shorter cycle has is left to that one.
Kernel harmonic_season(const std::vector<Cycle>& cycles, std::size_t which, double time_scale,
                       PriorList& priors) {
  const double steps = cycles[which].steps;
  const Kernel drift = matern({.nu = 0.5, .lengthscale = priors.next(5 + std::log(steps / time_scale), 1.5)});
  const auto wave = [&](int j) {
    return priors.next(-2 - 2 * std::log(j), 1.5) * cosine({.period = fixed(steps / j / time_scale)});
  };
  Kernel waves = wave(1);
  for (int j = 2; j <= kMostHarmonics && steps / j > 1.99; ++j) {
    if (std::ranges::none_of(
            cycles, [&](const Cycle& other) { return std::abs(other.steps * j / steps - 1) < 1e-6; }))
      waves = waves + wave(j);
  }
  return drift * waves;
}

std::vector<Index> rows_to_fit(Index n, std::uint64_t seed) {
  const Index latest = std::min(n, kMostFittedRows / 2);
  std::vector<Index> rows = Random(seed).permutation(n - latest);
  rows.resize(std::min(n, kMostFittedRows));
  std::iota(rows.end() - latest, rows.end(), n - latest);
  return rows;
}

}  // namespace

StructuralModel::StructuralModel(const Vector& positions, const Vector& y, const std::vector<Cycle>& cycles,
                                 const Options& options)
    : options_(options),
      middle_(positions(0) / 2),
      time_scale_((1 - positions(0)) / kTimeUnitsInSeries),
      centre_(y.mean()),
      spread_(spread_of(y)),
      x_(inputs_of(positions)),
      y_((y.array() - centre_) / spread_),
      rows_(rows_to_fit(y.size(), options.seed)) {
  const bool is_long = y.size() > kMostDenseSeries;
  if (is_long && options.solver == Solver::automatic && options.device.kind() != Device::Kind::cuda)
    options_.solver = Solver::state_space;
  PriorList priors;
  Kernel kernel = trend_kernel(priors);
  if (is_long) kernel = kernel + weather_kernel(time_scale_, priors);
  season_starts_ = {root_of(kernel)->terms};
  for (std::size_t c = 0; c < cycles.size(); ++c) {
    kernel = kernel + (is_long ? harmonic_season(cycles, c, time_scale_, priors)
                               : periodic_season(cycles[c].steps / time_scale_, priors));
    season_starts_.push_back(root_of(kernel)->terms);
  }
  const GaussianLikelihood noise(priors.next(-2, 1.5));
  const FitOptions search{.priors = priors.named(kernel), .restarts = false};
  const auto fit_from = [&](const Kernel& start) {
    return GP(start, noise, Mean::constant(0)).fit(x_(rows_), y_(rows_), options_, search).posterior;
  };
  fitted_ = fit_from(kernel);
  if (is_long || cycles.empty()) return;
  const Posterior seasonal = fit_from(with_strong_seasons(kernel));
  if (log_posterior_of(seasonal, search.priors) > log_posterior_of(fitted(), search.priors))
    fitted_ = seasonal;
}

double StructuralModel::log_likelihood() const {
  return fitted().log_marginal_likelihood() - static_cast<double>(rows_.size()) * std::log(spread_);
}

Prediction StructuralModel::predict(const Vector& positions) const {
  const Posterior whole =
      std::ssize(rows_) == y_.size() ? fitted() : fitted().model().condition(x_, y_, options_);
  const Prediction standard = whole.predict_noisy(inputs_of(positions));
  return {centre_ + spread_ * standard.mean.array(), spread_ * spread_ * standard.variance};
}

Matrix StructuralModel::seasons(const Vector& positions) const {
  const PosteriorState& state = state_of(fitted());
  Matrix result(positions.size(), std::ssize(season_starts_) - 1);
  for (Index c = 0; c < result.cols(); ++c) {
    const LoweredKernel season = state.problem->kernel().lowered().only_terms(
        season_starts_[c], season_starts_[c + 1] - season_starts_[c]);
    result.col(c) =
        spread_ * state.latent->term_marginals(season, inputs_of(positions), /*with_variances=*/false).mean;
  }
  return result;
}

}  // namespace krig::detail

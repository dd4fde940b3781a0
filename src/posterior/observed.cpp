#include "posterior/observed.hpp"

#include <fmt/core.h>

#include <boost/math/tools/toms748_solve.hpp>

#include "core/progress.hpp"
#include "inference/estimates.hpp"

namespace krig::detail {
namespace {

// With a = diag(K⁻¹), row i is predicted as y_i − α_i / a_i, with variance 1 / a_i.
Prediction left_out_moments(const PosteriorState& state) {
  const Problem& problem = state.all_rows();
  Vector alpha(problem.rows());
  Vector precision;
  state.latent->weights_and_precision(alpha, precision);
  if (problem.rows() <= problem.model.mean.basis_size() || !(precision.minCoeff() > 0))
    throw InvalidArgument("leave-one-out needs the other rows to determine the mean's coefficients");
  return {problem.y - alpha.cwiseQuotient(precision), precision.cwiseInverse()};
}

}  // namespace

std::vector<Coverage> calibration_levels() { return {{0.5}, {0.8}, {0.9}, {0.95}, {0.99}}; }

Observed::Observed(const Posterior& posterior)
    : likelihood_(posterior.likelihood().is_gaussian() ? GaussianLikelihood() : posterior.likelihood()),
      family_(family_of(likelihood_)),
      transform_(posterior.model().transform()) {}

Observed::Observed(const Posterior& posterior, const MatrixRef& x_test, const MatrixRef* noise)
    : Observed(posterior) {
  const PosteriorState& state = state_of(posterior);
  require_one_latent(state, "moments or intervals");
  if (noise != nullptr) {
    if (!likelihood_.is_gaussian())
      throw Unsupported("only a model with Gaussian noise takes a noise for each row");
    require_no_transform(state, "noise for each row");
    check_variances("noise", *noise, x_test.rows());
  }
  state.problem->model.check_points("x_test", x_test);
  const std::vector<Component> components = components_of(state);
  announce_variances(state.model, *state.problem, *state.method, x_test.rows() * std::ssize(components),
                     "predicting");
  for (const auto& [part, weight] : components) {
    const ObservationModel& observations = part.problem->model.observations;
    parts_.push_back({Vector::Constant(x_test.rows(), weight), predict_marginals(*part.latent, x_test),
                      noise != nullptr ? Vector(*noise) : observations.noise(x_test),
                      observations.row_parameters()});
  }
}

// Without a row, a draw of the hyperparameters has its weight over the density that it gave to that row.
Observed Observed::left_out(const Posterior& posterior) {
  const PosteriorState& state = state_of(posterior);
  if (const MethodTraits traits = state.method->traits();
      !traits.is_exact && !traits.approximates_leave_one_out)
    throw Unsupported("leave-one-out needs exact inference, not " + to_string(state.summary.method));
  const Vector& z = state.all_rows().y;
  announce_variances(state.model, state.all_rows(), *state.method, z.size(), "leaving out");
  Observed result(posterior);
  std::vector<Part>& parts = result.parts_;
  for (const auto& [part, weight] : components_of(state))
    parts.push_back({Vector::Constant(z.size(), weight), left_out_moments(part), Vector::Zero(z.size()), {}});
  Vector logs(std::ssize(parts));
  for (Index i = 0; parts.size() > 1 && i < z.size(); ++i) {
    for (Index k = 0; k < logs.size(); ++k)
      logs(k) = std::log(parts[k].weights(i)) - result.family_.predictive_log_density(z(i), parts[k].at(i));
    logs = (logs.array() - logs.maxCoeff()).exp();
    for (Index k = 0; k < logs.size(); ++k) parts[k].weights(i) = logs(k) / logs.sum();
  }
  return result;
}

void Observed::note_row(Index row) const {
  constexpr Index kRowsBetweenNotes = 64;
  if (row % kRowsBetweenNotes == 0) note_progress("predicting observations", row, rows());
}

Prediction Observed::moments() const {
  Prediction result{Vector::Zero(rows()), Vector::Zero(rows())};
  std::vector<TargetTransform::Moments> each(parts_.size());
  for (Index i = 0; i < rows(); ++i) {
    note_row(i);
    for (std::size_t k = 0; k < parts_.size(); ++k) {
      each[k] = transform_.moments(family_.predictive_mean(parts_[k].at(i)),
                                   family_.predictive_variance(parts_[k].at(i)));
      result.mean(i) += parts_[k].weights(i) * each[k].mean;
    }
    for (std::size_t k = 0; k < parts_.size(); ++k)
      result.variance(i) +=
          parts_[k].weights(i) * (each[k].variance + std::pow(each[k].mean - result.mean(i), 2));
  }
  check_result(result.variance);
  return result;
}

double Observed::cdf(double z, Index row) const {
  double sum = 0;
  for (const Part& part : parts_) sum += part.weights(row) * family_.predictive_cdf(z, part.at(row));
  return sum;
}

// The parts' own quantiles bracket a mixture's.
double Observed::quantile(double probability, Index row) const {
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  for (const Part& part : parts_) {
    const double own = family_.predictive_quantile(probability, part.at(row));
    low = std::min(low, own);
    high = std::max(high, own);
  }
  if (!(low < high)) return high;
  const auto excess = [&](double z) { return cdf(z, row) - probability; };
  const double at_low = excess(low);
  const double at_high = excess(high);
  if (at_low >= 0 || at_high < 0) return at_low >= 0 ? low : high;
  if (family_.is_discrete()) {
    while (high - low > std::max(1.0, 1e-13 * high)) {
      const double middle = std::floor((low + high) / 2);
      (excess(middle) < 0 ? low : high) = middle;
    }
    return high;
  }
  std::uintmax_t iterations = 100;
  const auto is_narrow = [&](double a, double b) { return std::abs(b - a) < 1e-10 * (high - low); };
  return boost::math::tools::toms748_solve(excess, low, high, at_low, at_high, is_narrow, iterations).second;
}

Vector Observed::quantiles(double probability) const {
  Vector result(rows());
  for (Index i = 0; i < rows(); ++i) {
    note_row(i);
    result(i) = transform_.inverse(quantile(probability, i));
  }
  check_result(result);
  return result;
}

Interval Observed::interval(double level) const {
  if (!(level > 0 && 1 + level < 2))
    throw InvalidArgument(fmt::format("level must lie between 0 and 1, but is {}", level));
  return {quantiles((1 - level) / 2), quantiles((1 + level) / 2)};
}

Vector Observed::log_densities(const MatrixRef& y_test) const {
  check_targets(likelihood_, "y_test", y_test, rows());
  const Vector z = transform_.forward("y_test", y_test);
  Vector result(rows());
  Vector logs(std::ssize(parts_));
  for (Index i = 0; i < rows(); ++i) {
    note_row(i);
    for (Index k = 0; k < logs.size(); ++k)
      logs(k) = std::log(parts_[k].weights(i)) + family_.predictive_log_density(z(i), parts_[k].at(i));
    const double top = logs.maxCoeff();
    result(i) = top + (std::isfinite(top) ? std::log((logs.array() - top).exp().sum()) : 0) +
                transform_.log_slope(y_test(i, 0));
  }
  return result;
}

Score Observed::score(const MatrixRef& y_test) const {
  if (rows() == 0) throw InvalidArgument("x_test has no rows to score");
  const auto count = static_cast<double>(rows());
  Score result{.nlpd = -log_densities(y_test).mean(), .calibration = calibration_levels()};
  result.rmse = (moments().mean - y_test.col(0)).stableNorm() / std::sqrt(count);
  for (Index i = 0; i < rows(); ++i) {
    note_row(i);
    // A discrete target is covered if any of its probability lies in the central interval.
    const double up_to = cdf(transform_.forward(y_test(i, 0)), i);
    const double before = family_.is_discrete() ? cdf(y_test(i, 0) - 1, i) : up_to;
    for (Coverage& coverage : result.calibration)
      coverage.observed += up_to >= (1 - coverage.level) / 2 && before < (1 + coverage.level) / 2 ? 1 : 0;
  }
  for (Coverage& coverage : result.calibration) coverage.observed /= count;
  result.coverage95 = std::ranges::find(result.calibration, 0.95, &Coverage::level)->observed;
  return result;
}

}  // namespace krig::detail

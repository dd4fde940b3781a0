#include "posterior/observed.hpp"

#include <fmt/core.h>

#include "core/progress.hpp"
#include "krig/errors.hpp"
#include "posterior/posterior_state.hpp"

namespace krig::detail {

Observed::Observed(const Posterior& posterior, const MatrixRef& x_test, const MatrixRef* noise)
    : family_(family_of(posterior.likelihood())),
      shared_(state_of(posterior).problem->model.observations.row_parameters()),
      kind_(posterior.likelihood().kind()) {
  if (noise != nullptr) {
    if (!posterior.likelihood().is_gaussian())
      throw Unsupported("only a model with Gaussian noise takes a noise for each row");
    check_variances("noise", *noise, x_test.rows());
  }
  latent_ = posterior.predict(x_test);
  noise_ = noise != nullptr ? Vector(*noise) : state_of(posterior).problem->model.observations.noise(x_test);
}

void Observed::note_row(Index row) const {
  constexpr Index kRowsBetweenNotes = 64;
  if (row % kRowsBetweenNotes == 0) note_progress("predicting observations", row, rows());
}

Prediction Observed::moments() const {
  Prediction result{Vector(rows()), Vector(rows())};
  for (Index i = 0; i < rows(); ++i) {
    note_row(i);
    result.mean(i) = family_.predictive_mean(at(i));
    result.variance(i) = family_.predictive_variance(at(i));
  }
  check_result(result.variance);
  return result;
}

Interval Observed::interval(double level) const {
  if (!(level > 0 && 1 + level < 2))
    throw InvalidArgument(fmt::format("level must lie between 0 and 1, but is {}", level));
  Interval result{Vector(rows()), Vector(rows())};
  for (Index i = 0; i < rows(); ++i) {
    note_row(i);
    result.lower(i) = family_.predictive_quantile((1 - level) / 2, at(i));
    result.upper(i) = family_.predictive_quantile((1 + level) / 2, at(i));
  }
  return result;
}

Vector Observed::log_densities(const MatrixRef& y_test) const {
  check_targets(kind_, "y_test", y_test, rows());
  Vector result(rows());
  for (Index i = 0; i < rows(); ++i) {
    note_row(i);
    result(i) = family_.predictive_log_density(y_test(i, 0), at(i));
  }
  return result;
}

Score Observed::score(const MatrixRef& y_test) const {
  if (rows() == 0) throw InvalidArgument("x_test has no rows to score");
  const auto count = static_cast<double>(rows());
  Score result{.nlpd = -log_densities(y_test).mean()};
  result.rmse = (moments().mean - y_test.col(0)).stableNorm() / std::sqrt(count);
  for (const double level : {0.5, 0.8, 0.9, 0.95, 0.99}) result.calibration.push_back({level});
  for (Index i = 0; i < rows(); ++i) {
    note_row(i);
    // A discrete target is covered if any of its probability lies in the central interval.
    const double up_to = family_.predictive_cdf(y_test(i, 0), at(i));
    const double before = family_.is_discrete() ? family_.predictive_cdf(y_test(i, 0) - 1, at(i)) : up_to;
    for (Coverage& coverage : result.calibration)
      coverage.observed += up_to >= (1 - coverage.level) / 2 && before < (1 + coverage.level) / 2 ? 1 : 0;
  }
  for (Coverage& coverage : result.calibration) coverage.observed /= count;
  result.coverage95 = std::ranges::find(result.calibration, 0.95, &Coverage::level)->observed;
  return result;
}

}  // namespace krig::detail

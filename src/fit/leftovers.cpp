#include "fit/leftovers.hpp"

#include <fmt/core.h>

#include <numbers>

#include "backend/matrices.hpp"
#include "core/statistics.hpp"

namespace krig::detail {
namespace {

constexpr Size kLeastRowsToTest = 24;

bool has_quick_solves(const PosteriorState& state) {
  const FactorisedCovariance* covariance = state.latent->factorisation();
  return covariance != nullptr && !covariance->is_iterative() && state.problem->rows() >= kLeastRowsToTest;
}

Matrix solved_with(const PosteriorState& state, const MatrixRef& columns) {
  Backend& backend = state.problem->backend();
  return downloaded(backend, state.latent->factorisation()->solve(
                                 uploaded(backend, state.problem->real(), view_of(columns)), {}));
}

// Generalised least squares, by Gram-Schmidt in the inner product of A⁻¹. The first column is the constant.
double regression_gain(const PosteriorState& state, Matrix columns) {
  Matrix solved = solved_with(state, columns);
  const Vector sizes = columns.cwiseProduct(solved).colwise().sum();
  double gain = 0;
  for (Index j = 0; j < columns.cols(); ++j) {
    const double size = columns.col(j).dot(solved.col(j));
    // At two rows to a period, the sine vanishes.
    if (!(size > 1e-8 * sizes(j)) || columns.col(j).cwiseAbs().maxCoeff() < 1e-6) continue;
    if (j > 0) gain += std::pow(solved.col(j).dot(state.problem->residual), 2) / size;
    for (Index k = j + 1; k < columns.cols(); ++k) {
      const double share = solved.col(j).dot(columns.col(k)) / size;
      columns.col(k) -= share * columns.col(j);
      solved.col(k) -= share * solved.col(j);
    }
  }
  return gain;
}

// A fit widens its kernel to absorb a strong cycle, which caps the gain. The cycle still stands far above the
// frequencies beside it, and that ratio has Fisher's distribution with 2 and 2 × kNeighbours degrees of
// freedom.
double gain_over_neighbours(const PosteriorState& state, double period, double gain) {
  constexpr double kOffsets[] = {-2, 2, -3, 3, -4, 4, -5, 5};
  constexpr double kNeighbours = std::size(kOffsets);
  const double range = state.problem->x.maxCoeff() - state.problem->x.minCoeff();
  double sum = 0;
  for (const double offset : kOffsets) {
    const double cycles = range / period + offset;
    sum += cycle_gain(state, range / (cycles > 0.5 ? cycles : range / period + 3 - offset), 1);
  }
  return 2 * kNeighbours * std::log1p(gain / sum);
}

Vector centred_input(const PosteriorState& state) {
  return state.problem->x.col(0).array() - state.problem->x.col(0).mean();
}

}  // namespace

double cycle_gain(const PosteriorState& state, double period, int harmonics) {
  if (!has_quick_solves(state)) return 0;
  const Vector phases = 2 * std::numbers::pi / period * centred_input(state);
  Matrix waves = Matrix::Ones(phases.size(), 1 + 2 * harmonics);
  for (Index j = 1; j <= harmonics; ++j) {
    waves.col(2 * j - 1) = (static_cast<double>(j) * phases).array().cos();
    waves.col(2 * j) = (static_cast<double>(j) * phases).array().sin();
  }
  return regression_gain(state, std::move(waves));
}

std::optional<Period> leftover_period(const PosteriorState& state) {
  constexpr Index kMostRows = 1000;
  constexpr double kLeastCycles = 3;
  constexpr double kFalseAlarms = 1e-3;
  if (!has_quick_solves(state)) return {};
  const Problem& problem = *state.problem;
  std::vector<Index> rows = Random(problem.options.seed).permutation(problem.rows());
  rows.resize(std::min(problem.rows(), kMostRows));
  const double spacing = spacing_of(problem.x);
  // The weights A⁻¹r show what the targets' own stronger cycles hide.
  Periodogram of_targets(problem.x(rows, 0), problem.residual(rows), spacing);
  Periodogram of_weights(problem.x(rows, 0), solved_with(state, problem.residual)(rows, 0), spacing);
  std::optional<Period> best;
  double best_gain = 2 * std::log(static_cast<double>(problem.rows()) / kFalseAlarms);
  for (Periodogram* spectrum : {&of_targets, &of_weights}) {
    const Period period = spectrum->next_period({});
    if (kLeastCycles * period.strongest > problem.x.maxCoeff() - problem.x.minCoeff()) continue;
    double gain = cycle_gain(state, period.strongest, 1);
    // With less than a tenth of the evidence that is needed, the further solves are not worth making.
    if (gain < best_gain && gain > best_gain / 10) gain = gain_over_neighbours(state, period.strongest, gain);
    if (gain > best_gain) best = period;
    best_gain = std::max(best_gain, gain);
  }
  // The periodogram's guess of a fundamental must hold up under the model's correlations too.
  constexpr double kFundamentalGain = 10;
  if (best && best->fundamental != best->strongest &&
      cycle_gain(state, best->fundamental, 1) < kFundamentalGain)
    best->fundamental = best->strongest;
  return best;
}

Posterior with_leftover_warnings(const Posterior& posterior) {
  // Chance gives this once in 370 times, and less often after a fit, which absorbs part of any slope.
  constexpr double kTrendGain = 9;
  const PosteriorState& fitted = state_of(posterior);
  const auto is_plain = [](const KernelNode* leaf) {
    return leaf->family == Family::scale || leaf->family == Family::matern || leaf->family == Family::rbf;
  };
  if (fitted.problem->x.cols() > 1 || root_of(posterior.kernel())->terms > 1 ||
      !std::ranges::all_of(leaves_of(posterior.kernel()), is_plain) || !fitted.method->traits().is_exact ||
      fitted.problem->model.mean.varies_with_x() || !has_quick_solves(fitted)) {
    return posterior;
  }
  std::vector<std::string> warnings;
  if (const std::optional<Period> period = leftover_period(fitted)) {
    warnings.push_back(
        fmt::format("the residuals show a season, of period about {:.4g}, which this kernel does not carry "
                    "beyond the data; "
                    "use forecast (krig forecast), or add periodic() to the kernel",
                    period->fundamental));
  }
  Matrix line = Matrix::Ones(fitted.problem->rows(), 2);
  line.col(1) = centred_input(fitted) / std::max(spread_of(fitted.problem->x), 1e-300);
  if (regression_gain(fitted, std::move(line)) > kTrendGain) {
    warnings.emplace_back(
        "the residuals show a trend, but beyond the data predictions fall back to a constant; use forecast "
        "(krig forecast), or a linear mean (--mean linear)");
  }
  PosteriorState state = fitted;
  for (std::vector<std::string>* list : {&state.summary.warnings, &state.provenance.fit_warnings})
    list->insert(list->end(), warnings.begin(), warnings.end());
  return posterior_of(std::move(state));
}

}  // namespace krig::detail

#include <fmt/core.h>

#include <map>
#include <numeric>

#include "core/progress.hpp"
#include "core/statistics.hpp"
#include "krig/diagnostics.hpp"
#include "posterior/classification.hpp"
#include "posterior/observed.hpp"
#include "posterior/saved_model.hpp"

namespace krig::detail {
namespace {

using Folds = std::vector<std::vector<Index>>;

void add_blocks(const Problem& problem, std::span<Index> rows, Index count, Folds& folds) {
  if (count == 1) {
    folds.emplace_back(rows.begin(), rows.end());
    return;
  }
  const auto spread = [&](Index column) {
    return problem.model.layout().is_continuous(column) ? spread_of(problem.x(rows, column)) : -1;
  };
  Index widest = 0;
  for (Index column = 1; column < problem.x.cols(); ++column)
    widest = spread(column) > spread(widest) ? column : widest;
  std::ranges::stable_sort(rows, {}, [&](Index row) { return problem.x(row, widest); });
  const Index cut = std::ssize(rows) * (count / 2) / count;
  add_blocks(problem, rows.first(cut), count / 2, folds);
  add_blocks(problem, rows.subspan(cut), count - count / 2, folds);
}

Folds folds_of(const Problem& problem, const CrossValidationOptions& options) {
  const Index n = problem.rows();
  std::map<Index, std::vector<Index>> groups;
  if (!options.groups.empty() && std::ssize(options.groups) != n)
    throw InvalidArgument(
        fmt::format("groups has {} entries, but there are {} rows", options.groups.size(), n));
  for (Index row = 0; row < std::ssize(options.groups); ++row) groups[options.groups[row]].push_back(row);
  const Index count = groups.empty() ? options.folds : std::ssize(groups);
  if (count < 2 || count > n)
    throw InvalidArgument(
        fmt::format("cross-validation of {0} rows needs from 2 to {0} folds, not {1}", n, count));

  Folds folds;
  std::vector<Index> shuffled = Random(options.seed).permutation(n);
  if (groups.empty() && options.blocks) {
    add_blocks(problem, shuffled, count, folds);
    return folds;
  }
  for (Index place = 0; options.groups.empty() && place < n; ++place)
    groups[place % count].push_back(shuffled[place]);
  for (auto& group : groups) folds.push_back(std::move(group.second));
  return folds;
}

Posterior on_rows(const Posterior& posterior, const std::vector<Index>& rows) {
  const PosteriorState& state = state_of(posterior);
  GP model = state.model;
  if (model.vecchia()) model = state.method->for_subset(model).with_transform(model.transform());
  if (model.likelihood().is_per_row()) model = with_row_noise(model, model.likelihood().row_noise()(rows));
  Options options = state.problem->options;
  if (state.method->traits().needs_structure) options.solver = Solver::automatic;
  SavedModel part{.model = model, .x = posterior.x()(rows, Eigen::all), .y = posterior.y()(rows)};
  part.summary.requested_precision = state.summary.requested_precision;
  part.summary.jitter = state.summary.jitter;
  part.jitter_factors = state.problem->model.jitter_factors;
  part.draws = draws_of(state);
  return from_saved(part, options);
}

// Until the end, `total` holds the mean of the squared errors.
void add_score(const Score& own, double share, Score& total) {
  total.rmse += share * own.rmse * own.rmse;
  total.nlpd += share * own.nlpd;
  total.coverage95 += share * own.coverage95;
  for (std::size_t k = 0; k < own.calibration.size(); ++k)
    total.calibration[k].observed += share * own.calibration[k].observed;
}

CrossValidation validated(const Posterior& posterior, const CrossValidationOptions& options) {
  const Matrix& x = posterior.x();
  const Vector& y = posterior.y();
  const Likelihood& likelihood = posterior.likelihood();
  const Index n = y.size();
  const Folds folds = folds_of(state_of(posterior).all_rows(), options);
  CrossValidation result{{.calibration = calibration_levels()}, std::vector<Index>(n), Vector(n), Vector(n)};
  for (Index k = 0; k < std::ssize(folds); ++k) {
    for (const Index row : folds[k]) result.fold[row] = k;
  }
  Matrix probabilities(n, class_count(likelihood));
  for (Index k = 0; k < std::ssize(folds); ++k) {
    note_progress("cross-validating", k, std::ssize(folds));
    std::vector<Index> kept(n);
    std::iota(kept.begin(), kept.end(), 0);
    std::erase_if(kept, [&](Index row) { return result.fold[row] == k; });
    const Posterior rest = on_rows(posterior, kept);
    const std::vector<Index>& held = folds[k];
    const Matrix points = x(held, Eigen::all);
    if (probabilities.cols() > 0) probabilities(held, Eigen::all) = class_probabilities(rest, points);
    if (likelihood.is_multiclass()) continue;
    const Vector own_noise = likelihood.is_per_row() ? Vector(likelihood.row_noise()(held)) : Vector();
    const MatrixRef noise(own_noise);
    const Observed observed(rest, points, likelihood.is_per_row() ? &noise : nullptr);
    const Prediction moments = observed.moments();
    result.mean(held) = moments.mean;
    result.variance(held) = moments.variance;
    add_score(observed.score(y(held)), static_cast<double>(held.size()) / static_cast<double>(n),
              result.score);
  }
  result.score.rmse = std::sqrt(result.score.rmse);
  const Score of_classes = probabilities.cols() > 0 ? score_probabilities(probabilities, y) : Score();
  result.score.accuracy = of_classes.accuracy;
  result.score.calibration_error = of_classes.calibration_error;
  if (likelihood.is_multiclass()) {
    result.score = of_classes;
    for (Index row = 0; row < n; ++row) result.mean(row) = probabilities(row, std::lround(y(row)));
    result.variance = result.mean - result.mean.cwiseAbs2();
  }
  result.residual = (likelihood.is_multiclass() ? Vector(Vector::Ones(n)) : y) - result.mean;
  return result;
}

}  // namespace
}  // namespace krig::detail

krig::CrossValidation krig::cross_validate(const Posterior& posterior,
                                           const CrossValidationOptions& options) {
  return detail::guarded([&] { return detail::validated(posterior, options); });
}

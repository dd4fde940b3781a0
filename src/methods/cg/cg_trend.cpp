#include "methods/cg/cg_trend.hpp"

#include "backend/matrices.hpp"
#include "krig/errors.hpp"

namespace krig::detail {
namespace {

Trend trend_from(const Problem& problem, const Matrix& solved) {
  const DeviceMatrix targets(problem.backend(), Real::f64, problem.rows(), 1 + solved.cols());
  upload_targets(problem.model, problem.x, problem.residual, targets);
  return {problem.model, targets, uploaded_doubles(problem.backend(), solved)};
}

// H R⁻ᵀ
DeviceMatrix whitened_basis(const Problem& problem, const Trend& trend) {
  return product(problem.backend(), uploaded_doubles(problem.backend(), problem.model.mean.basis(problem.x)),
                 uploaded_doubles(problem.backend(), trend.inverse_root).t());
}

Matrix preconditioned_basis(const CgProblem& cg, const ProgressCallback& progress) {
  const Matrix basis = cg.problem().model.mean.basis(cg.problem().x);
  const DeviceMatrix own = uploaded(cg.backend(), Real::f64, cg.rows().share_of(view_of(basis)));
  const DeviceMatrix result(cg.backend(), Real::f64, own.rows, own.cols);
  cg.system().preconditioner({.progress = progress}).solve(own, result);
  return cg.rows().gather_to_host(result);
}

// Improves U by solving for the basis that it makes orthonormal, and returns the error in that basis.
double refine(const CgProblem& cg, Matrix& solved, bool is_warm, double tolerance, CgResult& shortfall) {
  const Problem& problem = cg.problem();
  const Trend trend = trend_from(problem, solved);
  const DeviceMatrix basis = whitened_basis(problem, trend);
  const double allowed = tolerance * tolerance / static_cast<double>(basis.cols);
  const auto goal = [&](Size, const CgState& state) {
    return error_ratio(state.by_noise, allowed * state.energy);
  };
  double squared_error = 0;
  shortfall = {};
  for (Size first = 0, width = cg.system().block_width(); first < basis.cols; first += width) {
    const Size count = std::min(width, basis.cols - first);
    const DeviceMatrix x = cloned(cg.backend(), cg.rows().share_of(trend.directions.col_range(first, count)));
    CgResult result = cg.system().solve(
        cg.rows().share_of(basis.col_range(first, count)), x,
        {.goal = goal, .warm_columns = is_warm ? count : 0, .progress = borrowed(problem.options.progress)});
    DeviceMatrix storage;
    copy(cg.backend(), cg.rows().gather(x, storage), trend.directions.col_range(first, count));
    for (const CgColumn& column : result.columns) squared_error += allowed * column.excess;
    if (!result.converged() && !shortfall.hit_limit) shortfall = std::move(result);
  }
  // U = Q Rᵀ
  const DeviceMatrix root = uploaded_doubles(problem.backend(), trend.inverse_root);
  cg.backend().invert_triangular(root);
  solved = downloaded(cg.backend(), product(cg.backend(), trend.directions, root.t()));
  return std::sqrt(squared_error);
}

}  // namespace

CgTrend::CgTrend(const Problem& problem, Matrix solved_basis, double basis_error)
    : solved(std::move(solved_basis)), error(basis_error), residual(problem.residual) {
  if (solved.cols() == 0) return;
  const Trend trend = on_device(problem);
  residual = downloaded(problem.backend(), trend.remainder);
  const DeviceMatrix basis = whitened_basis(problem, trend);
  largest_variance = downloaded(problem.backend(), row_dots(problem.backend(), basis, basis)).maxCoeff();
  log_evidence_share = trend.log_evidence_share;
}

Trend CgTrend::on_device(const Problem& problem) const { return trend_from(problem, solved); }

Trend CgTrend::absorbing(const Problem& problem, const View& alpha) const {
  Backend& backend = problem.backend();
  Trend trend = on_device(problem);
  const DeviceMatrix shares = product(backend, whitened_basis(problem, trend).t(), alpha);
  backend.gemm(-1, trend.directions, shares, 1, alpha);
  trend.coefficients += trend.inverse_root.transpose().lazyProduct(downloaded(backend, shares));
  return trend;
}

CgTrend solve_trend(const CgProblem& cg, const Matrix& guess, double tolerance, CgResult& shortfall) {
  const Problem& problem = cg.problem();
  Matrix solved = Matrix::Zero(problem.rows(), problem.model.mean.basis_size());
  if (solved.cols() == 0) return {problem, std::move(solved), 0};
  if (guess.size() > 0) {
    solved.topRows(guess.rows()) = guess;
  } else {
    solved = preconditioned_basis(cg, borrowed(problem.options.progress));
  }
  try {
    // The first pass finds the basis in which the second judges the error, and mostly leaves it nothing to
    // do.
    double error = refine(cg, solved, guess.size() > 0, tolerance / 2, shortfall);
    if (!shortfall.hit_limit) error = refine(cg, solved, true, tolerance, shortfall);
    return {problem, std::move(solved), error};
  } catch (const NotPositiveDefinite&) {
    shortfall.require("the mean's coefficients");
    throw;
  }
}

}  // namespace krig::detail

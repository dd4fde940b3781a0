#include "methods/vecchia/neighbourhoods.hpp"

#include "backend/select.hpp"
#include "core/progress.hpp"
#include "methods/vecchia/likelihood.hpp"
#include "methods/vecchia/settings.hpp"
#include "solvers/cholesky/cholesky.hpp"
#include "solvers/kernel_operator.hpp"

namespace krig::detail {

Prediction moments_of(const Matrix& results) {
  return {-results.col(1), results.col(0) + results.rightCols(results.cols() - 2).rowwise().squaredNorm()};
}

void check_sets(const Matrix& results, double jitter) {
  for (Index point = 0; point < results.rows(); ++point) {
    if (std::isnan(results(point, 0)))
      throw_unfactorisable("the covariance of a point's neighbours", {{1}, jitter}, point);
  }
}

Neighbourhoods::Neighbourhoods(const Problem& problem, TrendCoefficients trend, double jitter)
    : problem_(problem),
      trend_(std::move(trend)),
      jitter_(jitter),
      metric_(problem),
      tree_(metric_.coordinates(problem.x)),
      solver_(problem,
              gathered_rows(set_rows(problem.kernel().lowered(), problem.x, problem.noise_with(jitter),
                                     detrended_targets(problem.model, trend_, problem.x, problem.residual)),
                            tree_.numbers())) {}

Size Neighbourhoods::set_size(Size available) const {
  return std::clamp<Size>(available, 1, VecchiaSettings::of(problem_.model).prediction_neighbours);
}

Matrix Neighbourhoods::points_for(const MatrixRef& x, const MatrixRef& noise) const {
  Matrix targets = detrended_targets(problem_.model, trend_, x, Vector::Zero(x.rows()));
  targets.col(0).setZero();
  return set_rows(problem_.kernel().lowered(), x, noise, targets);
}

LocalPredictions Neighbourhoods::predict(const MatrixRef& x, SetSolver::Wanted wanted) const {
  const Matrix coordinates = metric_.coordinates(x);
  NeighbourSets sets(
      set_size(problem_.rows()), x.rows(), problem_.options.threads,
      [&](Size i, Nearest& nearest) { tree_.search(&coordinates(0, i), kAllPoints, nearest); });
  Matrix points = points_for(x, Vector::Zero(x.rows()));
  SetSolver::Solution solution = solver_.solve(points, sets, 0, wanted);
  check_sets(solution.results, jitter_);
  return {std::move(points), std::move(sets), std::move(solution.results), std::move(solution.weights)};
}

Prediction Neighbourhoods::predict_term(const LoweredKernel& term, const MatrixRef& x) const {
  const DeviceKernel kernel(solver_.host().backend(), Real::f64, term);
  const DeviceMatrix features = kernel.embed(view_of(x));
  const Size size = set_size(problem_.rows());
  const Matrix coordinates = metric_.coordinates(x);
  const NeighbourSets sets(size, x.rows(), problem_.options.threads, [&](Size i, Nearest& nearest) {
    tree_.search(&coordinates(0, i), kAllPoints, nearest);
  });
  Prediction result{Vector(x.rows()), kernel_diagonal(kernel, features)};
  cpu_backend(problem_.options.threads).for_each(x.rows(), [&](Size i) {
    note_progress("predicting", i, x.rows());
    const DenseSet set(solver_.host(), gathered_rows(solver_.pool(), sets.of(i)), size);
    if (set.failed()) throw_unfactorisable("the covariance of a point's neighbours", {{1}, jitter_}, i);
    Matrix columns(size, 1 + solver_.targets());  // [k, the targets]
    kernel.fill(set.features(), features.row_range(i, 1), view_of(columns).col_range(0, 1));
    columns.rightCols(solver_.targets()) = set.rows().rightCols(solver_.targets());
    set.whiten(columns);
    const Vector dots = columns.transpose().lazyProduct(columns.col(0));
    result.mean(i) = dots(1);
    result.variance(i) += dots.tail(dots.size() - 2).squaredNorm() - dots(0);
  });
  return result;
}

// Given all the other rows, A⁻¹ has the diagonal 1/d and A⁻¹T = e/d. A trend takes its part from the former.
void Neighbourhoods::leave_one_out(Vector& weights, Vector& precision) const {
  const Size n = problem_.rows();
  weights.resize(n);
  precision.resize(n);
  const Size chunk = solver_.chunk_size(set_size(n - 1));
  for (Size first = 0; first < n; first += chunk) {
    note_progress("leaving rows out", first, n);
    const Size count = std::min(chunk, n - first);
    const NeighbourSets sets(set_size(n - 1), count, problem_.options.threads, [&](Size i, Nearest& nearest) {
      nearest.exclude(tree_.numbers()[first + i]);
      tree_.search(&tree_.points()(0, first + i), kAllPoints, nearest);
    });
    const Matrix results =
        solver_.solve(solver_.pool().middleRows(first, count), sets, 0, SetSolver::Wanted::moments).results;
    check_sets(results, jitter_);
    for (Index i = 0; i < count; ++i) {
      const double inverse = 1 / results(i, 0);
      weights(tree_.numbers()[first + i]) = inverse * results(i, 1);
      precision(tree_.numbers()[first + i]) =
          inverse - (inverse * results.row(i).tail(results.cols() - 2)).squaredNorm();
    }
  }
}

}  // namespace krig::detail

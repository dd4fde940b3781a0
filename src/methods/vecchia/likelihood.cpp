#include "methods/vecchia/likelihood.hpp"

#include <numeric>

#include "backend/matrices.hpp"
#include "core/progress.hpp"
#include "inference/same_problem.hpp"
#include "krig/errors.hpp"
#include "methods/vecchia/settings.hpp"

namespace krig::detail {
namespace {

std::vector<RowNumber> order_of_rows(const std::vector<Index>& given, const Matrix& coordinates) {
  if (given.empty()) return KdTree(coordinates).maximin_order();
  std::vector<RowNumber> order(coordinates.cols());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::copy(given, order.begin());
  return order;
}

}  // namespace

Matrix detrended_targets(const BoundModel& model, const TrendCoefficients& trend, const MatrixRef& x,
                         const MatrixRef& residual) {
  Matrix targets(x.rows(), 1 + model.mean.basis_size());
  targets.col(0) = residual.col(0);
  if (targets.cols() == 1) return targets;
  const Matrix basis = model.mean.basis(x);
  targets.col(0) -= basis.lazyProduct(trend.coefficients);
  targets.rightCols(basis.cols()) = basis.lazyProduct(trend.inverse_root.transpose());
  return targets;
}

VecchiaLikelihood::VecchiaLikelihood(const Problem& problem)
    : problem_(problem), split_(problem.backend(), problem.rows(), problem.options.iterative.communicator) {}

const VecchiaLikelihood::Layout& VecchiaLikelihood::layout() {
  if (layout_) return *layout_;
  check_same_problem(problem_);
  const VecchiaOptions& options = VecchiaSettings::of(problem_.model);
  Metric metric(problem_);
  Matrix coordinates = metric.coordinates(problem_.x);
  const std::vector<RowNumber> order = order_of_rows(options.order, coordinates);
  // A point's number in this tree is its turn in the order.
  const KdTree tree(Matrix(gathered_rows(coordinates.transpose(), order).transpose()));
  std::vector<RowNumber> rows = tree.numbers();
  for (RowNumber& row : rows) row = order[row];
  NeighbourSets sets(std::max<Size>(std::min(options.neighbours, problem_.rows() - 1), 1), split_.count(),
                     problem_.options.threads, [&](Size i, Nearest& nearest) {
                       const Size place = split_.first() + i;
                       tree.search(&tree.points()(0, place), tree.numbers()[place], nearest);
                     });
  Matrix x = gathered_rows(problem_.x, rows);
  return layout_.emplace(Layout{std::move(metric), std::move(rows), std::move(x), std::move(sets)});
}

bool VecchiaLikelihood::renew() {
  if (!layout_ || layout_->metric.is_near(Metric(problem_))) return false;
  layout_.reset();
  return true;
}

std::optional<VecchiaLikelihood::Whitened> VecchiaLikelihood::whiten(const Matrix& targets, double jitter,
                                                                     Evidence* gradient) {
  const Layout& own = layout();
  const BoundModel& model = problem_.model;
  const LoweredKernel& kernel = model.kernel->lowered();
  const SetSolver solver(problem_,
                         set_rows(kernel, own.x, gathered_rows(problem_.noise_with(jitter), own.rows),
                                  gathered_rows(targets, own.rows)));
  // Totals serve where all rows share one noise and one mean.
  const bool is_by_row =
      gradient != nullptr &&
      (model.layout().groups() > 1 || model.observations.is_per_row() || model.observations.varies_with_x());
  using Wanted = SetSolver::Wanted;
  const Wanted wanted = gradient == nullptr ? Wanted::moments
                        : is_by_row         ? Wanted::row_gradients
                                            : Wanted::gradient;
  Whitened result{Matrix(split_.count(), targets.cols()), 0};
  Matrix sums = Matrix::Zero(kernel.sum_count() + 3, 1);  // The last is the log-determinant
  Matrix by_row = Matrix::Zero(is_by_row ? problem_.rows() : 0, 2);
  const Size chunk = solver.chunk_size(is_by_row ? own.sets.size() : targets.cols());
  for (Size first = 0; first < split_.count(); first += chunk) {
    heartbeat();
    const Size count = std::min(chunk, split_.count() - first);
    const SetSolver::Solution solution =
        solver.solve(solver.pool().middleRows(split_.first() + first, count), own.sets, first, wanted);
    for (Index i = 0; i < count; ++i) {
      const double variance = solution.results(i, 0);
      sums(sums.size() - 1) += std::log(variance);
      for (Index c = 0; c < targets.cols(); ++c)
        result.share(first + i, c) = solution.results(i, 1 + c) / std::sqrt(variance);
    }
    sums.topRows(solution.sums.size()) += solution.sums;
    if (is_by_row) add_row_gradients(solution, first, by_row);
  }
  split_.sum(sums);
  result.log_determinant = sums(sums.size() - 1);
  if (!std::isfinite(result.log_determinant)) return std::nullopt;
  if (gradient == nullptr) return result;

  gradient->by_kernel.resize(kernel.parameter_count());
  kernel.parameter_gradient(span_of(sums), span_of(gradient->by_kernel));
  if (is_by_row) split_.sum(by_row);
  if (!is_by_row) by_row = sums.middleRows(kernel.sum_count(), 2).transpose();
  gradient->by_noise = by_row.col(0);
  gradient->by_mean = by_row.col(1);
  return result;
}

// A member's noise has u v, and its mean u e/d.
void VecchiaLikelihood::add_row_gradients(const SetSolver::Solution& solution, Size first,
                                          Matrix& by_row) const {
  const Layout& own = *layout_;  // NOLINT(bugprone-unchecked-optional-access): whiten() has made it
  for (Index i = 0; i < solution.results.rows(); ++i) {
    const auto add = [&](Size place, double u, double v) {
      by_row(own.rows[place], 0) += u * v;
      by_row(own.rows[place], 1) += u * solution.results(i, 1) / solution.results(i, 0);
    };
    const std::span members = own.sets.of(first + i);
    for (Index a = 0; a < std::ssize(members); ++a)
      add(members[a], -solution.weights(a, i), solution.adjoints(a, i));
    add(split_.first() + first + i, 1, solution.adjoints(own.sets.size(), i));
  }
}

std::optional<VecchiaLikelihood::Value> VecchiaLikelihood::regress(const Matrix& basis, double jitter) {
  Matrix targets(basis.rows(), 1 + basis.cols());
  targets.col(0) = problem_.residual;
  targets.rightCols(basis.cols()) = basis;
  const std::optional<Whitened> whitened = whiten(targets, jitter, nullptr);
  if (!whitened) return std::nullopt;
  Backend& backend = problem_.backend();
  const DeviceMatrix share = uploaded_doubles(backend, whitened->share);
  DeviceMatrix storage;
  const View all = split_.gather(share, storage);
  const auto log_density = [&](const View& z) {
    return gaussian_log_evidence(total_dot(backend, z, z), whitened->log_determinant, problem_.rows());
  };
  if (basis.cols() == 0) return Value{log_density(all), {}};
  const Trend trend(problem_.model, all);
  return Value{log_density(trend.remainder) + trend.log_evidence_share,
               {trend.inverse_root, trend.coefficients}};
}

std::optional<VecchiaLikelihood::Value> VecchiaLikelihood::value(double jitter) {
  return regress(problem_.model.mean.basis(problem_.x), jitter);
}

// With a trend, the columns of H R⁻ᵀ are further targets: their squares' gradient is that of log |RRᵀ|.
bool VecchiaLikelihood::evaluate(double jitter, Evidence& out) {
  std::optional<Value> regression = Value{};
  const bool has_trend = problem_.model.mean.basis_size() > 0;
  try {
    if (has_trend) regression = value(jitter);
  } catch (const NotPositiveDefinite&) {
    return false;  // The trend is not determined
  }
  if (!regression) return false;
  const std::optional<Whitened> whitened = whiten(
      detrended_targets(problem_.model, regression->trend, problem_.x, problem_.residual), jitter, &out);
  if (!whitened) return false;
  Matrix squares = Matrix::Constant(1, 1, whitened->share.col(0).squaredNorm());
  split_.sum(squares);
  out.value = has_trend ? regression->log_evidence
                        : gaussian_log_evidence(squares(0), whitened->log_determinant, problem_.rows());
  return true;
}

// Generalised least squares. Far-reaching correlations leave the constants so weakly determined that an
// optimiser stops long before it has found them.
Vector VecchiaLikelihood::shift_of_constants(double jitter) {
  const MeanModel& mean = problem_.model.mean;
  if (mean.size() == 0 || mean.mean().value().is_fixed()) return {};
  try {
    const std::optional<Value> regression = regress(mean.constants_basis(problem_.x), jitter);
    return regression ? regression->trend.coefficients : Vector();
  } catch (const NotPositiveDefinite&) {
    return {};  // An output has no rows
  }
}

}  // namespace krig::detail

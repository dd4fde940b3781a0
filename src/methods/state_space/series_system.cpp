#include "methods/state_space/series_system.hpp"

#include <numeric>

#include "backend/matrices.hpp"
#include "core/progress.hpp"
#include "methods/state_space/recursions.hpp"
#include "solvers/cholesky/cholesky.hpp"

namespace krig::detail {

SeriesKernel series_kernel_of(const BoundModel& model) {
  const Kernel kernel = model.kernel->lowered().kernel();
  if (const std::string obstacle = SeriesKernel::obstacle(kernel, model.layout()); !obstacle.empty())
    throw Unsupported("the state-space solver cannot be used: " + obstacle +
                      "; use the solver auto (--solver auto)");
  return {kernel, model.layout()};
}

std::vector<Index> order_by_time(const Eigen::Ref<const Vector>& times) {
  std::vector<Index> order(times.size());
  std::iota(order.begin(), order.end(), 0);
  if (std::is_sorted(times.begin(), times.end())) return order;
  std::vector<std::pair<double, Index>> pairs(order.size());
  for (const Index row : order) pairs[row] = {times[row], row};
  std::ranges::sort(pairs);
  std::ranges::transform(pairs, order.begin(), &std::pair<double, Index>::second);
  return order;
}

void note_pass(std::string_view stage, Index done, Index n) {
  constexpr Index kRowsForReport = 512;
  if (done % kRowsForReport == kRowsForReport - 1) note_progress(stage, done, n);
}

SeriesSystem::SeriesSystem(const Problem& problem)
    : problem_(problem), kernel_(series_kernel_of(problem.model)) {
  const auto times = problem.x.col(kernel_.column());
  factor_.order = order_by_time(times);
  factor_.times = Vector::NullaryExpr(times.size(), [&](Index k) { return times[factor_.order[k]]; });
  factor_.pivots.resize(times.size());
}

template <int States>
bool SeriesSystem::filter(double jitter) {
  using Shapes = SeriesShapes<States>;
  const Index n = factor_.rows();
  const double tolerance = pivot_tolerance(Real::f64, n);
  Filter<States> filter(kernel_, innovations_.rows(), factor_.times[0]);
  double largest_ratio = 0;
  for (Index k = 0; k < n; ++k) {
    note_pass("filtering", k, n);
    filter.move_to(factor_.times[k]);
    const Index row = factor_.order[k];
    const double noise = problem_.noise[row] + jitter;
    const double pivot = filter.variance() + noise;
    const double diagonal = filter.prior_variance() + noise;
    if (!(pivot > tolerance * diagonal)) return false;
    const double inverse_pivot = 1 / pivot;
    largest_ratio = std::max(largest_ratio, diagonal * inverse_pivot);
    factor_.pivots[k] = pivot;

    Eigen::Map<typename Shapes::Row> gain(factor_.gains.col(k).data(), kernel_.states());
    Eigen::Map<typename Shapes::Targets> innovation(innovations_.col(k).data(), innovations_.rows());
    for (Index j = 0; j < gain.size(); ++j) gain[j] = inverse_pivot * filter.unexplained[j];
    innovation[0] = problem_.residual[row];
    innovation -= filter.mean();
    filter.absorb(gain, pivot, innovation);
  }
  conditioning_ = static_cast<double>(n) * largest_ratio;
  return true;
}

bool SeriesSystem::solve(double jitter) {
  const Index n = factor_.rows();
  const Index terms = problem_.model.mean.basis_size();
  kernel_ = series_kernel_of(problem_.model);
  factor_.gains.resize(kernel_.states(), n);
  innovations_.resize(1 + terms, n);
  if (terms > 0) {
    const Matrix basis = problem_.model.mean.basis(problem_.x);
    for (Index k = 0; k < n; ++k) innovations_.col(k).tail(terms) = basis.row(factor_.order[k]);
  }
  if (!with_states(kernel_, 1 + terms, [&]<int States> { return filter<States>(jitter); })) return false;

  log_determinant_ = factor_.pivots.array().log().sum();
  if (terms == 0) {
    const double squared_norm = (innovations_.reshaped().array().square() / factor_.pivots.array()).sum();
    log_evidence_ = gaussian_log_evidence(squared_norm, log_determinant_, n);
    return true;
  }
  Backend& backend = problem_.backend();
  const Matrix whitened = innovations_.transpose().array().colwise() / factor_.pivots.array().sqrt();
  Trend& trend = trend_.emplace(problem_.model, uploaded_doubles(backend, whitened));
  trend.directions = in_precision(backend, problem_.real(), std::move(trend.directions));
  log_evidence_ =
      trend.log_evidence_share +
      gaussian_log_evidence(total_dot(backend, trend.remainder, trend.remainder), log_determinant_, n);
  return true;
}

template <int States>
void SeriesSystem::smooth_with(const Matrix& innovations, Vector& weights, Vector& precision,
                               Vector& by_kernel) const {
  using Shapes = SeriesShapes<States>;
  const Index n = factor_.rows();
  Smoother<States, true> smoother(kernel_, innovations.rows(), factor_.times[n - 1]);
  for (Index k = n - 1; k >= 0; --k) {
    note_pass("smoothing", n - 1 - k, n);
    const Index row = factor_.order[k];
    precision[row] = smoother.absorb(factor_.times[k], Shapes::row_at(factor_.gains, k), factor_.pivots[k],
                                     Shapes::targets_at(innovations, k));
    weights[row] = smoother.alpha[0];
    if constexpr (!Shapes::kIsFixed)
      precision[row] -= smoother.alpha.tail(innovations.rows() - 1).squaredNorm();
  }
  by_kernel = kernel_.parameter_gradient(smoother.moments.transpose());
}

void SeriesSystem::smooth(Vector& weights, Vector& precision, Vector& by_kernel) const {
  weights.resize(factor_.rows());
  precision.resize(factor_.rows());
  if (!trend_) {
    return with_states(kernel_, 1,
                       [&]<int States> { smooth_with<States>(innovations_, weights, precision, by_kernel); });
  }
  // The innovations of [residual − H coefficients, H R⁻ᵀ].
  const auto of_basis = innovations_.bottomRows(innovations_.rows() - 1);
  Matrix mixed(innovations_.rows(), innovations_.cols());
  mixed.row(0) = innovations_.row(0) - trend_->coefficients.transpose().lazyProduct(of_basis);
  mixed.bottomRows(of_basis.rows()) = trend_->inverse_root.lazyProduct(of_basis);
  smooth_with<Eigen::Dynamic>(mixed, weights, precision, by_kernel);
}

}  // namespace krig::detail

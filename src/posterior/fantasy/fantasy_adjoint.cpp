// The backward pass through FantasyState's constructor. A bar is a derivative of the weighted sum.

#include "posterior/fantasy/fantasy_state.hpp"

namespace krig::detail {
namespace {

DeviceMatrix zeros_like(Backend& backend, const View& like) {
  return filled(backend, like.real, like.rows, like.cols, 0);
}

}  // namespace

FantasyAdjoint::FantasyAdjoint(const FantasyState& state)
    : by_factor(zeros_like(state.model().backend(), state.factor)),
      by_whitened(zeros_like(state.model().backend(), state.whitened)),
      by_left(zeros_like(state.model().backend(), state.probe.left)),
      by_points(state.predictor().new_adjoint(state.table.x.rows())),
      state_(state),
      backend_(state.model().backend()) {}

// t̄ = R̃⁻ᵀ(ū + RᵀȲ). With E = Ȳ − g ∘ t̄, R̄ gains E uᵀ, and μ̄_Z = E 1.
void FantasyAdjoint::queue_targets(const Matrix& target_weights) {
  const FantasyState& s = state_;
  const Real real = s.factor.real;
  const bool is_weighted = target_weights.size() > 0;
  const DeviceMatrix excess = is_weighted
                                  ? uploaded(backend_, real, view_of(s.table.from_latest(target_weights)))
                                  : DeviceMatrix(backend_, real, s.whitened.rows, s.whitened.cols);
  if (is_weighted) backend_.gemm(1, s.by_set(s.factor).t(), s.by_set(excess), 1, s.by_set(by_whitened));
  backend_.solve_triangular(s.system().t(), s.by_set(by_whitened));
  backend_.combine(-1, by_whitened, s.is_given, is_weighted ? 1 : 0, excess);
  backend_.gemm(1, s.by_set(excess), s.by_set(s.whitened).t(), 1, s.by_set(by_factor));
  by_means_ = DeviceMatrix(backend_, real, s.table.x.rows());
  backend_.gemm(1, s.by_set(excess), filled(backend_, real, s.table.samples(), 1, 1).repeated(s.table.sets()),
                0, by_means_.split_rows(s.table.sets()));
}

// For S = R Rᵀ, S̄ + S̄ᵀ = R⁻ᵀ(Φ + Φᵀ)R⁻¹, where Φ is the lower triangle of RᵀR̄ with its diagonal halved.
DeviceMatrix FantasyAdjoint::by_covariance() const {
  const FantasyState& s = state_;
  const View upper = s.by_set(s.factor).t();
  Matrix mask = Matrix::Ones(s.factor.rows, s.factor.rows).triangularView<Eigen::Lower>();
  mask.diagonal().setConstant(0.5);
  const DeviceMatrix lower = uploaded(backend_, s.factor.real, view_of(mask));
  DeviceMatrix result(backend_, s.factor.real, s.factor.rows, s.factor.cols);
  const View first = s.by_set(result);
  const View second = s.by_set(by_factor);
  backend_.gemm(1, upper, second, 0, first);
  backend_.combine(1, first, lower, 0, second);
  backend_.combine(1, first.t(), lower.t(), 1, second);
  backend_.solve_triangular(upper, second);
  copy(backend_, second.t(), first);
  backend_.solve_triangular(upper, first);
  return result;
}

void FantasyAdjoint::queue_candidates(const Matrix& target_weights, std::vector<Transfer>& transfers) {
  const FantasyState& s = state_;
  const Size sets = s.table.sets();
  const Predictor predictor = s.predictor();
  queue_targets(target_weights);
  predictor.weigh_means(by_means_, by_left);
  const DeviceMatrix twice = by_covariance();
  backend_.gemm(-1, s.by_set(s.probe.right()), s.by_set(twice), 1, s.by_set(by_left));
  const View points = s.probe.features.split_rows(sets);
  if (!s.is_sparse()) {
    s.model().kernel->contract_points(points, points, {s.by_set(twice)},
                                      by_points.by_features.split_rows(sets));
  }
  if (s.model().observations.varies_with_x()) {
    by_noise_ = DeviceMatrix(backend_, Real::f64, by_means_.rows);
    backend_.combine(0.5, s.by_set(twice).diagonal().t(),
                     uploaded(backend_, Real::f64, view_of(s.table.has_model_noise)), 0,
                     by_noise_.split_rows(sets));
    host_noise_.resize(by_noise_.rows);
    transfers.push_back({by_noise_, view_of(host_noise_)});
  }
  predictor.pull_back(s.probe, std::move(by_left), by_points);

  host_targets_.resize(by_whitened.rows, by_whitened.cols);
  host_means_.resize(by_means_.rows);
  transfers.insert(transfers.end(),
                   {{by_whitened, view_of(host_targets_)}, {by_means_, view_of(host_means_)}});
  std::ranges::copy(by_points.transfers(), std::back_inserter(transfers));
}

void FantasyAdjoint::collect(FantasyGradient& gradient) const {
  Matrix by_x = state_.predictor().points_gradient(state_.table.x, by_points, host_means_);
  state_.model().observations.pull_back_points(state_.table.x, host_noise_, by_x);
  check_result(host_targets_);
  state_.table.distribute(by_x, host_targets_, gradient);
}

}  // namespace krig::detail

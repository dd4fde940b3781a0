// The backward pass through FantasyState's constructor. A bar is a derivative of the weighted sum.

#include "posterior/fantasy/fantasy_state.hpp"

namespace krig::detail {
namespace {

DeviceMatrix zeros_like(Backend& backend, const View& like) {
  return filled(backend, like.real, like.rows, like.cols, 0);
}

}  // namespace

FantasyAdjoint::FantasyAdjoint(const FantasyState& state, const Matrix& target_weights)
    : by_factor(zeros_like(state.model().backend(), state.factor)),
      by_whitened(zeros_like(state.model().backend(), state.whitened)),
      by_points(state.latent().new_adjoint(*state.probe)),
      state_(state),
      backend_(state.model().backend()),
      has_target_weights_(target_weights.size() > 0),
      excess_(backend_, by_factor.real, by_whitened.rows, by_whitened.cols),
      ones_(filled(backend_, by_factor.real, state.table.samples(), 1, 1)),
      by_means_(backend_, by_factor.real, state.table.x.rows()) {
  if (has_target_weights_) backend_.upload(view_of(state.table.from_latest(target_weights)), excess_);
  Matrix mask = Matrix::Ones(by_factor.rows, by_factor.rows).triangularView<Eigen::Lower>();
  mask.diagonal().setConstant(0.5);
  lower_ = uploaded(backend_, by_factor.real, view_of(mask));
}

// t̄ = R̃⁻ᵀ(ū + RᵀȲ). With E = Ȳ − g ∘ t̄, R̄ gains E uᵀ, and μ̄_Z = E 1.
void FantasyAdjoint::queue_targets() const {
  const FantasyState& s = state_;
  const View excess = s.by_set(excess_);
  const View by_targets = s.by_set(by_whitened);
  if (has_target_weights_) backend_.gemm(1, s.by_set(s.factor).t(), excess, 1, by_targets);
  backend_.solve_triangular(s.system().t(), by_targets);
  backend_.combine(-1, by_targets, s.is_given, has_target_weights_ ? 1 : 0, excess);
  backend_.gemm(1, excess, s.by_set(s.whitened).t(), 1, s.by_set(by_factor));
  backend_.gemm(1, excess, ones_.repeated(s.table.sets()), 0, by_means_.split_rows(s.table.sets()));
}

// The reverse mode of a Cholesky factorisation S = R Rᵀ: twice = S̄ + S̄ᵀ = R⁻ᵀ(Φ + Φᵀ)R⁻¹, where Φ is the
// lower triangle of RᵀR̄ with its diagonal halved.
void FantasyAdjoint::queue_covariance(const View& twice) const {
  const View upper = state_.by_set(state_.factor).t();
  const View scratch = state_.by_set(by_factor);
  backend_.gemm(1, upper, scratch, 0, twice);
  multiply_elementwise(backend_, twice, lower_, scratch);
  add_elementwise_product(backend_, 1, twice.t(), lower_.t(), scratch);
  backend_.solve_triangular(upper, scratch);
  copy(backend_, scratch.t(), twice);
  backend_.solve_triangular(upper, twice);
}

void FantasyAdjoint::queue_candidates(std::vector<Transfer>& transfers) {
  const FantasyState& s = state_;
  const Size sets = s.table.sets();
  const DeviceMatrix twice(backend_, s.factor.real, s.factor.rows, s.factor.cols);
  backend_.item_by_item(sets, [&] {
    queue_targets();
    queue_covariance(s.by_set(twice));
  });
  by_points->add_means(by_means_);
  by_points->add_covariance(*s.probe, s.by_set(twice));
  if (s.model().observations.varies_with_x() || s.sites) {
    by_noise_ = DeviceMatrix(backend_, Real::f64, by_means_.rows);
    const Vector halves = 0.5 * s.table.has_model_noise;
    multiply_elementwise(backend_, s.by_set(twice).diagonal().t(),
                         uploaded(backend_, Real::f64, view_of(halves)), by_noise_.split_rows(sets));
    host_noise_.resize(by_noise_.rows);
    transfers.push_back({by_noise_, view_of(host_noise_)});
  }
  by_points->queue_transfers(transfers);

  host_targets_.resize(by_whitened.rows, by_whitened.cols);
  host_means_.resize(by_means_.rows);
  transfers.insert(transfers.end(),
                   {{by_whitened, view_of(host_targets_)}, {by_means_, view_of(host_means_)}});
}

void FantasyAdjoint::collect(FantasyGradient& gradient) const {
  Matrix by_x = by_points->gradient(state_.table.x, host_means_);
  state_.model().observations.pull_back_points(state_.table.x, host_noise_, by_x);
  Matrix by_targets = host_targets_;
  if (state_.sites) state_.sites->pull_back(by_targets, host_noise_, by_x);
  check_result(by_targets);
  state_.table.distribute(by_x, by_targets, gradient);
}

}  // namespace krig::detail

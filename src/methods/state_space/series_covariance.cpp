#include "methods/state_space/series_covariance.hpp"

#include "backend/matrices.hpp"
#include "core/progress.hpp"
#include "methods/state_space/recursions.hpp"

namespace krig::detail {
namespace {

// Each column of `values` belongs to one time. values ← D^(−1/2) L⁻¹ values, or L D^(1/2) values.
void sweep_forwards(const SeriesSystem& system, bool is_inverse, Matrix& values) {
  const SeriesFactor& factor = system.factor();
  Transition<Eigen::Dynamic> transition(system.kernel());
  Matrix means = Matrix::Zero(values.rows(), factor.gains.rows());
  Vector mean(values.rows());
  for (Index k = 0; k < factor.rows(); ++k) {
    transition.span(factor.times[std::max<Index>(k - 1, 0)], factor.times[k]);
    transition.forward(means);
    mean.noalias() = means.lazyProduct(transition.left().transpose());
    const double deviation = std::sqrt(factor.pivots[k]);
    auto own = values.col(k);
    is_inverse ? own -= mean : own *= deviation;  // Now the innovation
    for (Index j = 0; j < means.cols(); ++j) means.col(j) += factor.gains(j, k) * own;
    is_inverse ? own *= 1 / deviation : own += mean;
  }
}

// values ← L⁻ᵀ D^(−1/2) values.
void sweep_backwards(const SeriesSystem& system, Matrix& values) {
  const SeriesFactor& factor = system.factor();
  Transition<Eigen::Dynamic> transition(system.kernel());
  Matrix weights = Matrix::Zero(values.rows(), factor.gains.rows());
  for (Index k = factor.rows() - 1; k >= 0; --k) {
    transition.span(factor.times[std::min(k + 1, factor.rows() - 1)], factor.times[k]);
    transition.backward(weights);
    values.col(k) =
        values.col(k) * (1 / std::sqrt(factor.pivots[k])) - weights.lazyProduct(factor.gains.col(k));
    for (Index j = 0; j < weights.cols(); ++j) weights.col(j) += transition.left()[j] * values.col(k);
  }
}

}  // namespace

// In panels of columns, which share each transition.
void SeriesCovariance::apply(Sweep sweep, const View& v) const {
  constexpr Size kColumns = 32;
  Backend& backend = system_.problem().backend();
  const std::vector<Index>& order = system_.factor().order;
  const bool takes_rows = sweep == Sweep::whiten || sweep == Sweep::solve;
  for (Size first = 0; first < v.cols; first += kColumns) {
    heartbeat();
    const View panel = v.col_range(first, std::min(kColumns, v.cols - first));
    Matrix host = downloaded(backend, panel);
    Matrix values(host.cols(), host.rows());
    for (Index k = 0; k < host.rows(); ++k) values.col(k) = host.row(takes_rows ? order[k] : k);
    if (sweep != Sweep::unwhiten) sweep_forwards(system_, takes_rows, values);
    if (sweep == Sweep::unwhiten || sweep == Sweep::solve) sweep_backwards(system_, values);
    for (Index k = 0; k < host.rows(); ++k) host.row(sweep == Sweep::whiten ? k : order[k]) = values.col(k);
    backend.upload(view_of(host), panel);
  }
}

void SeriesCovariance::whiten(const View& v) const { apply(Sweep::whiten, v); }
void SeriesCovariance::unwhiten(const View& v) const { apply(Sweep::unwhiten, v); }

DeviceMatrix SeriesCovariance::solve(const View& b, const ProgressCallback& /*progress*/) const {
  DeviceMatrix result = cloned(system_.problem().backend(), b);
  apply(Sweep::solve, result);
  return result;
}

DeviceMatrix SeriesCovariance::root_times(const View& z, const ProgressCallback& /*progress*/) const {
  DeviceMatrix result = cloned(system_.problem().backend(), z);
  apply(Sweep::root, result);
  return result;
}

DeviceMatrix SeriesCovariance::inverse_diagonal() const {
  const SeriesFactor& factor = system_.factor();
  Smoother<Eigen::Dynamic, false> smoother(system_.kernel(), 0, factor.times[factor.rows() - 1]);
  Vector diagonal(factor.rows());
  for (Index k = factor.rows() - 1; k >= 0; --k) {
    note_pass("smoothing", factor.rows() - 1 - k, factor.rows());
    diagonal[factor.order[k]] =
        smoother.absorb(factor.times[k], factor.gains.col(k).transpose(), factor.pivots[k], Vector());
  }
  return uploaded_doubles(system_.problem().backend(), diagonal);
}

}  // namespace krig::detail

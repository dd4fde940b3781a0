#include "solvers/cholesky/factor.hpp"

#include "backend/matrices.hpp"

namespace krig::detail {

CholeskyFactor::CholeskyFactor(Backend& backend, DeviceMatrix lower, const Factorisation& report,
                               double least_eigenvalue)
    : backend_(&backend),
      storage_(std::move(lower)),
      rows_(storage_.rows),
      cleared_columns_(rows_),
      spectrum_{report.trace(), least_eigenvalue},
      log_determinant_(report.log_determinant()),
      inverse_(InverseCache::where_useful(backend, storage_.real, spectrum_)) {}

CholeskyFactor::CholeskyFactor(Backend& backend, Real real, Size capacity)
    : backend_(&backend), storage_(backend, real, capacity, capacity) {}

CholeskyFactor CholeskyFactor::with_capacity(Size capacity) const {
  CholeskyFactor result(*backend_, storage_.real, capacity);
  copy_into(result);
  return result;
}

void CholeskyFactor::copy_into(CholeskyFactor& to) const {
  to.rows_ = rows_;
  to.spectrum_ = spectrum_;
  to.log_determinant_ = log_determinant_;
  to.inverse_ = nullptr;
  copy(*backend_, lower(), to.lower());
  to.cleared_columns_ = std::max(to.cleared_columns_, rows_);
  to.inverse_ = InverseCache::where_useful(*backend_, storage_.real, spectrum_);
  if (inverse_ && to.inverse_)
    to.inverse_->copy_from(*inverse_, lower(), capacity(), to.capacity(), spectrum_);
}

InverseCache::Pointer CholeskyFactor::inverse() const {
  return inverse_ ? inverse_->get(lower(), capacity(), spectrum_) : nullptr;
}

void CholeskyFactor::whiten(DeviceMatrix& v) const {
  if (!multiply_by_inverse(v, false)) backend_->solve_triangular(lower(), v);
}

void CholeskyFactor::unwhiten(DeviceMatrix& v) const {
  if (!multiply_by_inverse(v, true)) backend_->solve_triangular(lower().t(), v);
}

bool CholeskyFactor::multiply_by_inverse(DeviceMatrix& v, bool transposed) const {
  if (!inverse()) return false;
  // The result is allocated while W is not held, so that W can still make room for it.
  DeviceMatrix result;
  try {
    result = DeviceMatrix(*backend_, v.real, v.rows, v.cols);
  } catch (const OutOfMemory&) {
    return false;
  }
  const InverseCache::Pointer storage = inverse();
  if (!storage) return false;
  const View w = storage->block(0, 0, rows_, rows_);
  backend_->multiply_triangular(transposed ? w.t() : w, v, result);
  v = std::move(result);
  return true;
}

DeviceMatrix CholeskyFactor::solve(const View& b, const ProgressCallback& /*progress*/) const {
  DeviceMatrix result = cloned(*backend_, b);
  backend_->solve_triangular(lower(), result);
  backend_->solve_triangular(lower().t(), result);
  return result;
}

LogDeterminant CholeskyFactor::log_determinant(const ProgressCallback& /*progress*/) const {
  if (log_determinant_) return {*log_determinant_};
  return {2 * downloaded(*backend_, cloned(*backend_, lower().diagonal().t())).array().log().sum()};
}

DeviceMatrix CholeskyFactor::inverse_diagonal() const {
  const DeviceMatrix w = cloned(*backend_, lower());
  backend_->invert_triangular(w);
  DeviceMatrix result(*backend_, Real::f64, rows_);
  backend_->column_dots(1, w, w, 0, result);
  return result;
}

DeviceMatrix CholeskyFactor::root_times(const View& z, const ProgressCallback& /*progress*/) const {
  return triangular_product(*backend_, lower(), z);
}

void CholeskyFactor::clear_columns(Size count) {
  if (count <= cleared_columns_) return;
  set(*backend_, storage_.block(0, cleared_columns_, count, count - cleared_columns_), 0);
  cleared_columns_ = count;
}

CholeskyFactor::Border CholeskyFactor::queue_border(DeviceMatrix cross,
                                                    const std::function<void(const View&)>& fill_corner,
                                                    const View& noise) {
  Backend& backend = *backend_;
  const Size n = rows_;
  const Size q = cross.cols;
  cleared_columns_ = n;
  const View corner = storage_.block(n, n, q, q);
  const bool refines = InverseCache::needs_refinement(cross.real, spectrum_) && inverse();
  DeviceMatrix residual = refines ? cloned(backend, cross) : DeviceMatrix();
  fill_corner(corner);

  // B = L⁻¹ cross
  whiten(cross);
  if (refines) {
    add(backend, -1, triangular_product(backend, lower(), cross), residual);
    whiten(residual);
    add(backend, 1, residual, cross);
  }
  DeviceMatrix weights;  // A⁻¹ cross, if W must grow too
  if (inverse()) {
    weights = DeviceMatrix(backend, cross.real, n, q);
    if (const auto w = inverse()) backend.multiply_triangular(w->block(0, 0, n, n).t(), cross, weights);
  }
  copy(backend, cross.t(), storage_.block(n, 0, q, n));
  set(backend, storage_.block(0, n, n, q), 0);

  // R Rᵀ = corner − BᵀB
  if (!noise.empty()) add(backend, 1, noise.t(), corner.diagonal());
  const DeviceMatrix reference = cloned(backend, corner.diagonal().t());
  backend.gemm(-1, cross.t(), cross, 1, corner);
  DeviceMatrix report(backend, Real::f64, kReportRows);
  backend.cholesky(corner, reference, pivot_tolerance(corner.real, n + q), report);

  // The inverse of [L 0; Bᵀ R] is [W 0; −R⁻¹BᵀW R⁻¹].
  if (const auto w = inverse()) {
    const View inverse_root = w->block(n, n, q, q);
    set(backend, w->block(0, n, n + q, q), 0);
    set(backend, inverse_root.diagonal(), 1);
    backend.solve_triangular(corner, inverse_root);
    backend.gemm(-1, inverse_root, weights.t(), 0, w->block(n, 0, q, n));
  }
  return {std::move(cross), corner, std::move(report)};
}

void CholeskyFactor::accept(const Border& border, const Factorisation& corner,
                            double least_eigenvalue) noexcept {
  cleared_columns_ = rows_ += border.root.rows;
  spectrum_ = {spectrum_.trace + corner.trace(), least_eigenvalue};
  if (log_determinant_) *log_determinant_ += corner.log_determinant();
  if (inverse_) inverse_->review(spectrum_);
}

// Without row i, the block of L below it takes up that row's column v: L′L′ᵀ = L Lᵀ + v vᵀ.
void CholeskyFactor::remove_row(Size row, CholeskyFactor& to) const {
  Backend& backend = *backend_;
  const Size below = rows_ - row - 1;
  to.rows_ = rows_ - 1;
  // The removed row counts as an average one.
  to.spectrum_ = {trace() / static_cast<double>(rows_) * static_cast<double>(to.rows_), least_eigenvalue()};
  to.log_determinant_ = std::nullopt;
  to.inverse_ = nullptr;
  to.clear_columns(to.rows_);
  copy(backend, storage_.block(0, 0, row, row), to.storage_.block(0, 0, row, row));
  copy(backend, storage_.block(row + 1, 0, below, row), to.storage_.block(row, 0, below, row));

  const View block = storage_.block(row + 1, row + 1, below, below);
  const View column = storage_.block(row + 1, row, below, 1);
  const DeviceMatrix solved = cloned(backend, column);
  backend.solve_triangular(block, solved);
  backend.rank_one_update(block, column, solved, to.storage_.block(row, row, below, below));
}

}  // namespace krig::detail

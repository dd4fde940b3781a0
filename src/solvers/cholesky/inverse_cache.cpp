#include "solvers/cholesky/inverse_cache.hpp"

#include <utility>

#include "backend/matrices.hpp"
#include "backend/tuning.hpp"
#include "core/checks.hpp"
#include "krig/errors.hpp"
#include "solvers/cholesky/cholesky.hpp"

namespace krig::detail {
namespace {

// Limits on trace / least eigenvalue. The error of W grows as its square root.
struct InverseLimits {
  double unrefined;  // Up to here W b is accurate enough to extend L
  double unchecked;  // Up to here variances need no check
  double most;       // Beyond this, growing W a row at a time can break down
};
InverseLimits inverse_limits(Real real) {
  return real == Real::f64 ? InverseLimits{1e8, 1e8, 1e13} : InverseLimits{1e4, 1e6, 1e7};
}

// Measures the error of a variance at a few training points. Column j of L Lᵀ is L s for s = row j of L, so
// ‖W L s‖² must be ‖s‖². It may be off by a small share of the noise, or by the rounding error of L itself.
bool is_accurate_inverse(Backend& backend, const View& l, const View& w, double least_eigenvalue) {
  constexpr double kShareOfNoise = 1e-5;
  constexpr Size kPoints = 8;
  const Size count = std::min(kPoints, l.rows);
  const DeviceMatrix rows(backend, l.real, l.rows, count);
  for (Size k = 0; k < count; ++k)
    copy(backend, l.row_range((k + 1) * l.rows / count - 1, 1).t(), rows.col_range(k, 1));
  const DeviceMatrix solved = triangular_product(backend, w, triangular_product(backend, l, rows));
  const DeviceMatrix norms(backend, Real::f64, count, 2);
  backend.column_dots(1, rows, rows, 0, norms.col_range(0, 1));
  backend.column_dots(1, solved, solved, 0, norms.col_range(1, 1));
  const Matrix host = downloaded(backend, norms);
  const Vector allowed =
      (pivot_tolerance(l.real, l.rows) * host.col(0)).cwiseMax(kShareOfNoise * least_eigenvalue);
  return ((host.col(1) - host.col(0)).array().abs() <= allowed.array()).all();
}

}  // namespace

std::unique_ptr<InverseCache> InverseCache::where_useful(Backend& backend, Real real,
                                                         const Spectrum& spectrum) {
  if (!tuning_of(backend).caches_inverse_factor || !(spectrum.conditioning() <= inverse_limits(real).most))
    return nullptr;
  return std::make_unique<InverseCache>(backend);
}

bool InverseCache::needs_refinement(Real real, const Spectrum& spectrum) {
  return spectrum.conditioning() > inverse_limits(real).unrefined;
}

InverseCache::Pointer InverseCache::new_storage(Real real, Size capacity) {
  // L and W must leave a third of the memory for the work that uses them.
  if (3 * static_cast<double>(capacity * capacity * size_of(real)) >=
      static_cast<double>(backend_.total_memory()))
    return nullptr;
  try {
    return std::make_shared<const DeviceMatrix>(backend_, real, capacity, capacity);
  } catch (const OutOfMemory&) {
    return nullptr;
  }
}

void InverseCache::keep(const Pointer& storage) {
  backend_.hold_cache(storage, storage->ld * storage->cols * size_of(storage->real));
  storage_ = storage;
}

void InverseCache::forget() noexcept {
  if (const Pointer storage = storage_.lock()) backend_.drop_cache(storage.get());
  storage_.reset();
}

InverseCache::Pointer InverseCache::get(const View& l, Size capacity, const Spectrum& spectrum) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(was_tried_, true)) return storage_.lock();
  const InverseLimits limits = inverse_limits(l.real);
  const double conditioning = spectrum.conditioning();
  Pointer storage = conditioning <= limits.most ? new_storage(l.real, capacity) : nullptr;
  if (!storage) return nullptr;
  try {
    const View w = storage->block(0, 0, l.rows, l.rows);
    copy(backend_, l, w);
    backend_.invert_triangular(w);
    if (conditioning > limits.unchecked && !is_accurate_inverse(backend_, l, w, spectrum.least_eigenvalue))
      return nullptr;
  } catch (const OutOfMemory&) {
    return nullptr;
  }
  constexpr double kGrowthBetweenChecks = 16;
  checked_conditioning_ = std::clamp(kGrowthBetweenChecks * conditioning, limits.unchecked, limits.most);
  keep(storage);
  return storage;
}

void InverseCache::copy_from(InverseCache& other, const View& l, Size other_capacity, Size capacity,
                             const Spectrum& spectrum) {
  was_tried_ = true;
  const Pointer source = other.get(l, other_capacity, spectrum);
  const Pointer storage = source ? new_storage(l.real, capacity) : nullptr;
  if (!storage) return;
  copy(backend_, source->block(0, 0, l.rows, l.rows), storage->block(0, 0, l.rows, l.rows));
  checked_conditioning_ = other.checked_conditioning_;
  keep(storage);
}

void InverseCache::review(const Spectrum& spectrum) noexcept {
  if (storage_.expired() || spectrum.conditioning() <= checked_conditioning_) return;
  forget();
  was_tried_ = false;
}

}  // namespace krig::detail

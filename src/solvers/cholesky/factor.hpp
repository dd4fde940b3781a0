#pragma once

#include <optional>

#include "solvers/cholesky/cholesky.hpp"
#include "solvers/cholesky/inverse_cache.hpp"
#include "solvers/factorised.hpp"

namespace krig::detail {

// The Cholesky factor L of a matrix A, perhaps with room to grow. Its const members are thread-safe.
class CholeskyFactor final : public FactorisedCovariance {
 public:
  // `lower` is L, with zeros above. `least_eigenvalue` is a lower bound on A's, such as the least noise, or
  // 0.
  CholeskyFactor(Backend& backend, DeviceMatrix lower, const Factorisation& report,
                 double least_eigenvalue = 0);
  // No rows, and room for `capacity`.
  CholeskyFactor(Backend& backend, Real real, Size capacity);
  // A copy with that much room, or in `to`, which has enough.
  CholeskyFactor with_capacity(Size capacity) const;
  void copy_into(CholeskyFactor& to) const;

  Size rows() const { return rows_; }
  Size capacity() const { return storage_.rows; }
  View lower() const { return storage_.block(0, 0, rows_, rows_); }
  double trace() const { return spectrum_.trace; }

  // v ← L⁻¹v and v ← L⁻ᵀv, through the cached inverse if there is one. Either may replace v's storage.
  void whiten(DeviceMatrix& v) const;
  void unwhiten(DeviceMatrix& v) const;

  const CholeskyFactor* cholesky() const override { return this; }
  DeviceMatrix solve(const View& b, const ProgressCallback& progress) const override;
  LogDeterminant log_determinant(const ProgressCallback& progress) const override;
  DeviceMatrix inverse_diagonal() const override;
  DeviceMatrix root_times(const View& z, const ProgressCallback& progress) const override;

  // The factor of [A cross; crossᵀ corner] is [L 0; Bᵀ R], with B = L⁻¹ cross and R Rᵀ = corner − BᵀB.
  struct Border {
    DeviceMatrix solved;  // B
    View root;            // R
    DeviceMatrix report;  // Of R, for the caller to download
  };
  // Queues q more rows, in O(n²q), in the room that it must have. Nothing changes until they are accepted.
  // The corner is what fill_corner() writes, plus diag(noise) if that is given.
  Border queue_border(DeviceMatrix cross, const std::function<void(const View&)>& fill_corner,
                      const View& noise = {});
  // `corner` is the border's report, and did not fail. `least_eigenvalue` is the larger matrix's.
  void accept(const Border& border, const Factorisation& corner, double least_eigenvalue) noexcept;
  double least_eigenvalue() const { return spectrum_.least_eigenvalue; }

  // `to`, which has room, becomes the factor of A without one row and column, in O(n²). It keeps no inverse.
  void remove_row(Size row, CholeskyFactor& to) const;

 private:
  InverseCache::Pointer inverse() const;
  // v ← W v or Wᵀv. Returns false, with v as it was, if there is no W or no room for the result.
  bool multiply_by_inverse(DeviceMatrix& v, bool transposed) const;
  // Makes this many columns zero above the diagonal.
  void clear_columns(Size count);

  Backend* backend_;
  DeviceMatrix storage_;
  Size rows_ = 0;
  Size cleared_columns_ = 0;
  InverseCache::Spectrum spectrum_{0, 0};
  std::optional<double> log_determinant_;  // Empty once a row is removed
  std::unique_ptr<InverseCache> inverse_;
};

}  // namespace krig::detail

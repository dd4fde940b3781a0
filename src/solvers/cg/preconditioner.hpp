#pragma once

#include "solvers/cg/pivoted_cholesky.hpp"

namespace krig::detail {

// P = U Uᵀ + Λ for A = K + D, where Λ = D + diag(K − U Uᵀ) gives it A's diagonal. Matrices are float64 and
// hold this process's rows.
class Preconditioner {
 public:
  // prior = diag(K) and noise = diag(D) > 0, for all rows.
  Preconditioner(PivotedCholesky factor, const Vector& prior, const Vector& noise, RowSplit rows);

  const std::vector<Size>& pivots() const { return factor_.pivots; }
  Size rank() const { return std::ssize(factor_.pivots); }
  double log_determinant() const { return log_determinant_; }

  // out = P⁻¹ v. out is not v.
  void solve(const View& v, const View& out) const;
  // Columns drawn from N(0, P), given standard normal ones on the host with n + rank() rows or more.
  DeviceMatrix correlate(const MatrixRef& normal) const;

  const View& inverse_noise() const { return inverse_noise_; }
  // A bound on rᵀA⁻¹r from rᵀP⁻¹r and rᵀD⁻¹r. It holds because D ⪯ A and P ⪯ max(Λ / D) A.
  double error_bound(double preconditioned, double by_noise) const;

 private:
  RowSplit rows_;
  PivotedCholesky factor_;  // Scaled to B = Λ^−½ U
  DeviceMatrix scale_;      // Λ^−½
  DeviceMatrix root_;       // The Cholesky factor of I + BᵀB
  DeviceMatrix inverse_noise_;
  double largest_ratio_ = 1;
  double log_determinant_ = 0;
};

// The rank for these rows: the one asked for, or else what repays its cost and fits in memory.
Size preconditioner_rank(const IterativeOptions& options, const RowSplit& rows, Real products);
// How many float64 columns of this process's rows fit in a share of the memory, on every process.
Size affordable_columns(const RowSplit& rows, double share);

}  // namespace krig::detail

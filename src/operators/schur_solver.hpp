#pragma once

#include "operators/operator_node.hpp"
#include "solvers/cholesky/cholesky.hpp"

namespace krig::detail {

// Solves with [A C; Cᵀ D] through any solver of A, and the Schur complement S = D − CᵀZ, where Z = A⁻¹C.
// It keeps a reference to A.
class SchurSolver final : public FactorisedCovariance {
 public:
  SchurSolver(const OperatorNode& a, const View& cross, DeviceMatrix corner);

  // That of S. Nothing else may be used if it failed.
  const Factorisation& report() const { return report_; }
  Size root_size() const { return a_.root_size() + factor_.rows; }

  DeviceMatrix solve(const View& b, const ProgressCallback& progress) const override;
  LogDeterminant log_determinant(const ProgressCallback& progress) const override;
  DeviceMatrix inverse_diagonal() const override;
  // z has root_size() rows.
  DeviceMatrix root_times(const View& z, const ProgressCallback& progress) const override;

 private:
  const OperatorNode& a_;
  Backend& backend_;
  DeviceMatrix solved_;  // Z
  DeviceMatrix factor_;  // R, with R Rᵀ = S
  Factorisation report_;
};

}  // namespace krig::detail

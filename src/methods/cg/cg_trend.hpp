#pragma once

#include "inference/whitened/trend.hpp"
#include "methods/cg/cg_problem.hpp"

namespace krig::detail {

// What conjugate gradients know of a mean's basis H, on the host and with all rows. A mean without a basis
// gives one that changes nothing.
struct CgTrend {
  // Throws NotPositiveDefinite unless HᵀU is positive definite.
  CgTrend(const Problem& problem, Matrix solved_basis, double basis_error);

  // In float64, with Q = U R⁻ᵀ as its directions.
  Trend on_device(const Problem& problem) const;
  // The same, after moving into the coefficients what α ≈ A⁻¹residual still has of the basis. Then Hᵀα = 0,
  // and a mean's error no longer depends on U's.
  Trend absorbing(const Problem& problem, const View& alpha) const;

  Matrix solved;  // U ≈ A⁻¹H, n × p
  // |D^−½(H − A U)R⁻ᵀ|. A variance errs by at most twice this share of itself.
  double error;
  Vector residual;              // The problem's, less the trend
  double largest_variance = 0;  // Of the trend at a row
  double log_evidence_share = 0;
};

// Solves for U from a guess, which may have fewer rows or none. `shortfall` gets a solve that missed the
// tolerance, if one did. Throws NotConverged if that leaves no trend at all.
CgTrend solve_trend(const CgProblem& cg, const Matrix& guess, double tolerance, CgResult& shortfall);

}  // namespace krig::detail

#pragma once

#include "methods/cg/cg_problem.hpp"

namespace krig::detail {

// R (n × rank) with RᵀA R = I, so that R Rᵀ ⪯ A⁻¹ and k(a, a) − |Rᵀk_a|² is never below the variance.
class VarianceCache {
 public:
  // Grows until the variances at some check points are within `tolerance` of themselves, or memory is full.
  VarianceCache(const CgProblem& cg, double tolerance, const ProgressCallback& progress);

  Size rank() const { return rank_; }
  // The largest at the check points, as a share of the variance.
  double error() const { return error_; }

  Vector variances(const MatrixRef& x) const;
  // R RᵀK(X, x), with all rows, in the problem's precision.
  DeviceMatrix weights_of(const MatrixRef& x) const;

 private:
  // RᵀK(X, points)
  DeviceMatrix project(const View& points) const;

  const CgProblem& cg_;
  std::vector<DeviceMatrix> panels_;  // This process's rows of R
  Size rank_ = 0;
  double error_ = 0;
};

}  // namespace krig::detail

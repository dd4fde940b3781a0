#pragma once

#include <memory>

#include "backend/device_matrix.hpp"
#include "krig/errors.hpp"
#include "krig/operators.hpp"

namespace krig::detail {

class CholeskyFactor;

// A covariance matrix A in a form that can solve. Operators and posteriors both hold one, and may share it.
// It is thread-safe. Its use throws NotPositiveDefinite if A is singular, or NotConverged.
class FactorisedCovariance {
 public:
  virtual ~FactorisedCovariance() = default;

  virtual bool is_iterative() const { return false; }
  // Null unless it is one.
  virtual const CholeskyFactor* cholesky() const { return nullptr; }

  // A⁻¹b, in b's precision.
  virtual DeviceMatrix solve(const View& b, const ProgressCallback& progress) const = 0;
  virtual LogDeterminant log_determinant(const ProgressCallback& progress) const = 0;
  // n × 1, float64.
  virtual DeviceMatrix inverse_diagonal() const = 0;
  // R z for an n × n matrix with R Rᵀ = A, if it has one.
  virtual DeviceMatrix root_times(const View& /*z*/, const ProgressCallback& /*progress*/) const {
    throw Unsupported("this operator has no square root");
  }
};

using FactorisedPtr = std::shared_ptr<const FactorisedCovariance>;

}  // namespace krig::detail

#pragma once

#include <cstdint>

#include "krig/export.hpp"
#include "krig/matrix.hpp"
#include "krig/options.hpp"

namespace krig {

/// A multivariate normal distribution. Its covariance may be singular.
class KRIG_API Gaussian {
 public:
  /// mean: m × 1; covariance: m × m, symmetric. Throws InvalidArgument.
  /// Of the options, the device and the thread count apply.
  Gaussian(const MatrixRef& mean, const MatrixRef& covariance, const Options& options = {});

  const Vector& mean() const { return mean_; }
  const Matrix& covariance() const { return covariance_; }
  /// m × count, a sample to a column. Throws NotPositiveDefinite for an eigenvalue that is
  /// negative beyond rounding.
  Matrix sample(Index count, std::uint64_t seed = 0) const;

 private:
  friend class Posterior;
  Vector mean_;
  Matrix covariance_;
  Device device_;
  int threads_;
  double rounding_ = 0;  // The absolute error that the covariance's eigenvalues may carry
};

}  // namespace krig

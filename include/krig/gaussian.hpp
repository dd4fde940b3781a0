#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "krig/export.hpp"
#include "krig/matrix.hpp"
#include "krig/options.hpp"

// Everything here computes in float64. Of the options, the device and the thread count apply.

namespace krig {

namespace detail {
struct Access;
struct GaussianState;
}  // namespace detail

/// A multivariate normal distribution in m dimensions. Immutable and safe to share between threads.
///
/// The covariance may be singular. It is factorised once, in O(m³), by the first call that needs it, which
/// throws NotPositiveDefinite for an eigenvalue below −(1e-6 × the largest + rounding()).
class KRIG_API Gaussian {
 public:
  /// mean: m × 1; covariance: m × m, symmetric to 1e-6 of its largest entry plus `rounding`, the absolute
  /// error that its eigenvalues may carry. Throws InvalidArgument.
  Gaussian(const MatrixRef& mean, const MatrixRef& covariance, const Options& options = {},
           double rounding = 0);
  /// The mean and the unbiased covariance of samples (m × count, a sample to a column).
  /// Throws InvalidArgument for fewer than two samples or a value that is not finite.
  static Gaussian from_samples(const MatrixRef& samples, const Options& options = {});

  Index size() const { return mean_.size(); }
  const Vector& mean() const { return mean_; }
  const Matrix& covariance() const { return covariance_; }
  /// The covariance's diagonal, never negative.
  Vector variance() const;
  double rounding() const { return rounding_; }
  /// The dimension of the support, as far as float64 can tell. It does not depend on the coordinates' units.
  Index rank() const;

  /// The distribution of the given coordinates, in that order. Throws InvalidArgument.
  Gaussian marginal(const std::vector<Index>& indices) const;
  /// m × count, a sample to a column. A larger count extends the samples of a smaller one.
  Matrix sample(Index count, std::uint64_t seed = 0) const;
  /// The log density at each column of points (m × count). For a singular covariance it is the density
  /// within the support, and −∞ off it.
  Vector log_density(const MatrixRef& points) const;

 private:
  friend struct detail::Access;
  Vector mean_;
  Matrix covariance_;
  double rounding_;
  std::shared_ptr<const detail::GaussianState> state_;
};

// Functions of two distributions run on p's device, and throw InvalidArgument if the sizes differ.

/// KL(p ‖ q), in nats: +∞ if the supports differ, and finite on a shared support, singular or not.
KRIG_API double kl_divergence(const Gaussian& p, const Gaussian& q);

/// The 2-Wasserstein distance, which is finite whatever the ranks.
KRIG_API double wasserstein2(const Gaussian& p, const Gaussian& q);

/// A function of a Gaussian, and its derivatives by the mean (m) and the covariance (m × m, symmetric).
struct GaussianLoss {
  double value = 0;
  Vector mean_gradient;
  Matrix covariance_gradient;
};

/// The squared 2-Wasserstein distance, which unlike the distance is smooth at p = q, and its gradient by p.
/// For a singular p the gradient holds for changes that keep its rank, such as moving its samples.
KRIG_API GaussianLoss wasserstein2_loss(const Gaussian& p, const Gaussian& q);

/// Carries the gradient of a loss of Gaussian::from_samples(samples) back to the samples (m × count).
KRIG_API Matrix gradient_by_samples(const MatrixRef& samples, const GaussianLoss& loss,
                                    const Options& options = {});

/// The positive semi-definite S with S S = matrix (m × m, symmetric). Throws InvalidArgument, or
/// NotPositiveDefinite for an eigenvalue below −1e-6 × the largest.
KRIG_API Matrix symmetric_sqrt(const MatrixRef& matrix, const Options& options = {});

/// The symmetric positive semi-definite matrix nearest in the Frobenius norm to any square matrix.
/// Throws InvalidArgument.
KRIG_API Matrix nearest_positive_semidefinite(const MatrixRef& matrix, const Options& options = {});

}  // namespace krig

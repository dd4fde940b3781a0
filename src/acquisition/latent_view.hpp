#pragma once

#include <optional>

#include "krig/posterior.hpp"

namespace krig::detail {

// A posterior given its latent function at pending points, for each of s draws of those values.
class LatentView {
 public:
  // Means (m × s) and variances (m × 1) at some points.
  struct Moments {
    Matrix mean;
    Vector variance;                // At least least_variance()
    PredictionWithGradient slopes;  // Where nothing is pending and a gradient will be wanted
  };

  // `typical` are points at which to measure the prior variance.
  LatentView(Posterior posterior, const MatrixRef& typical);

  // base_samples: p × s. With no pending points s is 1.
  void condition_on(const Matrix& pending, const Matrix& base_samples);
  // p × s.
  Matrix draws() const { return fantasy_ ? fantasy_->y_samples() : Matrix(0, 1); }

  Moments predict(const MatrixRef& x, bool for_gradient) const;
  // m × d, from weights shaped like the moments.
  Matrix pull_back(const MatrixRef& x, const Moments& moments, const Matrix& by_mean,
                   Vector by_variance) const;

  // The fantasy in which the candidates' latent values are drawn.
  Fantasy observe(Candidates candidates) const;
  // Variances below this are rounding error.
  double least_variance() const { return least_variance_; }

 private:
  Posterior posterior_;
  double least_variance_;
  std::optional<Fantasy> fantasy_;
};

}  // namespace krig::detail

#pragma once

#include "inference/whitened/inference.hpp"

namespace krig::detail {

// m points as a posterior sees them: covariance(a, b) = k(a, b) − left_aᵀ right_b. A trend adds rows.
struct Probe {
  DeviceMatrix features;
  DeviceMatrix left;
  DeviceMatrix weighted;  // Empty where right = left

  const View& right() const { return weighted.data != nullptr ? weighted : left; }
};

// The derivatives of a scalar by a probe's points, on their way back to the host.
struct PointAdjoint {
  DeviceMatrix by_features;  // m × feature_count, float64
  DeviceMatrix by_trend{};   // p × m
  Matrix host_features{};
  Matrix host_trend{};

  // What a download must bring before Predictor::points_gradient().
  std::array<Transfer, 2> transfers();
};

// Predictions and their gradients, for any method of inference. Points are checked by the caller.
class Predictor {
 public:
  Predictor(const BoundModel& model, const Inference& inference)
      : model_(model), inference_(inference), kernel_(*model.kernel), backend_(model.backend()) {}

  Vector mean(const MatrixRef& x) const;
  Prediction marginals(const MatrixRef& x) const;
  PredictionWithGradient marginals_with_gradient(const MatrixRef& x) const;
  // The covariance, and the rounding error that its eigenvalues may carry.
  std::pair<Matrix, double> covariance(const MatrixRef& x, Vector& mean) const;
  // diag((K + noise)⁻¹), for an exact method.
  Vector precision_diagonal() const;

  // The steps that fantasies share. Means on the back end leave out known_mean().
  Size chunk_size() const;
  Probe probe(const MatrixRef& x) const;
  Vector known_mean(const MatrixRef& x) const;
  // out (m × 1, float64)
  void queue_means(const Probe& probe, const View& out) const;
  void queue_variances(const Probe& probe, const View& out) const;

  PointAdjoint new_adjoint(Size points) const;
  // Each adds to by_left (like probe.left) and the adjoint what weights (m × 1) on means or variances give.
  void weigh_means(const View& weights, const View& by_left) const;
  void weigh_variances(const Probe& probe, const View& weights, const View& by_left,
                       PointAdjoint& adjoint) const;
  // Carries by_left back through the solve and the kernel.
  void pull_back(const Probe& probe, DeviceMatrix by_left, PointAdjoint& adjoint) const;
  // m × d, from a downloaded adjoint and the weights on known_mean().
  Matrix points_gradient(const MatrixRef& x, const PointAdjoint& adjoint, const MatrixRef& by_mean) const;

 private:
  void add_trend_rows(Probe& probe, const Matrix& basis) const;
  // Adds known_mean(), checks, and clears the rounding error that makes a variance negative.
  void finish(const MatrixRef& x, Vector& mean, Vector* variance) const;

  const BoundModel& model_;
  const Inference& inference_;
  const DeviceKernel& kernel_;
  Backend& backend_;
};

}  // namespace krig::detail

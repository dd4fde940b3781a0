#pragma once

#include "inference/latent_posterior.hpp"
#include "inference/whitened/trend.hpp"

namespace krig::detail {

// A posterior through k_a = K(support, a) and a symmetric matrix TᵀMT:
//   mean(a) = prior mean + (T k_a)ᵀ z,    covariance(a, b) = k(a, b) − (T k_a)ᵀ M (T k_b).
// For Cholesky T = L⁻¹ and M = I; for conjugate gradients T = I and M = (K + noise)⁻¹. A method of this form
// supplies the members of the first group, and gets all of LatentPosterior's.
class WhitenedPosterior : public LatentPosterior {
 public:
  using LatentPosterior::LatentPosterior;

  // The features of the r points that predictions are made from.
  virtual View support() const = 0;
  // v (r × m) ← T v, and v ← Tᵀ v. Either may replace v's storage.
  virtual void whiten(DeviceMatrix& /*v*/) const {}
  virtual void unwhiten(DeviceMatrix& /*v*/) const {}
  // M v, or an empty matrix where M = I.
  virtual DeviceMatrix weigh(const View& /*v*/) const { return {}; }
  // The same for v = T K(support, x), which an iteration solves for more cheaply if it knows the points.
  virtual DeviceMatrix weigh_points(const MatrixRef& /*x*/, const View& v) const { return weigh(v); }
  // z, and α = Tᵀ z (r × 1). α may be float64 under float32.
  virtual View whitened_weights() const = 0;
  virtual View weights() const = 0;
  // Null unless the mean has coefficients that are integrated out.
  virtual const Trend* trend() const { return nullptr; }
  // Q (r × k), if M = I − Q Qᵀ; or else empty.
  virtual View widening() const { return {}; }
  // Whether the support is the problem's rows, and TᵀMT the inverse of K + their noise.
  virtual bool is_exact() const { return true; }
  // The support's points; or if those are the problem's rows in another order, the row that each is.
  virtual const Matrix& support_points(const Problem& problem) const { return problem.x; }
  virtual std::span<const Index> support_order() const { return {}; }
  // Whether new rows inform only through the support, as they do through inducing points.
  virtual bool projects_observations() const { return false; }

  Size support_size() const override { return support().rows; }
  ProbePtr probe(const MatrixRef& x, ProbeUse use) const override;
  void queue_covariance(const Probe& a, const Probe& b, const View& out) const override;
  void queue_noisy_covariance(const Probe& observed, const View& noise, const View& out) const override;
  AdjointPtr new_adjoint(const Probe& probe) const override;
  Vector known_mean(const MatrixRef& x) const override;
  void marginals(const MatrixRef& x, Vector& mean, Vector* variance) const override;
  DeviceMatrix joint_covariance(const MatrixRef& x, const Probe& probe) const override;
  void multiply_covariance(const Probe& probe, const View& v, const View& out) const override;
  Prediction term_marginals(const LoweredKernel& term, const MatrixRef& x,
                            bool with_variances) const override;
  Vector mean_weights() const override;
  Matrix trend_estimates() const override;
  void weights_and_precision(Vector& weights, Vector& precision) const override;
  std::unique_ptr<PathUpdates> path_updates(const Problem& problem, double jitter,
                                            const std::function<Matrix(const MatrixRef&)>& prior,
                                            Random& random) const override;
};

// covariance(a, b) = k(a, b) − left_aᵀ right_b, with left = T k and right = M T k. A trend adds rows to both.
struct WhitenedProbe final : Probe {
  static const WhitenedProbe& of(const Probe& probe) { return static_cast<const WhitenedProbe&>(probe); }
  const View& right() const { return weighted.data != nullptr ? weighted : left; }

  DeviceMatrix features;
  DeviceMatrix left;
  DeviceMatrix weighted;  // Empty where right = left
  // Where observations are projected, leftᵀleft takes the place of k(a, b), and `right` is less `left` for
  // that.
  bool is_projected = false;
};

// means (on the host) = K(x, support) α, for the features of a support. It stores no matrix.
void kernel_means(const DeviceKernel& kernel, const View& support, const View& alpha, const MatrixRef& x,
                  const View& means);

}  // namespace krig::detail

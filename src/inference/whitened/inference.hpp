#pragma once

// The two things that a method of inference supplies: a posterior, and an objective for fits.

#include <memory>

#include "model/problem.hpp"
#include "optimise/lbfgsb.hpp"

namespace krig::detail {

class Trend;

// A posterior, through k_a = K(support, a) and a symmetric matrix TᵀMT:
//   mean(a) = prior mean + (T k_a)ᵀ z,    covariance(a, b) = k(a, b) − (T k_a)ᵀ M (T k_b).
// For Cholesky T = L⁻¹ and M = I; for CG T = I and M = (K + noise)⁻¹. Predictions, their gradients and
// fantasies are written once over this. It is immutable and thread-safe, and may keep a reference to its
// Problem. Matrices are in the problem's precision.
class Inference {
 public:
  virtual ~Inference() = default;

  // The features of the r points that predictions are made from.
  virtual View support() const = 0;
  // If those are the problem's rows in another order, the row that each is.
  virtual std::vector<Index> support_order() const { return {}; }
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

  virtual double log_evidence() const = 0;
  // Its standard error, where it is an estimate.
  virtual double log_evidence_error() const { return 0; }

  // A quicker way to the latent moments at checked points, less the prior mean; `variance` is null if it
  // is not wanted. Returns false if there is none for these points.
  virtual bool predict(const MatrixRef& /*x*/, Vector& /*mean*/, Vector* /*variance*/) const { return false; }
  // A quicker way to α and diag((K + noise)⁻¹), in the order of the problem's rows. An exact method whose
  // support is in another order must have one.
  virtual bool weights_and_precision(Vector& /*weights*/, Vector& /*precision*/) const { return false; }
  // The posterior of `larger`, whose first rows are this one's, or null if that must be made afresh.
  virtual std::shared_ptr<const Inference> extended(const Problem& /*larger*/, Summary& /*summary*/) const {
    return nullptr;
  }
  // For Posterior::with_variance_cache; null if variances are quick already.
  virtual std::shared_ptr<const Inference> with_variance_cache(double /*tolerance*/,
                                                               const ProgressCallback& /*progress*/,
                                                               Summary& /*summary*/) const {
    return nullptr;
  }
  // What a model file keeps so that loading repeats no long solve.
  virtual Vector saved_solve() const { return {}; }
};

// An objective's value and gradient. Members that a method leaves empty count as zero.
struct Evidence {
  double value = 0;
  Vector by_kernel;      // By each of the kernel's parameters
  Vector by_noise;       // By each row's noise
  Vector by_mean;        // By each row's prior mean
  Vector by_likelihood;  // By the likelihood's parameters, other than through by_noise
  Matrix by_inducing;
};

// Evaluates one Problem, to which it keeps a reference, again and again as its parameters change.
class EvidenceFunction {
 public:
  virtual ~EvidenceFunction() = default;
  // Returns false if the matrix will not factorise with this much added to each row's noise.
  virtual bool evaluate(double jitter, Evidence& out) = 0;
  // The optimiser that suits it. `function` is the negative objective over scaled parameters.
  virtual Minimum minimise(const Differentiable& function, const Vector& start, const Vector& lower,
                           const Vector& upper, const MinimiserSettings& settings) {
    return detail::minimise(function, start, lower, upper, settings);
  }
};

// gradient (BoundModel::parameter_count) = the evidence's gradient by the model's parameters.
void gather_gradient(const Problem& problem, const Evidence& evidence, std::span<double> gradient);

}  // namespace krig::detail

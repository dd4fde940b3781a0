#pragma once

// What a method of inference computes. Predictions, their gradients, fantasies, acquisition functions and
// operators are written once over this. Points are checked by the caller.

#include <functional>
#include <memory>
#include <optional>

#include "core/random.hpp"
#include "model/problem.hpp"
#include "solvers/factorised.hpp"

namespace krig::detail {

// `observed` points are new rows of a fantasy. Their covariance with other points is what observing them
// would teach, which for an approximate method may be less than the latent covariance.
enum class ProbeUse { latent, observed };

// m points as a posterior sees them. A method derives from it, and adds whatever it needs to know of them.
struct Probe {
  virtual ~Probe() = default;

  DeviceMatrix
      means;  // m × 1, without known_mean(). Float64 if latent, and otherwise in the model's precision
  DeviceMatrix variances;  // m × 1, float64; empty unless latent
};

// Reverse-mode differentiation: the gradient, by one probe's points, of a weighted sum of its moments.
// Weights are in the model's precision. Those of add_means() must live until queue_transfers().
class ProbeAdjoint {
 public:
  virtual ~ProbeAdjoint() = default;

  // weights: m × 1. Each of these is called at most once.
  virtual void add_means(const View& weights) = 0;
  virtual void add_variances(const View& weights) = 0;
  // For queue_covariance(other, own), and shaped like its result. `other` counts as constant, even if it is
  // the same probe.
  virtual void add_covariance(const Probe& other, const View& weights) = 0;

  // Queues the rest of the work, and appends what must be downloaded before gradient().
  virtual void queue_transfers(std::vector<Transfer>& transfers) = 0;
  // m × d. x holds the points, and by_mean (m × 1) the weights on their means, which known_mean() needs.
  virtual Matrix gradient(const MatrixRef& x, const MatrixRef& by_mean) const = 0;
};

// What turns draws from the prior into draws from a posterior (Matheron's rule).
class PathUpdates {
 public:
  virtual ~PathUpdates() = default;
  // Adds to the prior's values (m × paths) at x.
  virtual void add_to(const MatrixRef& x, Matrix& values) const = 0;
  // m × d: what it adds to the gradient of one path.
  virtual Matrix gradient(const MatrixRef& x, Index path) const = 0;
};

class LatentPosterior;
using LatentPtr = std::shared_ptr<const LatentPosterior>;
using ProbePtr = std::unique_ptr<const Probe>;
using AdjointPtr = std::unique_ptr<ProbeAdjoint>;

// The posterior of the latent function. It is immutable and thread-safe, and may keep a reference to its
// Problem. Work on the back end is queued; matrices there are in the model's precision unless a comment says
// otherwise.
class LatentPosterior {
 public:
  explicit LatentPosterior(const BoundModel& model) : model_(model) {}
  virtual ~LatentPosterior() = default;

  const BoundModel& model() const { return model_; }
  Backend& backend() const { return model_.backend(); }

  // A method supplies these six.
  virtual double log_evidence() const = 0;
  // About how many numbers a probe holds for each point.
  virtual Size support_size() const = 0;
  virtual ProbePtr probe(const MatrixRef& x, ProbeUse use) const = 0;
  // out = the covariance of a's points with b's, which are latent. If out is a batch, the points of each fall
  // into that many equal groups, and item i pairs their groups i.
  virtual void queue_covariance(const Probe& a, const Probe& b, const View& out) const = 0;
  // out (q × q, batched as above) = the covariance of observed points + diag(noise). `noise` (q × groups)
  // becomes the diagonal before any cancellation, against which a Cholesky pivot is judged.
  virtual void queue_noisy_covariance(const Probe& observed, const View& noise, const View& out) const = 0;
  virtual AdjointPtr new_adjoint(const Probe& probe) const = 0;

  // These have defaults, which a method may better.
  // The part of the mean that is computed on the host: the prior mean.
  virtual Vector known_mean(const MatrixRef& x) const;
  // The moments, without known_mean(), in memory that does not grow with m. `variance` is null if not wanted.
  virtual void marginals(const MatrixRef& x, Vector& mean, Vector* variance) const;
  // The same with their gradients, which do include known_mean()'s.
  virtual PredictionWithGradient marginals_with_gradient(const MatrixRef& x) const;
  // m × m, float64, for the latent probe of x.
  virtual DeviceMatrix joint_covariance(const MatrixRef& x, const Probe& probe) const;
  // The means, without known_mean(), and the covariance, which have their sizes already.
  virtual void joint_moments(const MatrixRef& x, Vector& mean, Matrix& covariance) const;
  // out = the probe's joint covariance × v. The default stores it.
  virtual void multiply_covariance(const Probe& probe, const View& v, const View& out) const;
  // The standard error of log_evidence(), where that is an estimate.
  virtual double log_evidence_error() const { return 0; }

  // These throw Unsupported unless the method has them.
  // α = A⁻¹(y − mean) and diag(A⁻¹), for A = K + noise, in the order of the rows.
  virtual void weights_and_precision(Vector& weights, Vector& precision) const;
  // The moments of the part of the function that has this kernel, which has the model's features. The
  // variances are empty unless they are wanted.
  virtual Prediction term_marginals(const LoweredKernel& term, const MatrixRef& x, bool with_variances) const;
  // `prior` gives the values of draws from the prior at some points, a draw to a column.
  virtual std::unique_ptr<PathUpdates> path_updates(const Problem& problem, double jitter,
                                                    const std::function<Matrix(const MatrixRef&)>& prior,
                                                    Random& random) const;

  // These give null or nothing unless the method has them, and the caller then does without.
  // The posterior of `larger`, whose first rows are this one's.
  virtual LatentPtr extended(const Problem& /*larger*/, Summary& /*summary*/) const { return nullptr; }
  // The same from the new rows alone, for a method that needs no others again.
  virtual LatentPtr with_rows(const Problem& /*added*/, Summary& /*summary*/) const { return nullptr; }
  virtual LatentPtr with_variance_cache(double /*tolerance*/, const ProgressCallback& /*progress*/,
                                        Summary& /*summary*/) const {
    return nullptr;
  }
  // One whose marginals are those of joint_moments(), where they differ.
  virtual LatentPtr with_joint_prediction() const { return nullptr; }
  // m × count draws, without known_mean(), by a quicker way than from joint_moments().
  virtual std::optional<Matrix> simulate(const MatrixRef& /*x*/, Index /*count*/, Random& /*random*/) const {
    return std::nullopt;
  }
  // m × classes: the means of several latent functions, which share marginals()' variance.
  virtual Matrix class_means(const MatrixRef& /*x*/) const { return {}; }
  // α, where the mean without known_mean() is K(x, the inducing points or else the rows) α.
  virtual Vector mean_weights() const { return {}; }
  // MeanModel::raw_coefficients() of a trend.
  virtual Matrix trend_estimates() const { return {}; }
  // That of K + noise + jitter, in the order of the rows. It lives as long as this does.
  virtual const FactorisedCovariance* factorisation() const { return nullptr; }
  // L⁻¹[residual, H], where that is a Cholesky factor L. A stream starts from it.
  virtual View whitened_targets() const { return {}; }
  // What a model file keeps so that loading repeats no long solve.
  virtual Vector saved_solve() const { return {}; }

  // How many points to probe at a time.
  Size chunk_size() const;

 private:
  const BoundModel& model_;
};

}  // namespace krig::detail

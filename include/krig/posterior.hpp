#pragma once

#include <memory>
#include <vector>

#include "krig/columns.hpp"
#include "krig/export.hpp"
#include "krig/fantasy.hpp"
#include "krig/gaussian.hpp"
#include "krig/kernel.hpp"
#include "krig/likelihood.hpp"
#include "krig/matrix.hpp"
#include "krig/mean.hpp"
#include "krig/summary.hpp"

namespace krig {

class GP;
namespace detail {
struct PosteriorState;
}

/// Marginal moments at m points.
struct Prediction {
  Vector mean;
  Vector variance;
};

struct Interval {
  Vector lower;
  Vector upper;
};

/// Latent moments and their slopes. Row i of a gradient (m × d) is point i's derivative by x_test[i].
struct PredictionWithGradient {
  Vector mean;
  Vector variance;
  Matrix mean_gradient;
  Matrix variance_gradient;
};

struct SetPrediction {
  Vector mean;        ///< (b·q) × 1
  Matrix covariance;  ///< The q × q blocks, stacked by rows
};

/// A gradient by the training rows.
struct DataGradient {
  Matrix x;
  Vector y;
  Vector noise;  ///< By each row's noise variance
};

/// A Gaussian process conditioned on data. Immutable, cheap to copy, and safe to share between threads.
///
/// x_test is m × d. Methods throw InvalidArgument for a wrong shape or a value that is not finite,
/// and may throw OutOfMemory or DeviceError.
///
/// With sampled hyperparameters it is a mixture, and under a Transform its results are in the targets' units.
/// With several classes it has only probabilities. What cannot then be given throws Unsupported.
class KRIG_API Posterior {
 public:
  /// The mean alone, in O(nm).
  Vector predict_mean(const MatrixRef& x_test) const;
  /// The latent function, without noise. Memory does not grow with m.
  Prediction predict(const MatrixRef& x_test) const;
  /// The part of the latent function that has one of kernel().terms() as its kernel. The terms' means and the
  /// prior mean add up to predict()'s. Throws Unsupported under a transform.
  Prediction predict_term(const MatrixRef& x_test, Index term) const;
  /// The moments of new observations. Under Gaussian noise the variance is the latent one plus the
  /// likelihood's noise, or plus `noise` (m × 1). For labels the mean is the probability of 1.
  Prediction predict_noisy(const MatrixRef& x_test) const;
  Prediction predict_noisy(const MatrixRef& x_test, const MatrixRef& noise) const;
  /// The central interval that holds a new observation with probability `level`.
  Interval predict_interval(const MatrixRef& x_test, double level = 0.95) const;
  Interval predict_interval(const MatrixRef& x_test, const MatrixRef& noise, double level = 0.95) const;
  /// The median of a new observation.
  Vector predict_median(const MatrixRef& x_test) const;
  /// m × classes, each row summing to 1. Throws Unsupported unless the targets are labels.
  Matrix predict_probabilities(const MatrixRef& x_test) const;
  /// For each row, the log density or log probability of observing y_test (m × 1).
  Vector log_predictive_density(const MatrixRef& x_test, const MatrixRef& y_test) const;
  /// The latent means and covariances of b sets of q points, stacked by rows: x_test is (b·q) × d.
  SetPrediction predict_sets(const MatrixRef& x_test, Index q) const;
  /// (b·q) × d: the gradient of mean_weights · mean + sum(covariance_weights ∘ covariance), for weights
  /// shaped like those results.
  Matrix sets_gradient(const MatrixRef& x_test, const MatrixRef& mean_weights,
                       const MatrixRef& covariance_weights) const;
  /// The joint distribution of the latent function, and of new observations. Under Vecchia's approximation
  /// its marginals are those of with_joint_prediction().
  Gaussian predict_joint(const MatrixRef& x_test) const;
  Gaussian predict_joint_noisy(const MatrixRef& x_test) const;
  Gaussian predict_joint_noisy(const MatrixRef& x_test, const MatrixRef& noise) const;
  /// Conditional simulation: m × count draws of the latent function, a draw to a column. Vecchia's
  /// approximation takes O(m) for each; other methods draw from predict_joint().
  Matrix sample(const MatrixRef& x_test, Index count, std::uint64_t seed = 0) const;
  PredictionWithGradient predict_with_gradient(const MatrixRef& x_test) const;

  /// model().covariance(x()) with the summary's jitter added to the noise. It shares this posterior's
  /// factorisation. Throws Unsupported unless the method is exact and ran in one process.
  CovarianceOperator training_covariance() const;
  /// The covariance of predict_joint(x_test), with no parameters. It holds O(nm) numbers, and a product with
  /// it stores no m × m matrix. Under Vecchia's approximation it is that of predict()'s errors, and is
  /// stored.
  CovarianceOperator latent_covariance(const MatrixRef& x_test) const;

  /// Each training target predicted from the other rows, noise included, in O(n³).
  /// Throws Unsupported unless the method is exact or Vecchia's, which takes each row's nearest.
  Prediction leave_one_out() const;
  /// For an iterative posterior, one that predicts variances from a cache with no further solves. The
  /// summary has the error reached, relative to the variance. Any other posterior returns itself.
  Posterior with_variance_cache(double tolerance = 0.01, const ProgressCallback& progress = {}) const;
  /// Under Vecchia's approximation, one that predicts the points of each call together, which is more
  /// accurate inside wide gaps. It has no gradients by points, fantasies or sample paths, and is not kept by
  /// update() or a file. Any other posterior returns itself.
  Posterior with_joint_prediction() const;
  /// The same model with another VecchiaOptions::prediction_neighbours. Throws Unsupported unless it has
  /// them.
  Posterior with_prediction_neighbours(Index count) const;

  /// The total over all rows. For Laplace and Vecchia it is the approximation, and for SGPR and variational
  /// inference the lower bound. It includes the Jacobian of a transform, and for a mixture is that of
  /// model().
  double log_marginal_likelihood() const;
  /// Its standard error, since conjugate gradients estimate it and its gradient; 0 for other solvers.
  double log_marginal_likelihood_error() const;
  /// Its derivative by each of parameters(), in natural units.
  Parameters log_marginal_likelihood_gradient() const;
  /// Its gradient by the data, in O(n³), as for training a network that makes x. Throws Unsupported unless
  /// the model is exact, with a GaussianLikelihood and without a linear or quadratic mean.
  DataGradient log_marginal_likelihood_data_gradient() const;

  /// This posterior with q more rows, in O(n²q). x_new: q × d; y_new, noise_new: q × 1.
  /// noise_new needs a GaussianLikelihood, whose noise is then per row, with its own as the default.
  /// Laplace, Kronecker, state-space and Vecchia posteriors are conditioned afresh, and variational ones go
  /// on from their sites. A mixture weighs its members again.
  Posterior update(const MatrixRef& x_new, const MatrixRef& y_new) const;
  Posterior update(const MatrixRef& x_new, const MatrixRef& y_new, const MatrixRef& noise_new) const;

  /// What the posterior would be after observing each column of y_samples (q × s) at x_new (q × d).
  /// It shares this posterior's factor. Throws NotPositiveDefinite, naming the set. Under a likelihood that
  /// is not Gaussian each new row is one Gaussian site, and the targets must be given.
  Fantasy fantasize(const MatrixRef& x_new, const MatrixRef& y_samples) const;
  Fantasy fantasize(const MatrixRef& x_new, const MatrixRef& y_samples, const MatrixRef& noise_new) const;
  /// The general form: many candidate sets, and targets given or drawn.
  Fantasy fantasize(const Candidates& candidates) const;

  /// The posterior of the transformed targets, which is Gaussian. Without a transform it returns itself.
  Posterior transformed() const;
  /// The posteriors at each draw of the hyperparameters, and their weights, which sum to 1. A point estimate
  /// is its own only member.
  std::vector<Posterior> members() const;
  Vector member_weights() const;

  /// The model, with every parameter filled in; for a mixture, with the most probable values.
  const GP& model() const;
  const Kernel& kernel() const;
  const Likelihood& likelihood() const;
  const Mean& mean() const;
  /// Per-row noise appears as noise[0], noise[1], ...
  Parameters parameters() const;

  const Matrix& x() const;
  const Vector& y() const;
  const Summary& summary() const;

  const Columns& columns() const;
  /// The same posterior with its data named.
  Posterior with_columns(Columns columns) const;

 private:
  friend struct detail::Access;
  explicit Posterior(std::shared_ptr<const detail::PosteriorState> state) : state_(std::move(state)) {}
  std::shared_ptr<const detail::PosteriorState> state_;
};

}  // namespace krig

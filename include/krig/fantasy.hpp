#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "krig/export.hpp"
#include "krig/matrix.hpp"

namespace krig {

class Posterior;
namespace detail {
struct Access;
struct FantasyState;
}  // namespace detail

/// b alternative sets of q new points, each with s samples of its targets. Sets are stacked by rows.
/// Give either y_samples or base_samples, each (b·q) × s, or q × s to serve every set.
struct Candidates {
  Matrix x_new{};  ///< (b·q) × d
  Index sets = 1;  ///< b
  Matrix y_samples{};
  /// Standard normal numbers z. The targets are drawn as mean + chol(covariance + noise) z,
  /// which makes them a differentiable function of x_new.
  Matrix base_samples{};
  Vector noise_new{};  ///< b·q or q variances; empty is the likelihood's noise
};

/// rows × samples standard normal numbers from a scrambled Sobol sequence, for Candidates::base_samples.
KRIG_API Matrix sobol_normal(Index rows, Index samples, std::uint64_t seed = 0);

/// Whom the rows of x_test belong to.
enum class TestPoints {
  shared,     ///< m × d, for every set and sample. Results have b·m rows, set after set
  per_set,    ///< (b·m) × d. Results have a row for each row of x_test
  per_sample  ///< (b·s·m) × d, by set and then by sample. Likewise, and means have one column
};

/// Latent moments. A column of `mean` is a sample; the variance is the same for all samples.
struct FantasyPrediction {
  Matrix mean;
  Vector variance;
};

struct FantasyJointPrediction {
  Matrix mean;
  Matrix covariance;  ///< The m × m blocks, stacked by rows
};

/// Defines the scalar Σ weight ∘ result. Each has its result's shape, or is empty for zero.
struct FantasyWeights {
  Matrix mean{};
  Vector variance{};
  Matrix covariance{};
  Matrix y_samples{};     ///< On Fantasy::y_samples()
  bool by_x_test = true;  ///< False leaves FantasyGradient::x_test empty, and saves O(n²m)
};

struct CandidatesGradient {
  Matrix x_new;  ///< (b·q) × d
  Matrix y_new;  ///< (b·q) × s: by the targets if they were given, and by the base samples if drawn
};

struct FantasyGradient : CandidatesGradient {
  Matrix x_test;                 ///< The shape of x_test
  FantasyPrediction prediction;  ///< What predict() returns, at no further cost
  /// For a fantasy of a fantasy, the gradients by the earlier candidates, oldest first.
  std::vector<CandidatesGradient> earlier;
};

/// Hypothetical updates of a posterior, in O(nq + qs) memory a set. Immutable, cheap to copy and safe
/// to share between threads; it may outlive its parent. Methods throw as Posterior's do.
class KRIG_API Fantasy {
 public:
  FantasyPrediction predict(const MatrixRef& x_test, TestPoints layout = TestPoints::shared) const;
  FantasyJointPrediction predict_joint(const MatrixRef& x_test, TestPoints layout = TestPoints::shared) const;

  /// The gradient of sum(mean_weights ∘ mean) + variance_weights · variance, at shared test points.
  FantasyGradient gradient(const MatrixRef& x_test, const MatrixRef& mean_weights,
                           const MatrixRef& variance_weights) const;
  /// The general form. x_test may have no rows, if only y_samples() is weighted.
  FantasyGradient gradient(const MatrixRef& x_test, const FantasyWeights& weights,
                           TestPoints layout = TestPoints::shared) const;

  /// One more step of look-ahead. With b sets, each set goes on: the samples must number a multiple
  /// k of s, and sample j follows sample j / k. With b·s sets, set i follows sample i % s of set i / s.
  Fantasy fantasize(const Candidates& candidates) const;
  Fantasy fantasize(const MatrixRef& x_new, const MatrixRef& y_samples) const;

  /// One sample of one set as an ordinary posterior, in O(n²q).
  Posterior to_posterior(Index sample, Index set = 0) const;

  Index sets() const;
  Index samples() const;
  /// The targets of the latest candidates, given or drawn: (b·q) × s.
  const Matrix& y_samples() const;
  /// For each set, the variance added to its new points' noise so that they would factorise.
  const Vector& jitter() const;

 private:
  friend struct detail::Access;
  explicit Fantasy(std::shared_ptr<const detail::FantasyState> state) : state_(std::move(state)) {}
  std::shared_ptr<const detail::FantasyState> state_;
};

}  // namespace krig

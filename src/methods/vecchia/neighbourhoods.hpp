#pragma once

#include "inference/whitened/trend.hpp"
#include "methods/vecchia/metric.hpp"
#include "methods/vecchia/sets.hpp"

namespace krig::detail {

// Points that are each predicted from their own nearest rows.
struct LocalPredictions {
  Matrix points;  // As set_rows() makes them
  NeighbourSets sets;
  Matrix results;  // [d, −mean, ρ], where a trend adds ρρᵀ to the covariance
  Matrix weights;

  auto trend_part() const { return results.rightCols(results.cols() - 2); }
};

// From results as above: the means without known_mean(), and the variances.
Prediction moments_of(const Matrix& results);
// Throws NotPositiveDefinite if a set has failed.
void check_sets(const Matrix& results, double jitter);

// The training rows, arranged for finding those near a point. Its members are thread-safe.
class Neighbourhoods {
 public:
  Neighbourhoods(const Problem& problem, TrendCoefficients trend, double jitter);

  const Problem& problem() const { return problem_; }
  double jitter() const { return jitter_; }
  // Null unless the mean has a basis.
  const TrendCoefficients* trend() const { return trend_.coefficients.size() > 0 ? &trend_ : nullptr; }
  const Metric& metric() const { return metric_; }
  const KdTree& tree() const { return tree_; }
  // Its pool has the rows at their places in the tree, with detrended_targets().
  const SetSolver& solver() const { return solver_; }
  // How many neighbours a prediction takes, if it has `available` to choose from.
  Size set_size(Size available) const;

  // The rows of test points, whose first target is 0.
  Matrix points_for(const MatrixRef& x, const MatrixRef& noise) const;
  LocalPredictions predict(const MatrixRef& x, SetSolver::Wanted wanted) const;
  // As LatentPosterior::term_marginals, with each point on its own.
  Prediction predict_term(const LoweredKernel& term, const MatrixRef& x) const;
  // As LatentPosterior::weights_and_precision, with each row given its nearest others.
  void leave_one_out(Vector& weights, Vector& precision) const;

 private:
  const Problem& problem_;
  TrendCoefficients trend_;
  double jitter_;
  Metric metric_;
  KdTree tree_;
  SetSolver solver_;
};

inline constexpr RowNumber kAllPoints = std::numeric_limits<RowNumber>::max();

}  // namespace krig::detail

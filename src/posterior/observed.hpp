#pragma once

#include "krig/diagnostics.hpp"
#include "posterior/composite.hpp"

namespace krig::detail {

// The distribution of a new observation at each of m points: a mixture, of one part or more, in the targets'
// units.
class Observed {
 public:
  // `noise` (m × 1) is null for the likelihood's own.
  Observed(const Posterior& posterior, const MatrixRef& x_test, const MatrixRef* noise);
  // Each training target, given the other rows.
  static Observed left_out(const Posterior& posterior);

  Prediction moments() const;
  Vector quantiles(double probability) const;
  Interval interval(double level) const;
  // These check y_test (m × 1).
  Vector log_densities(const MatrixRef& y_test) const;
  Score score(const MatrixRef& y_test) const;

 private:
  struct Part {
    Vector weights;
    Prediction latent;
    Vector noise;
    RowParameters shared;

    Predicted at(Index row) const {
      return {{noise(row), shared.own, shared.log_normaliser}, latent.mean(row), latent.variance(row)};
    }
  };
  explicit Observed(const Posterior& posterior);
  void note_row(Index row) const;
  Index rows() const { return parts_.front().noise.size(); }
  // Of the transformed target.
  double cdf(double z, Index row) const;
  double quantile(double probability, Index row) const;

  Likelihood likelihood_;
  const LikelihoodFamily& family_;
  TargetTransform transform_;
  std::vector<Part> parts_;
};

// The levels of Score::calibration.
std::vector<Coverage> calibration_levels();

}  // namespace krig::detail

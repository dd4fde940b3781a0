#pragma once

#include "krig/diagnostics.hpp"
#include "model/likelihoods/observation_model.hpp"

namespace krig::detail {

// The distribution of a new observation at each of m points.
class Observed {
 public:
  // `noise` (m × 1) is null for the likelihood's own.
  Observed(const Posterior& posterior, const MatrixRef& x_test, const MatrixRef* noise);
  // Gaussian observations with these moments.
  explicit Observed(Prediction moments)
      : family_(family_of(GaussianLikelihood())),
        latent_(std::move(moments)),
        noise_(Vector::Zero(latent_.mean.size())) {}

  Prediction moments() const;
  Interval interval(double level) const;
  // These check y_test (m × 1).
  Vector log_densities(const MatrixRef& y_test) const;
  Score score(const MatrixRef& y_test) const;

 private:
  void note_row(Index row) const;
  Index rows() const { return noise_.size(); }
  Predicted at(Index row) const {
    return {{noise_(row), shared_.own, shared_.log_normaliser}, latent_.mean(row), latent_.variance(row)};
  }

  const LikelihoodFamily& family_;
  RowParameters shared_;
  Likelihood::Kind kind_ = Likelihood::Kind::gaussian;
  Prediction latent_;
  Vector noise_;
};

}  // namespace krig::detail

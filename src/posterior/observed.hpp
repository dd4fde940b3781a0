#pragma once

#include "krig/diagnostics.hpp"
#include "model/likelihoods/observation_model.hpp"

namespace krig::detail {

// The distribution of a new observation at each of m points.
class Observed {
 public:
  // `noise` (m × 1) is null for the likelihood's own.
  Observed(const Posterior& posterior, const MatrixRef& x_test, const MatrixRef* noise);
  // From latent moments and each row's noise.
  Observed(const Observation& observation, Prediction latent, Vector noise)
      : observation_(observation), latent_(std::move(latent)), noise_(std::move(noise)) {}

  Prediction moments() const;
  Interval interval(double level) const;
  // These check y_test (m × 1).
  Vector log_densities(const MatrixRef& y_test) const;
  Score score(const MatrixRef& y_test) const;

 private:
  Index rows() const { return noise_.size(); }
  PredictedObservation at(Index row) const {
    return {observation_.with_noise(noise_(row)), latent_.mean(row), latent_.variance(row)};
  }

  Observation observation_;
  Prediction latent_;
  Vector noise_;
};

}  // namespace krig::detail

#pragma once

// Predictions of the latent function, for any method of inference. Points are checked by the caller.

#include "inference/latent_posterior.hpp"

namespace krig::detail {

Vector predict_mean(const LatentPosterior& latent, const MatrixRef& x);
Prediction predict_marginals(const LatentPosterior& latent, const MatrixRef& x);
PredictionWithGradient predict_with_gradient(const LatentPosterior& latent, const MatrixRef& x);

struct JointPrediction {
  Vector mean;
  Matrix covariance;
  Vector prior_variances;
};
JointPrediction predict_joint(const LatentPosterior& latent, const MatrixRef& x);

}  // namespace krig::detail

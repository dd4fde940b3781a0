#include "posterior/predictions.hpp"

#include "backend/matrices.hpp"
#include "core/checks.hpp"

namespace krig::detail {
namespace {

// Adds the known mean, checks, and clears the rounding error that makes a variance negative.
void finish_moments(const LatentPosterior& latent, const MatrixRef& x, Vector& mean, Vector* variance) {
  const Size chunk = latent.chunk_size();
  for (Size first = 0; !latent.model().mean.is_zero() && first < x.rows(); first += chunk) {
    const Size count = std::min(chunk, x.rows() - first);
    mean.segment(first, count) += latent.known_mean(x.middleRows(first, count));
  }
  check_result(mean);
  if (variance == nullptr) return;
  check_result(*variance);
  *variance = variance->cwiseMax(0);
}

}  // namespace

Vector predict_mean(const LatentPosterior& latent, const MatrixRef& x) {
  Vector mean(x.rows());
  if (x.rows() > 0) latent.marginals(x, mean, nullptr);
  finish_moments(latent, x, mean, nullptr);
  return mean;
}

Prediction predict_marginals(const LatentPosterior& latent, const MatrixRef& x) {
  Prediction result{Vector(x.rows()), Vector(x.rows())};
  if (x.rows() > 0) latent.marginals(x, result.mean, &result.variance);
  finish_moments(latent, x, result.mean, &result.variance);
  return result;
}

PredictionWithGradient predict_with_gradient(const LatentPosterior& latent, const MatrixRef& x) {
  if (x.rows() == 0) return {{}, {}, Matrix(0, x.cols()), Matrix(0, x.cols())};
  PredictionWithGradient result = latent.marginals_with_gradient(x);
  finish_moments(latent, x, result.mean, &result.variance);
  return result;
}

JointPrediction predict_joint(const LatentPosterior& latent, const MatrixRef& x) {
  const Size m = x.rows();
  // Allocated first, so that too many points are refused before the work.
  { const DeviceMatrix room(latent.backend(), Real::f64, m, m); }
  JointPrediction result{Vector(m), Matrix(m, m), prior_variances_at(latent.model(), x)};
  Matrix& covariance = result.covariance;
  latent.joint_moments(x, result.mean, covariance);
  check_result(covariance);
  Vector variance = covariance.diagonal();
  finish_moments(latent, x, result.mean, &variance);
  covariance.diagonal() = variance;
  for (Index j = 0; j < m; ++j) {
    for (Index i = 0; i < j; ++i)
      covariance(i, j) = covariance(j, i) = (covariance(i, j) + covariance(j, i)) / 2;
  }
  return result;
}

}  // namespace krig::detail

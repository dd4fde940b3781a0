#include "acquisition/latent_view.hpp"

#include "acquisition/criterion.hpp"
#include "posterior/fantasy/fantasy_state.hpp"
#include "solvers/kernel_operator.hpp"

namespace krig::detail {

LatentView::LatentView(Posterior posterior, const MatrixRef& typical) : posterior_(std::move(posterior)) {
  const DeviceKernel& kernel = *model_of(posterior_).kernel;
  const Vector prior = kernel_diagonal(kernel, kernel.embed(view_of(typical)));
  least_variance_ = std::max(epsilon_of(kernel.real()) * prior.mean(), 1e-200);
}

void LatentView::condition_on(const Matrix& pending, const Matrix& base_samples) {
  if (pending.rows() > 0) fantasy_ = observe({.x_new = pending, .base_samples = base_samples});
}

Fantasy LatentView::observe(Candidates candidates) const {
  // Just enough noise for a point that is repeated, or already known, to factorise.
  const double margin = model_of(posterior_).real() == Real::f64 ? 4096 : 64;
  candidates.noise_new = Vector::Constant(candidates.x_new.rows(), margin * least_variance_);
  return make_fantasy(posterior_, nullptr, candidates);
}

LatentView::Moments LatentView::predict(const MatrixRef& x, bool for_gradient) const {
  Moments moments;
  if (fantasy_) {
    FantasyPrediction prediction = fantasy_->predict(x);
    moments = {std::move(prediction.mean), std::move(prediction.variance), {}};
  } else if (for_gradient) {
    PredictionWithGradient prediction = posterior_.predict_with_gradient(x);
    moments = {prediction.mean, prediction.variance, std::move(prediction)};
  } else {
    Prediction prediction = posterior_.predict(x);
    moments = {prediction.mean, std::move(prediction.variance), {}};
  }
  moments.variance = moments.variance.cwiseMax(least_variance_);
  return moments;
}

Matrix LatentView::pull_back(const MatrixRef& x, const Moments& moments, const Matrix& by_mean,
                             Vector by_variance) const {
  // Each row is sent back at size 1, since the weights of a far tail are beyond float32.
  Vector sizes(x.rows());
  for (Index i = 0; i < x.rows(); ++i) {
    if (moments.variance(i) <= least_variance_) by_variance(i) = 0;
    sizes(i) = std::max({by_mean.row(i).cwiseAbs().maxCoeff(), std::abs(by_variance(i)), 1e-300});
  }
  if (!fantasy_) {
    return by_mean.col(0).asDiagonal() * moments.slopes.mean_gradient +
           by_variance.asDiagonal() * moments.slopes.variance_gradient;
  }
  return sizes.asDiagonal() *
         fantasy_->gradient(x, sizes.cwiseInverse().asDiagonal() * by_mean, by_variance.cwiseQuotient(sizes))
             .x_test;
}

}  // namespace krig::detail

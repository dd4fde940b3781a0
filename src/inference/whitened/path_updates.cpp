// Matheron's rule, in the terms of WhitenedPosterior: with g drawn from the prior and A = TᵀMT,
//   path(a) = mean(a) + g(a) − k_aᵀ (A g(support) + e),    where e has covariance A − A K A.

#include "backend/matrices.hpp"
#include "core/checks.hpp"
#include "inference/whitened/whitened_posterior.hpp"
#include "solvers/eigen.hpp"

namespace krig::detail {
namespace {

class WhitenedPaths final : public PathUpdates {
 public:
  // `seen` (r × paths) is g(support), with a draw of the noise if the posterior is exact: then e = A × noise.
  WhitenedPaths(const WhitenedPosterior& posterior, const Matrix& seen, Random& random)
      : posterior_(posterior), kernel_(*posterior.model().kernel), backend_(posterior.backend()) {
    DeviceMatrix correction = on_device(seen);
    posterior.whiten(correction);
    weigh(correction);
    if (!posterior.is_exact()) add_unexplained(correction, random);
    if (const Trend* trend = posterior.trend()) {
      trend_draws_ = random.normal(trend->directions.cols, seen.cols());
      backend_.gemm(1, trend->directions, on_device(trend_draws_), 1, correction);
    }
    if (const View q = posterior.widening(); !q.empty())
      backend_.gemm(1, q, on_device(random.normal(q.cols, seen.cols())), 1, correction);
    posterior.unwhiten(correction);
    weights_ = DeviceMatrix(backend_, Real::f64, correction.rows, correction.cols);
    copy(backend_, posterior.weights(), weights_);
    add(backend_, -1, correction, weights_);
  }

  void add_to(const MatrixRef& x, Matrix& values) const override {
    const DeviceMatrix sums(backend_, Real::f64, x.rows(), weights_.cols);
    kernel_.product(kernel_.embed(view_of(x)), posterior_.support(), weights_, sums);
    values += downloaded(backend_, sums);
    if (const Trend* trend = posterior_.trend()) {
      const Matrix coefficients = trend->inverse_root.transpose().lazyProduct(trend_draws_);
      values += posterior_.model().mean.basis(x).lazyProduct(coefficients);
    }
    values.colwise() += posterior_.known_mean(x);
  }

  Matrix gradient(const MatrixRef& x, Index path) const override {
    const DeviceMatrix by_features = filled(backend_, Real::f64, x.rows(), kernel_.feature_count(), 0);
    kernel_.contract_points(posterior_.support(), kernel_.embed(view_of(x)),
                            {.u = converted(backend_, kernel_.real(), weights_.col_range(path, 1)),
                             .v = filled(backend_, kernel_.real(), x.rows(), 1, 1)},
                            by_features);
    const Matrix by_trend =
        posterior_.trend() != nullptr ? Matrix(trend_draws_.col(path).replicate(1, x.rows())) : Matrix();
    return gradient_by_points(posterior_.model(), posterior_.trend(), x, downloaded(backend_, by_features),
                              by_trend, Vector::Ones(x.rows()));
  }

 private:
  DeviceMatrix on_device(const Matrix& host) const {
    return uploaded(backend_, kernel_.real(), view_of(host));
  }

  // v ← M v. A widening could make e's covariance negative, so it is left out of M and drawn on its own.
  void weigh(DeviceMatrix& v) const {
    if (!posterior_.widening().empty()) return;
    if (DeviceMatrix weighted = posterior_.weigh(v); weighted.data != nullptr) v = std::move(weighted);
  }

  // For an approximate posterior, adds draws of covariance M − M T K Tᵀ M, in O(r³).
  void add_unexplained(const View& correction, Random& random) const {
    DeviceMatrix explained = kernel_.matrix(posterior_.support(), posterior_.support());
    for (int side = 0; side < 2; ++side) {
      posterior_.whiten(explained);
      weigh(explained);
      explained = cloned(backend_, explained.t());
    }
    DeviceMatrix rest = filled(backend_, kernel_.real(), explained.rows, explained.rows, 0);
    set(backend_, rest.diagonal(), 1);
    weigh(rest);
    add(backend_, -1, explained, rest);
    const Spectrum spectrum = decompose_symmetric(backend_, std::move(rest));
    // The symmetric root does not depend on the eigenvectors' signs.
    const DeviceMatrix rotated =
        product(backend_, spectrum.vectors.t(), on_device(random.normal(explained.rows, correction.cols)));
    backend_.gemm(1, scaled_columns(backend_, spectrum.vectors, spectrum.values.cwiseMax(0).cwiseSqrt()),
                  rotated, 1, correction);
  }

  const WhitenedPosterior& posterior_;
  const DeviceKernel& kernel_;
  Backend& backend_;
  Matrix trend_draws_;    // p × paths, standard normal
  DeviceMatrix weights_;  // r × paths, float64: each path's own α
};

}  // namespace

std::unique_ptr<PathUpdates> WhitenedPosterior::path_updates(
    const Problem& problem, double jitter, const std::function<Matrix(const MatrixRef&)>& prior,
    Random& random) const {
  Matrix seen = prior(support_points(problem));
  if (is_exact()) {
    const Vector noise = problem.noise_with(jitter);
    seen += noise.cwiseSqrt().asDiagonal() * random.normal(seen.rows(), seen.cols());
  }
  if (const auto order = support_order(); !order.empty()) seen = Matrix(seen(order, Eigen::all));
  return std::make_unique<WhitenedPaths>(*this, seen, random);
}

}  // namespace krig::detail

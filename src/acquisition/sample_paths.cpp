// Matheron's rule, in the terms of inference/whitened: with g drawn from the prior and A = TᵀMT,
//   path(a) = mean(a) + g(a) − k_aᵀ (A g(support) + e),    where e has covariance A − A K A.

#include <fmt/core.h>

#include "acquisition/criterion.hpp"
#include "acquisition/prior_path.hpp"
#include "backend/matrices.hpp"
#include "inference/whitened/predictor.hpp"
#include "inference/whitened/trend.hpp"
#include "solvers/eigen.hpp"

namespace krig {
namespace detail {

class Paths {
 public:
  Paths(Posterior posterior, Index count, std::uint64_t seed, Index features)
      : posterior_(std::move(posterior)),
        model_(model_of(posterior_)),
        inference_(exact_inference(state_of(posterior_))),
        kernel_(*model_.kernel),
        backend_(model_.backend()) {
    Random random(seed);
    priors_.reserve(count);
    for (Index path = 0; path < count; ++path) priors_.emplace_back(kernel_.lowered(), features, random);

    const bool is_exact = posterior_.summary().method == Method::exact;
    Matrix seen =
        prior_values(posterior_.summary().method == Method::sgpr ? model_.inducing : posterior_.x());
    if (is_exact) {
      // Here e = A × noise.
      const Vector noise = state_of(posterior_).problem->noise.array() + posterior_.summary().jitter;
      seen += noise.cwiseSqrt().asDiagonal() * random.normal(seen.rows(), count);
    }
    if (const auto order = inference_.support_order(); !order.empty()) seen = Matrix(seen(order, Eigen::all));
    DeviceMatrix correction = on_device(seen);
    inference_.whiten(correction);
    weigh(correction);
    if (!is_exact) add_unexplained(correction, random);
    if (const Trend* trend = inference_.trend()) {
      trend_draws_ = random.normal(trend->directions.cols, count);
      backend_.gemm(1, trend->directions, on_device(trend_draws_), 1, correction);
    }
    inference_.unwhiten(correction);
    weights_ = converted(backend_, Real::f64, correction);
    backend_.combine(1, inference_.weights(), {}, -1, weights_);
  }

  Index count() const { return std::ssize(priors_); }

  Matrix value(const MatrixRef& x) const {
    model_.check_points("x", x);
    Matrix result(x.rows(), count());
    const DeviceMatrix sums(backend_, Real::f64, x.rows(), count());
    kernel_.product(kernel_.embed(view_of(x)), inference_.support(), weights_, sums);
    download(backend_, {{sums, view_of(result)}});
    result += prior_values(x);
    if (const Trend* trend = inference_.trend()) {
      const Matrix coefficients = trend->inverse_root.transpose().lazyProduct(trend_draws_);
      result += model_.mean.basis(x).lazyProduct(coefficients);
    }
    result.colwise() += Predictor(model_, inference_).known_mean(x);
    check_result(result);
    return result;
  }

  Matrix gradient(const MatrixRef& x, Index path) const {
    model_.check_points("x", x);
    if (path < 0 || path >= count())
      throw InvalidArgument(fmt::format("path is {}, but must be from 0 to {}", path, count() - 1));
    const Predictor predictor(model_, inference_);
    PointAdjoint adjoint = predictor.new_adjoint(x.rows());
    kernel_.contract_points(inference_.support(), kernel_.embed(view_of(x)),
                            {.u = converted(backend_, model_.real(), weights_.col_range(path, 1)),
                             .v = filled(backend_, model_.real(), x.rows(), 1, 1)},
                            adjoint.by_features);
    download(backend_, {adjoint.transfers()[0]});
    if (inference_.trend() != nullptr) adjoint.host_trend = trend_draws_.col(path).replicate(1, x.rows());
    Vector unused = Vector::Zero(x.rows());
    Matrix result = predictor.points_gradient(x, adjoint, Vector::Ones(x.rows()));
    priors_[path].add(x, unused, &result);
    check_result(result);
    return result;
  }

 private:
  static const Inference& exact_inference(const PosteriorState& state) {
    return state.uncached ? *state.uncached : *state.inference;
  }
  DeviceMatrix on_device(const Matrix& host) const {
    return uploaded(backend_, model_.real(), view_of(host));
  }
  DeviceMatrix transposed(const View& a) const { return cloned(backend_, a.t()); }
  // v ← M v.
  void weigh(DeviceMatrix& v) const {
    if (DeviceMatrix weighted = inference_.weigh(v); weighted.data != nullptr) v = std::move(weighted);
  }

  Matrix prior_values(const MatrixRef& x) const {
    constexpr Index kRowsInJob = 64;
    Matrix values = Matrix::Zero(x.rows(), count());
    const Index blocks = ceil_div(x.rows(), kRowsInJob);
    backend_.for_each(blocks * count(), [&](Size job) {
      const Index first = job % blocks * kRowsInJob;
      const Index rows = std::min(kRowsInJob, x.rows() - first);
      priors_[job / blocks].add(x.middleRows(first, rows), values.col(job / blocks).segment(first, rows),
                                nullptr);
    });
    return values;
  }

  // For an approximate posterior, adds draws of covariance M − M T K Tᵀ M, in O(r³).
  void add_unexplained(const View& correction, Random& random) const {
    DeviceMatrix explained = kernel_.matrix(inference_.support(), inference_.support());
    for (int side = 0; side < 2; ++side) {
      inference_.whiten(explained);
      weigh(explained);
      explained = transposed(explained);
    }
    DeviceMatrix rest = filled(backend_, model_.real(), explained.rows, explained.rows, 0);
    set(backend_, rest.diagonal(), 1);
    weigh(rest);
    add(backend_, -1, explained, rest);
    const Spectrum spectrum = decompose_symmetric(backend_, std::move(rest));
    // The symmetric root does not depend on the eigenvectors' signs.
    const DeviceMatrix rotated =
        product(backend_, spectrum.vectors.t(), on_device(random.normal(explained.rows, count())));
    backend_.gemm(1, scaled_columns(backend_, spectrum.vectors, spectrum.values.cwiseMax(0).cwiseSqrt()),
                  rotated, 1, correction);
  }

  Posterior posterior_;
  const BoundModel& model_;
  const Inference& inference_;
  const DeviceKernel& kernel_;
  Backend& backend_;
  std::vector<PriorPath> priors_;
  Matrix trend_draws_;    // p × count, standard normal
  DeviceMatrix weights_;  // r × count, float64: each path's own α
};

}  // namespace detail

SamplePaths::SamplePaths(const Posterior& posterior, Index count, std::uint64_t seed, Index features) {
  detail::check_count("count", count, 1);
  detail::check_count("features", features, 1);
  state_ = detail::guarded(
      [&] { return std::make_shared<const detail::Paths>(posterior, count, seed, features); });
}

Index SamplePaths::count() const { return state_->count(); }

Matrix SamplePaths::value(const MatrixRef& x) const {
  return detail::guarded([&] { return state_->value(x); });
}

Matrix SamplePaths::gradient(const MatrixRef& x, Index path) const {
  return detail::guarded([&] { return state_->gradient(x, path); });
}

}  // namespace krig

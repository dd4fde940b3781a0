#include "krig/gaussian.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numbers>

#include "core/access.hpp"
#include "core/checks.hpp"
#include "core/memory_error.hpp"
#include "core/random.hpp"
#include "distributions/gaussian_factor.hpp"

namespace krig::detail {
namespace {

struct CentredSamples {
  Vector mean;
  Matrix offsets;
};

// Measured from the first sample, so that a coordinate that never varies has offsets of exactly zero.
CentredSamples centre_samples(const MatrixRef& samples) {
  if (samples.cols() < 2) {
    throw InvalidArgument(fmt::format(
        "samples is {} x {}, but a covariance needs at least 2 samples, one to a column: that of one is 0/0",
        samples.rows(), samples.cols()));
  }
  check_finite("samples", samples);
  Matrix offsets = samples.colwise() - samples.col(0);
  const Vector shift = offsets.rowwise().mean();
  offsets.colwise() -= shift;
  return {samples.col(0) + shift, std::move(offsets)};
}

// V diag(weights) Vᵀ over the leading eigenvectors.
Matrix rebuild_symmetric(Backend& backend, const Spectrum& spectrum, const Vector& weights) {
  const View kept = spectrum.leading(weights.size());
  Matrix result =
      symmetric_part(downloaded(backend, product(backend, scaled_columns(backend, kept, weights), kept.t())));
  check_result(result);
  return result;
}

}  // namespace
}  // namespace krig::detail

namespace krig {

using namespace detail;

Gaussian::Gaussian(const MatrixRef& mean, const MatrixRef& covariance, const Options& options,
                   double rounding)
    : rounding_(rounding) {
  if (!std::isfinite(rounding) || rounding < 0) {
    throw InvalidArgument(fmt::format("rounding is {}, but must be finite and not negative", rounding));
  }
  check_matrix("mean", mean, kAnySize, 1);
  check_shape("covariance", covariance, mean.rows(), mean.rows());
  check_symmetric("covariance", covariance, rounding);
  guarded([&] {
    mean_ = mean;
    covariance_ = symmetric_part(covariance);
    const auto state = std::make_shared<GaussianState>();
    state->options = {.device = options.device, .threads = options.threads};
    state_ = state;
  });
}

Gaussian Gaussian::from_samples(const MatrixRef& samples, const Options& options) {
  return guarded([&] {
    const CentredSamples centred = centre_samples(samples);
    Backend& backend = dense_backend(options, samples.rows());
    const DeviceMatrix offsets = uploaded_doubles(backend, centred.offsets);
    Matrix covariance = downloaded(backend, product(backend, offsets, offsets.t()));
    covariance /= static_cast<double>(samples.cols() - 1);
    check_result(covariance);
    return Gaussian(centred.mean, covariance, options);
  });
}

Vector Gaussian::variance() const { return covariance_.diagonal().cwiseMax(0); }

Index Gaussian::rank() const {
  return guarded([&] { return factor_of(*this).rank(); });
}

Gaussian Gaussian::marginal(const std::vector<Index>& indices) const {
  for (const Index index : indices) {
    if (index >= 0 && index < size()) continue;
    throw InvalidArgument(
        fmt::format("index {} is out of range for a distribution of {} coordinates", index, size()));
  }
  return guarded([&] {
    const Gaussian part(mean_(indices), covariance_(indices, indices), state_->options, rounding_);
    const Vector& prior = state_->prior_variances;
    return prior.size() > 0 ? with_prior_variances(part, prior(indices)) : part;
  });
}

Matrix Gaussian::sample(Index count, std::uint64_t seed) const {
  if (count < 0) throw InvalidArgument(fmt::format("count is {}, but cannot be negative", count));
  return guarded([&] {
    const GaussianFactor& factor = factor_of(*this);
    Backend& backend = *factor.backend;
    DeviceMatrix normals = uploaded_doubles(backend, Random(seed).normal(size(), count));
    if (factor.rotation.rows > 0) normals = product(backend, factor.rotation.t(), normals);
    Matrix samples = downloaded(backend, product(backend, factor.root, normals));
    samples.colwise() += mean_;
    return samples;
  });
}

Vector Gaussian::log_density(const MatrixRef& points) const {
  check_matrix("points", points, size(), kAnySize);
  return guarded([&]() -> Vector {
    const GaussianFactor& factor = factor_of(*this);
    const Vector lengths = factor.squared_lengths(uploaded_doubles(*factor.backend, points.colwise() - mean_),
                                                  points.cwiseAbs());
    const double constant =
        static_cast<double>(factor.rank()) * std::log(2 * std::numbers::pi) + factor.log_determinant;
    return -0.5 * (lengths.array() + constant);
  });
}

// ∂/∂x_k = ∂/∂mean / n + (G + Gᵀ)(x_k − mean) / (n − 1)
Matrix gradient_by_samples(const MatrixRef& samples, const GaussianLoss& loss, const Options& options) {
  const Index m = samples.rows();
  check_matrix("mean_gradient", loss.mean_gradient, m, 1);
  check_matrix("covariance_gradient", loss.covariance_gradient, m, m);
  return guarded([&] {
    const CentredSamples centred = centre_samples(samples);
    const auto count = static_cast<double>(samples.cols());
    Backend& backend = dense_backend(options, m);
    const DeviceMatrix weights = uploaded_doubles(backend, symmetric_part(loss.covariance_gradient));
    Matrix gradient =
        downloaded(backend, product(backend, weights, uploaded_doubles(backend, centred.offsets)));
    gradient *= 2 / (count - 1);
    gradient.colwise() += loss.mean_gradient / count;
    check_result(gradient);
    return gradient;
  });
}

Matrix symmetric_sqrt(const MatrixRef& matrix, const Options& options) {
  check_symmetric("matrix", matrix, 0);
  return guarded([&] {
    Backend& backend = dense_backend(options, matrix.rows());
    const Spectrum spectrum = decompose_symmetric(backend, uploaded_doubles(backend, symmetric_part(matrix)));
    check_semidefinite("matrix", spectrum, 0);
    const Size rank = spectrum.count_above(zero_cutoff(spectrum));
    return rebuild_symmetric(backend, spectrum, spectrum.values.tail(rank).cwiseSqrt());
  });
}

Matrix nearest_positive_semidefinite(const MatrixRef& matrix, const Options& options) {
  check_matrix("matrix", matrix, kAnySize, matrix.rows());
  return guarded([&] {
    Backend& backend = dense_backend(options, matrix.rows());
    Matrix symmetric = symmetric_part(matrix);
    const Spectrum spectrum = decompose_symmetric(backend, uploaded_doubles(backend, symmetric));
    check_result(spectrum.values);
    if (spectrum.smallest() >= 0) return symmetric;
    return rebuild_symmetric(backend, spectrum, spectrum.values.tail(spectrum.count_above(0)));
  });
}

}  // namespace krig

#include "distributions/gaussian_factor.hpp"

#include <fmt/core.h>

#include <cmath>
#include <optional>

#include "backend/select.hpp"
#include "core/access.hpp"
#include "core/checks.hpp"
#include "solvers/cholesky/cholesky.hpp"

namespace krig::detail {
namespace {

// Asymmetry and negative eigenvalues up to this share are rounding: enough for a matrix made in float32.
constexpr double kCovarianceSlack = 1e-6;
// A point may miss the support by this share of its coordinates' sizes.
constexpr double kSupportRounding = 1e-13;
constexpr double kDoubleEpsilon = epsilon_of(Real::f64);

bool is_semidefinite(const Spectrum& spectrum, double rounding) {
  return spectrum.smallest() >= -(kCovarianceSlack * spectrum.largest() + rounding);
}

// log det(aᵀa) by Gram–Schmidt, whose pivoting keeps it accurate for rows of very different sizes.
double log_gram_determinant(Matrix a) {
  double sum = 0;
  Vector norms = a.colwise().squaredNorm().transpose();
  for (Index left = a.cols() - 1; left >= 0; --left) {
    Index pivot = 0;
    const double squared = norms.head(left + 1).maxCoeff(&pivot);
    sum += std::log(squared);
    const Vector direction = a.col(pivot) / std::sqrt(squared);
    a.col(pivot) = a.col(left);
    for (Index j = 0; j < left; ++j) {
      a.col(j) -= direction.dot(a.col(j)) * direction;
      norms[j] = a.col(j).squaredNorm();
    }
  }
  return sum;
}

// Large pivots do not prove full rank, but tr(R⁻¹) ≥ 1 / λ_min of the correlation matrix R does.
std::optional<GaussianFactor> regular_factor(Backend& backend, const Matrix& covariance) {
  const Size m = covariance.rows();
  DeviceMatrix root = uploaded_doubles(backend, covariance);
  const Factorisation factorisation = try_cholesky(backend, root);
  if (factorisation.failed()) return std::nullopt;

  const DeviceMatrix inverse = cloned(backend, root);
  backend.invert_triangular(inverse);
  const double inverse_trace = squared_column_norms(backend, inverse).dot(covariance.diagonal());
  const bool regular = inverse_trace * static_cast<double>(m * (m + 16)) * kDoubleEpsilon < 1;
  if (!regular) return std::nullopt;
  return GaussianFactor{.backend = &backend,
                        .root = std::move(root),
                        .whitening = cloned(backend, inverse.t()),
                        .rotation = {},
                        .normals = DeviceMatrix(backend, Real::f64, m, 0),
                        .log_determinant = factorisation.log_determinant()};
}

DeviceMatrix scaled_rows(Backend& backend, const View& a, const Vector& weights) {
  DeviceMatrix result(backend, Real::f64, a.rows, a.cols);
  multiply_elementwise(backend, a, uploaded_doubles(backend, weights), result);
  return result;
}

// For the covariance D V Λ Vᵀ D, with D = diag(scales).
GaussianFactor spectral_factor(Backend& backend, const Spectrum& spectrum, const Vector& scales) {
  const double cutoff = zero_cutoff(spectrum);
  const Size m = scales.size();
  const Size rank = spectrum.count_above(cutoff);
  const Vector spreads = spectrum.values.tail(rank).cwiseSqrt();
  const Vector inverse_scales = scales.cwiseInverse();
  const View kept = spectrum.leading(rank);
  const DeviceMatrix spanning = scaled_rows(backend, kept, scales);
  GaussianFactor factor{
      .backend = &backend,
      .root = scaled_columns(backend, spanning, spreads),
      .whitening =
          scaled_columns(backend, scaled_rows(backend, kept, inverse_scales), spreads.cwiseInverse()),
      .rotation = cloned(backend, kept),
      .normals = scaled_rows(backend, spectrum.vectors.col_range(0, m - rank), inverse_scales),
      .hidden_spread = std::sqrt(cutoff)};

  // det(V_rᵀ D² V_r) = det(D²) det(V_0ᵀ D⁻² V_0): take the smaller of the two matrices.
  for (const double spread : span_of(spreads)) factor.log_determinant += 2 * std::log(spread);
  if ((scales.array() == 1).all()) return factor;
  if (2 * rank <= m) {
    factor.log_determinant += log_gram_determinant(downloaded(backend, spanning));
  } else {
    factor.log_determinant += log_gram_determinant(downloaded(backend, factor.normals));
    for (const double scale : span_of(scales)) factor.log_determinant += 2 * std::log(scale);
  }
  return factor;
}

}  // namespace

Vector GaussianFactor::squared_lengths(const View& offsets, const MatrixRef& magnitudes) const {
  Vector lengths = squared_column_norms(*backend, product(*backend, whitening.t(), offsets));
  check_result(lengths);
  if (normals.cols == 0) return lengths;
  const Matrix departures = downloaded(*backend, product(*backend, normals.t(), offsets));
  const DeviceMatrix absolute = uploaded_doubles(*backend, downloaded(*backend, normals).cwiseAbs());
  const Matrix sizes =
      downloaded(*backend, product(*backend, absolute.t(), uploaded_doubles(*backend, magnitudes)));
  for (Index j = 0; j < lengths.size(); ++j) {
    for (Index i = 0; i < normals.cols; ++i) {
      if (std::abs(departures(i, j)) > 10 * hidden_spread + kSupportRounding * sizes(i, j)) {
        lengths[j] = std::numeric_limits<double>::infinity();
      }
    }
  }
  return lengths;
}

GaussianFactor factorise_gaussian(Backend& backend, const Gaussian& gaussian) {
  const Matrix& covariance = gaussian.covariance();
  const Size m = covariance.rows();
  if (m > 0) {
    if (auto factor = regular_factor(backend, covariance)) return std::move(*factor);
  }

  // On the correlation matrix the rank does not depend on units.
  Vector scales = gaussian.variance().cwiseSqrt();
  const double widest = m == 0 ? 0 : scales.maxCoeff();
  if (widest > 0) {
    const double narrowest = (scales.array() > 0).select(scales, widest).minCoeff();
    for (double& scale : span_of(scales)) scale = std::max(scale, narrowest);
    const Vector inverse = scales.cwiseInverse();
    const Matrix correlation = inverse.asDiagonal() * covariance * inverse.asDiagonal();
    if ((correlation.array().abs() < 2).all()) {
      const Spectrum spectrum = decompose_symmetric(backend, uploaded_doubles(backend, correlation));
      if (is_semidefinite(spectrum, 0)) return spectral_factor(backend, spectrum, scales);
    }
  }
  // Variances that are themselves rounding error give meaningless correlations. A prior's do not.
  if (const Vector& prior = Access::state(gaussian)->prior_variances; prior.size() > 0) {
    const ScaledSpectrum scaled = decompose_in_units(backend, uploaded_doubles(backend, covariance), prior);
    check_semidefinite("covariance", scaled.spectrum, gaussian.rounding() / prior.mean());
    return spectral_factor(backend, scaled.spectrum, scaled.deviations);
  }
  const Spectrum spectrum = decompose_symmetric(backend, uploaded_doubles(backend, covariance));
  check_semidefinite("covariance", spectrum, gaussian.rounding());
  return spectral_factor(backend, spectrum, Vector::Ones(m));
}

Gaussian with_prior_variances(Gaussian gaussian, Vector variances) {
  const auto state = std::make_shared<GaussianState>();
  state->options = Access::state(gaussian)->options;
  if (variances.sum() > 0) state->prior_variances = std::move(variances);
  return Access::with_state(std::move(gaussian), state);
}

const GaussianFactor& factor_of(const Gaussian& gaussian) {
  const GaussianState& state = *Access::state(gaussian);
  return state.factor.get(
      [&] { return factorise_gaussian(dense_backend(state.options, gaussian.size()), gaussian); });
}

Backend& dense_backend(const Options& options, Size rows) {
  return *select_backend(options.device, options.threads, rows).backend;
}

Vector squared_column_norms(Backend& backend, const View& a) {
  const DeviceMatrix norms(backend, Real::f64, a.cols);
  backend.column_dots(1, a, a, 0, norms);
  return downloaded(backend, norms);
}

Matrix symmetric_part(const MatrixRef& matrix) { return 0.5 * matrix + 0.5 * matrix.transpose(); }

void check_symmetric(std::string_view name, const MatrixRef& matrix, double rounding) {
  check_matrix(name, matrix, kAnySize, matrix.rows());
  if (matrix.size() == 0) return;
  const double allowed = kCovarianceSlack * matrix.cwiseAbs().maxCoeff() + rounding;
  for (Index j = 0; j < matrix.cols(); ++j) {
    for (Index i = j + 1; i < matrix.rows(); ++i) {
      if (std::abs(matrix(i, j) - matrix(j, i)) <= allowed) continue;
      throw InvalidArgument(fmt::format(
          "{0} is not symmetric: it is {1} at row {2}, column {3}, but {4} at row {3}, column {2}", name,
          matrix(i, j), i, j, matrix(j, i)));
    }
  }
}

void check_semidefinite(std::string_view name, const Spectrum& spectrum, double rounding) {
  check_result(spectrum.values);
  if (is_semidefinite(spectrum, rounding)) return;
  throw NotPositiveDefinite(
      fmt::format("{} is not positive semi-definite: its eigenvalues run from {:.3g} to {:.3g}; "
                  "nearest_positive_semidefinite repairs such a matrix",
                  name, spectrum.smallest(), spectrum.largest()),
      0, 0);
}

// A negative eigenvalue shows how large the matrix's own error is.
double zero_cutoff(const Spectrum& spectrum) {
  return std::max({spectrum.resolution() * spectrum.largest(), -2 * spectrum.smallest(), 0.0});
}

}  // namespace krig::detail

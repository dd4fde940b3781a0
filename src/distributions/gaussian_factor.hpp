#pragma once

#include <string_view>

#include "backend/device_matrix.hpp"
#include "backend/matrices.hpp"
#include "core/lazy.hpp"
#include "krig/gaussian.hpp"
#include "solvers/eigen.hpp"

namespace krig::detail {

// An m × m covariance of rank r as root rootᵀ: by Cholesky where it is clearly regular, and otherwise from
// the eigenvectors of its correlation matrix.
struct GaussianFactor {
  Backend* backend = nullptr;
  DeviceMatrix root;       // m × r
  DeviceMatrix whitening;  // m × r, with whiteningᵀ root = I
  // m × r, orthonormal; empty for Cholesky. root rotationᵀ does not depend on the eigenvectors' signs.
  DeviceMatrix rotation;
  DeviceMatrix normals;        // m × (m − r): normalsᵀ (x − mean) = 0 on the support
  double hidden_spread = 0;    // The largest standard deviation that rounding may hide along a normal
  double log_determinant = 0;  // Of the non-zero eigenvalues

  Size rank() const { return root.cols; }
  // For each column of offsets (m × c), which are differences of numbers as large as `magnitudes`:
  // its squared Mahalanobis length, or +∞ if it leaves the support.
  Vector squared_lengths(const View& offsets, const MatrixRef& magnitudes) const;
};

struct GaussianState {
  Options options;
  // Empty, or for each coordinate the variance that its rounding error is a share of.
  Vector prior_variances{};
  Lazy<GaussianFactor> factor{};
};

// The same distribution, with GaussianState::prior_variances.
Gaussian with_prior_variances(Gaussian gaussian, Vector variances);

GaussianFactor factorise_gaussian(Backend& backend, const Gaussian& gaussian);
// The above on the distribution's own device, made once.
const GaussianFactor& factor_of(const Gaussian& gaussian);

Backend& dense_backend(const Options& options, Size rows);
// Σ_i a_ij² for each column j.
Vector squared_column_norms(Backend& backend, const View& a);

// (matrix + matrixᵀ) / 2.
Matrix symmetric_part(const MatrixRef& matrix);
// These throw InvalidArgument and NotPositiveDefinite. `rounding` is an absolute error to allow.
void check_symmetric(std::string_view name, const MatrixRef& matrix, double rounding);
void check_semidefinite(std::string_view name, const Spectrum& spectrum, double rounding);
// The size up to which an eigenvalue of a semi-definite matrix cannot be told from zero.
double zero_cutoff(const Spectrum& spectrum);

}  // namespace krig::detail

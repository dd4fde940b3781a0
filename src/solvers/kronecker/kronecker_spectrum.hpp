#pragma once

#include "backend/matrices.hpp"
#include "solvers/kronecker/tensor.hpp"

namespace krig::detail {

// A diagonal matrix, level × ⊗ diag(profile). A profile is positive, or empty for ones.
struct SeparableNoise {
  double level = 0;
  std::vector<Vector> profiles{};  // One for each axis
};

// A = ⊗ K + noise, by the eigenvalues of its factors, in float64. With S K S = Q Λ Qᵀ for
// S = diag(profile)^−½, and R = S Q on each axis, A⁻¹ = (⊗ R) diag(⊗ Λ + level)⁻¹ (⊗ R)ᵀ = TᵀT.
class KroneckerSpectrum {
 public:
  // The factors are float64 and were computed in `accuracy`. Each is whole, or one column for a diagonal
  // matrix, whose basis is then a column too. It waits, and throws
  // InvalidArgument if one is not finite.
  KroneckerSpectrum(Backend& backend, std::vector<DeviceMatrix> factors, const SeparableNoise& noise,
                    Real accuracy = Real::f64);

  // Whether an eigenvalue is negative, or lost in rounding. If so, nothing below counts.
  bool is_singular() const { return is_singular_; }
  double conditioning() const { return values_.maxCoeff() / values_.minCoeff(); }
  double log_determinant() const { return values_.array().log().sum() + log_profiles_; }

  // T v and Tᵀ v.
  DeviceMatrix whitened(const View& v) const;
  DeviceMatrix unwhitened(const View& v) const;
  DeviceMatrix inverse_diagonal() const;
  // A Tᵀ z, where A Tᵀ is a square root of A.
  DeviceMatrix root_times(const View& z) const;

  const Shape& shape() const { return shape_; }
  const View& basis(std::size_t axis) const { return bases_[axis]; }
  const std::vector<Vector>& factor_values() const { return factor_values_; }
  // ⊗ Λ + level, and on the back end its power −½ and its inverse.
  const Vector& values() const { return values_; }
  const View& inverse_roots() const { return inverse_roots_; }
  DeviceMatrix inverse_values() const { return squared(*backend_, inverse_roots_); }

 private:
  // (⊗ R) v, or with the transposes.
  DeviceMatrix times_bases(const View& v, bool transposed) const;

  Backend* backend_;
  Shape shape_;
  std::vector<DeviceMatrix> bases_;
  std::vector<Vector> profiles_;
  std::vector<Vector> factor_values_;
  Vector values_;
  DeviceMatrix inverse_roots_;
  double log_profiles_ = 0;
  bool is_singular_ = false;
};

}  // namespace krig::detail

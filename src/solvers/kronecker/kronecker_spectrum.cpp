#include "solvers/kronecker/kronecker_spectrum.hpp"

#include "core/checks.hpp"
#include "solvers/eigen.hpp"

namespace krig::detail {
namespace {

// Λ and R. Those of a diagonal factor are in its own order.
Spectrum scaled_spectrum(Backend& backend, DeviceMatrix factor, const Vector& profile) {
  const DeviceMatrix scales = profile.size() > 0
                                  ? uploaded(backend, Real::f64, view_of(Vector(profile.array().rsqrt())))
                                  : filled(backend, Real::f64, factor.rows, 1, 1);
  const bool is_diagonal = factor.cols == 1;
  multiply_elementwise(backend, factor, scales, factor);
  multiply_elementwise(backend, factor, is_diagonal ? View(scales) : scales.t(), factor);
  check_covariance_is_finite(backend, factor);
  if (is_diagonal) return {cloned(backend, scales), downloaded(backend, factor)};
  Spectrum spectrum = decompose_symmetric(backend, std::move(factor));
  multiply_elementwise(backend, spectrum.vectors, scales, spectrum.vectors);
  return spectrum;
}

// An AxisStep with a basis, or with its transpose.
void step_with(Backend& backend, const View& basis, bool transposed, const View& in, const View& out) {
  if (basis.cols == 1) return multiply_elementwise(backend, in.t(), basis.t(), out);
  backend.gemm(1, in.t(), transposed ? basis : basis.t(), 0, out);
}

}  // namespace

KroneckerSpectrum::KroneckerSpectrum(Backend& backend, std::vector<DeviceMatrix> factors,
                                     const SeparableNoise& noise, Real accuracy)
    : backend_(&backend) {
  for (const DeviceMatrix& factor : factors) shape_.push_back(factor.rows);
  double mean_log_profile = 0;
  for (std::size_t axis = 0; axis < factors.size(); ++axis) {
    const Vector& profile = noise.profiles[axis];
    profiles_.push_back(profile.size() > 0 ? profile : Vector::Ones(shape_[axis]));
    if (profile.size() > 0) mean_log_profile += profile.array().log().mean();
    Spectrum spectrum = scaled_spectrum(backend, std::move(factors[axis]), profile);
    is_singular_ |= is_indefinite(spectrum.values, accuracy);
    factor_values_.emplace_back(spectrum.values.cwiseMax(0));
    bases_.push_back(std::move(spectrum.vectors));
  }
  values_ = outer_product(factor_values_).array() + noise.level;
  check_result(values_);
  log_profiles_ = mean_log_profile * static_cast<double>(values_.size());
  const double rounding = 8 * epsilon_of(noise.level > 0 ? Real::f64 : accuracy) * values_.maxCoeff();
  is_singular_ |= !(values_.minCoeff() > rounding);
  if (!is_singular_) inverse_roots_ = uploaded(backend, Real::f64, view_of(Vector(values_.array().rsqrt())));
}

DeviceMatrix KroneckerSpectrum::times_bases(const View& v, bool transposed) const {
  return along_axes(*backend_, shape_, shape_, v, [&](std::size_t axis, const View& in, const View& out) {
    step_with(*backend_, bases_[axis], transposed, in, out);
  });
}

DeviceMatrix KroneckerSpectrum::whitened(const View& v) const {
  DeviceMatrix result = times_bases(Converted(*backend_, Real::f64, v), true);
  multiply_elementwise(*backend_, result, inverse_roots_, result);
  return result;
}

DeviceMatrix KroneckerSpectrum::unwhitened(const View& v) const {
  const DeviceMatrix scaled(*backend_, Real::f64, v.rows, v.cols);
  multiply_elementwise(*backend_, v, inverse_roots_, scaled);
  return times_bases(scaled, false);
}

// R⁻ᵀ = diag(profile) R, so A Tᵀ = diag(⊗ profile) Tᵀ diag(values).
DeviceMatrix KroneckerSpectrum::root_times(const View& z) const {
  const DeviceMatrix scaled(*backend_, Real::f64, z.rows, z.cols);
  multiply_elementwise(*backend_, z, uploaded_doubles(*backend_, values_), scaled);
  DeviceMatrix result = unwhitened(scaled);
  multiply_elementwise(*backend_, result, uploaded_doubles(*backend_, outer_product(profiles_)), result);
  return result;
}

DeviceMatrix KroneckerSpectrum::inverse_diagonal() const {
  return along_axes(*backend_, shape_, shape_, inverse_values(),
                    [&](std::size_t axis, const View& in, const View& out) {
                      step_with(*backend_, squared(*backend_, bases_[axis]), false, in, out);
                    });
}

}  // namespace krig::detail

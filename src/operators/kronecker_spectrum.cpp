#include "operators/kronecker_spectrum.hpp"

#include "core/checks.hpp"
#include "solvers/eigen.hpp"

namespace krig::detail {

KroneckerSpectrum::KroneckerSpectrum(Backend& backend, std::vector<DeviceMatrix> factors,
                                     const SeparableNoise& noise, Real accuracy)
    : backend_(&backend) {
  for (const DeviceMatrix& factor : factors) shape_.push_back(factor.rows);
  double mean_log_profile = 0;
  for (std::size_t axis = 0; axis < factors.size(); ++axis) {
    const Vector& profile = noise.profiles[axis];
    const DeviceMatrix scales = uploaded(backend, Real::f64, view_of(Vector(profile.array().rsqrt())));
    if (!scales.empty()) {
      backend.combine(1, factors[axis], scales, 0, factors[axis]);
      backend.combine(1, factors[axis], scales.t(), 0, factors[axis]);
      mean_log_profile += profile.array().log().mean();
    }
    check_covariance_is_finite(backend, factors[axis]);
    Spectrum spectrum = decompose_symmetric(backend, std::move(factors[axis]));
    if (!scales.empty()) backend.combine(1, spectrum.vectors, scales, 0, spectrum.vectors);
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

DeviceMatrix KroneckerSpectrum::whitened(const View& v) const {
  std::vector<View> transposes(bases_.size());
  std::ranges::transform(bases_, transposes.begin(), &View::t);
  DeviceMatrix result = kronecker_product(*backend_, transposes, Converted(*backend_, Real::f64, v));
  backend_->combine(1, result, inverse_roots_, 0, result);
  return result;
}

DeviceMatrix KroneckerSpectrum::unwhitened(const View& v) const {
  const DeviceMatrix scaled(*backend_, Real::f64, v.rows, v.cols);
  backend_->combine(1, v, inverse_roots_, 0, scaled);
  return kronecker_product(*backend_, std::vector<View>(bases_.begin(), bases_.end()), scaled);
}

DeviceMatrix KroneckerSpectrum::inverse_diagonal() const {
  return along_axes(*backend_, shape_, shape_, inverse_values(),
                    [&](std::size_t axis, const View& in, const View& out) {
                      backend_->gemm(1, in.t(), squared(*backend_, bases_[axis]).t(), 0, out);
                    });
}

}  // namespace krig::detail

#include "solvers/eigen.hpp"

#include <algorithm>

#include "backend/matrices.hpp"
#include "core/checks.hpp"

namespace krig::detail {

double Spectrum::resolution() const {
  return static_cast<double>(values.size() + 16) * epsilon_of(vectors.real);
}

Size Spectrum::count_above(double cutoff) const {
  return std::ranges::count_if(span_of(values), [&](double value) { return value > cutoff; });
}

Spectrum decompose_symmetric(Backend& backend, DeviceMatrix a) {
  const DeviceMatrix on_device(backend, a.real, a.rows);
  backend.symmetric_eigen(a, on_device);
  Vector values(a.rows);
  download(backend, {{on_device, view_of(values)}});
  return {std::move(a), std::move(values)};
}

ScaledSpectrum decompose_in_units(Backend& backend, DeviceMatrix a, const Vector& variances) {
  Vector deviations = (variances.array() > 0).select(variances.cwiseSqrt(), 1);
  const DeviceMatrix inverse = uploaded_doubles(backend, deviations.cwiseInverse());
  multiply_elementwise(backend, a, inverse, a);
  multiply_elementwise(backend, a, inverse.t(), a);
  return {decompose_symmetric(backend, std::move(a)), std::move(deviations)};
}

}  // namespace krig::detail

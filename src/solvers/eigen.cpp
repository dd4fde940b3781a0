#include "solvers/eigen.hpp"

#include <algorithm>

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

}  // namespace krig::detail

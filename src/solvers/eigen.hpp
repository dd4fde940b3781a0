#pragma once

#include "backend/device_matrix.hpp"
#include "krig/matrix.hpp"

namespace krig::detail {

// A = vectors diag(values) vectorsᵀ, with the values ascending.
struct Spectrum {
  DeviceMatrix vectors;
  Vector values;

  double smallest() const { return values.size() == 0 ? 0 : values[0]; }
  double largest() const { return values.size() == 0 ? 0 : values[values.size() - 1]; }
  // The share of the largest eigenvalue below which the solver's own rounding hides one.
  double resolution() const;
  Size count_above(double cutoff) const;
  // The eigenvectors of the `count` largest values.
  View leading(Size count) const { return vectors.col_range(vectors.cols - count, count); }
};

// Of the symmetric matrix in a's lower triangle, which must be finite. It waits.
Spectrum decompose_symmetric(Backend& backend, DeviceMatrix a);

// Of D⁻¹ a D⁻¹, with D = diag(deviations), so that rows in small units keep their digits.
struct ScaledSpectrum {
  Spectrum spectrum;
  Vector deviations;  // The roots of the given variances, and 1 where those are 0
};
ScaledSpectrum decompose_in_units(Backend& backend, DeviceMatrix a, const Vector& variances);

}  // namespace krig::detail

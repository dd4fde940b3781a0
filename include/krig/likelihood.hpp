#pragma once

#include "krig/export.hpp"
#include "krig/matrix.hpp"
#include "krig/parameter.hpp"

namespace krig {

/// Observations are the latent function plus independent Gaussian noise.
/// Noise is always a variance, at least 0; anything else throws InvalidArgument.
class KRIG_API GaussianLikelihood {
 public:
  /// One variance for all rows: left out, a number, or a fixed() number.
  explicit GaussianLikelihood(Value noise = {});
  /// A known variance for each row (n × 1), which a fit leaves as it is.
  static GaussianLikelihood per_row(const MatrixRef& noise);

  /// With per-row noise this is fixed at the rows' average.
  const Value& noise() const { return noise_; }
  bool is_per_row() const { return row_noise_.size() > 0; }
  /// Empty unless is_per_row().
  const Vector& row_noise() const { return row_noise_; }

 private:
  Value noise_;
  Vector row_noise_;
};

}  // namespace krig

#pragma once

// The arithmetic of a Transform whose kind and power are settled.

#include <string_view>

#include "krig/matrix.hpp"
#include "krig/transform.hpp"

namespace krig::detail {

inline bool is_settled(const Transform& transform) {
  return transform.kind() != Transform::Kind::automatic &&
         (transform.kind() != Transform::Kind::box_cox || transform.power().is_given());
}

class TargetTransform {
 public:
  explicit TargetTransform(const Transform& transform);

  bool is_identity() const { return is_identity_; }
  // z, which is −∞ unless y is positive.
  double forward(double y) const;
  // The same for targets (n × 1). Throws InvalidArgument, naming the row, unless they are positive.
  Vector forward(std::string_view name, const MatrixRef& y) const;
  // y, which is 0 for a z below Box-Cox's range.
  double inverse(double z) const;
  // dy/dz, and log dz/dy.
  double inverse_slope(double z) const;
  double log_slope(double y) const;

  // The moments of y where z is normal, and their derivatives by z's mean (first) and variance (second).
  struct Moments {
    double mean;
    double variance;
    std::pair<double, double> mean_slopes;
    std::pair<double, double> variance_slopes;
  };
  Moments moments(double mean, double variance) const;

 private:
  bool is_identity_;
  double power_;
  double scale_;
};

}  // namespace krig::detail

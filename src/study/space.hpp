#pragma once

#include "acquisition/search.hpp"
#include "core/random.hpp"
#include "krig/space.hpp"

namespace krig::detail {

// Throws InvalidArgument, naming a wrong variable or the constraints that conflict.
Domain domain_of(const Space& space);

// A near point of the domain whose continuous inputs have that many digits of their range, or as few more as
// the constraints allow.
Vector rounded(const Domain& domain, const Vector& x, int digits);

// A function over any domain. Both must outlive it.
struct FunctionLandscape final : Landscape {
  FunctionLandscape(const AcquisitionFunction& function, const Domain& domain, std::uint64_t seed)
      : taken_points(0, domain.columns()), function_(function), domain_(domain), seed_(seed) {}

  const Domain& domain() const override { return domain_; }
  Matrix taken() const override { return taken_points; }
  const Matrix& hints() const override { return hint_points; }
  std::uint64_t seed(Draw use) const override {
    return mixed_bits(seed_ + 1) + static_cast<std::uint64_t>(use);
  }
  Real real() const override { return precision; }
  bool is_logarithmic() const override { return has_no_units; }
  AcquisitionGradient score(const MatrixRef& x, Index q, bool with_gradient) const override;

  Matrix taken_points;
  Matrix hint_points;
  Real precision = Real::f64;
  bool has_no_units = false;

 private:
  const AcquisitionFunction& function_;
  const Domain& domain_;
  std::uint64_t seed_;
};

}  // namespace krig::detail

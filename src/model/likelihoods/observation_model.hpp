#pragma once

#include <span>
#include <vector>

#include "kernels/input_layout.hpp"
#include "krig/likelihood.hpp"
#include "model/likelihoods/observation.hpp"

namespace krig::detail {

inline constexpr Index kNoiseBumps = 10;

// A likelihood with every parameter given, as flat numbers: the noise (one, or one for each group), then
// the degrees of freedom or the weights of the noise's shape. Per-row noise is data, and has one fixed
// number here: the variance of a new observation.
class ObservationModel {
 public:
  ObservationModel(const Likelihood& likelihood, InputLayout layout);

  Likelihood::Kind kind() const { return given_.kind(); }
  bool is_gaussian() const { return given_.is_gaussian(); }
  bool is_per_row() const { return given_.is_per_row(); }
  bool needs_row_noise() const { return given_.needs_row_noise(); }
  Size noise_count() const { return static_cast<Size>(given_.noise().numbers().size()); }

  std::span<const double> parameters() const { return values_; }
  void set_parameters(std::span<const double> values) { std::ranges::copy(values, values_.begin()); }
  Parameters named_parameters() const;
  // With the current values.
  Likelihood likelihood() const;

  // p(y | f) for a row with this noise.
  Observation observation(double noise) const {
    return {kind(), noise, kind() == Likelihood::Kind::student_t ? values_.back() : 0};
  }

  // out (m × 1) = the noise at x (m × d).
  void noise(const MatrixRef& x, Eigen::Ref<Vector> out) const;
  Vector noise(const MatrixRef& x) const;
  // gradient (one for each parameter) += Σ_i by_noise_i ∂noise(x_i)/∂parameter.
  void pull_back(const MatrixRef& x, const MatrixRef& by_noise, std::span<double> gradient) const;
  bool varies_with_x() const { return kind() == Likelihood::Kind::heteroskedastic; }
  // Row i of by_x += by_noise_i ∂noise(x_i)/∂x_i.
  void pull_back_points(const MatrixRef& x, const MatrixRef& by_noise, Eigen::Ref<Matrix> by_x) const;

 private:
  struct Bumps;
  Bumps bumps(Index column, double x) const;
  Size level_of(const MatrixRef& x, Index row) const;
  double shape_at(const MatrixRef& x, Index row) const;
  Size weight_index(Index column, int bump) const { return noise_count() + column * kNoiseBumps + bump; }

  Likelihood given_;
  InputLayout layout_;
  std::vector<double> values_;
};

// Throws InvalidArgument unless y is rows × 1, finite, and holds labels or counts if the kind needs them.
void check_targets(Likelihood::Kind kind, std::string_view name, const MatrixRef& y, Size rows);

}  // namespace krig::detail

#pragma once

#include <span>
#include <vector>

#include "kernels/input_layout.hpp"
#include "krig/likelihood.hpp"
#include "model/likelihoods/family.hpp"

namespace krig::detail {

inline constexpr Index kNoiseBumps = 10;

// A likelihood with every parameter given, as flat numbers: the noise (one, or one for each group), then
// the family's own. Per-row noise is data, and has one fixed
// number here: the variance of a new observation.
class ObservationModel final : public ParameterBlock {
 public:
  ObservationModel(const Likelihood& likelihood, InputLayout layout);

  Likelihood::Kind kind() const { return given_.kind(); }
  const LikelihoodFamily& family() const { return *family_; }
  // As it was given, without later values.
  const Likelihood& given() const { return given_; }
  // How many latent values a row has.
  Index latents() const { return std::max<Index>(given_.classes(), 1); }
  bool is_gaussian() const { return given_.is_gaussian(); }
  bool is_per_row() const { return given_.is_per_row(); }
  bool needs_row_noise() const { return given_.needs_row_noise(); }
  Size noise_count() const { return static_cast<Size>(given_.noise().numbers().size()); }

  Size size() const override { return std::ssize(values_); }
  Parameters named() const override;
  void set(std::span<const double> values) override { std::ranges::copy(values, values_.begin()); }
  std::vector<Axis> axes(const AxisScales& scales) const override;
  void pull_back(const MatrixRef& x, const Evidence& evidence, std::span<double> gradient) const override;
  // With the current values.
  Likelihood likelihood() const;

  // Where per-row noise has no default, new observations take the average of their own output's rows of x.
  void average_row_noise(const MatrixRef& x);

  // Those of p(y | f), but for the row's noise.
  RowParameters row_parameters() const;

  // out (m × 1) = the noise at x (m × d).
  void noise(const MatrixRef& x, Eigen::Ref<Vector> out) const;
  Vector noise(const MatrixRef& x) const;
  bool varies_with_x() const { return given_.noise_shape().weights.size() > 0; }
  // Row i of by_x += by_noise_i ∂noise(x_i)/∂x_i.
  void pull_back_points(const MatrixRef& x, const MatrixRef& by_noise, Eigen::Ref<Matrix> by_x) const;

 private:
  struct Bumps;
  Bumps bumps(Index column, double x) const;
  Size level_of(const MatrixRef& x, Index row) const;
  double shape_at(const MatrixRef& x, Index row) const;
  Size weight_index(Index column, int bump) const { return noise_count() + column * kNoiseBumps + bump; }

  Likelihood given_;
  const LikelihoodFamily* family_;
  InputLayout layout_;
  std::vector<double> values_;
  Vector group_averages_;  // Empty unless there are several groups to average
};

}  // namespace krig::detail

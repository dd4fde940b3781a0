#pragma once

#include "model/problem.hpp"

namespace krig::detail {

// A model's VecchiaOptions, as a block with no parameters.
class VecchiaSettings final : public MethodParameters {
 public:
  explicit VecchiaSettings(VecchiaOptions options) : options_(std::move(options)) {}
  static const VecchiaOptions& of(const BoundModel& model) {
    return static_cast<const VecchiaSettings&>(*model.own).options_;
  }

  Size size() const override { return 0; }
  Parameters named() const override { return {}; }
  void set(std::span<const double> /*values*/) override {}
  std::vector<Axis> axes(const AxisScales& /*scales*/) const override { return {}; }
  void pull_back(const MatrixRef& /*x*/, const Evidence& /*evidence*/,
                 std::span<double> /*gradient*/) const override {}
  GP attached_to(const GP& plain) const override {
    return VecchiaGP(plain.kernel(), plain.likelihood(), options_, plain.mean());
  }

 private:
  VecchiaOptions options_;
};

}  // namespace krig::detail

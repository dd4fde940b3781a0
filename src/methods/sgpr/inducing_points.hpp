#pragma once

#include "model/problem.hpp"

namespace krig::detail {

// The inducing points (r × d) as parameters, column after column.
class InducingPoints final : public MethodParameters {
 public:
  explicit InducingPoints(Matrix points) : points_(std::move(points)) {}
  // Those of a model that has them.
  static const Matrix& of(const BoundModel& model) {
    return static_cast<const InducingPoints&>(*model.own).points_;
  }

  Size size() const override { return points_.size(); }
  Parameters named() const override;
  void set(std::span<const double> values) override { std::ranges::copy(values, points_.data()); }
  std::vector<Axis> axes(const AxisScales& scales) const override;
  void pull_back(const MatrixRef& /*x*/, const Evidence& evidence,
                 std::span<double> gradient) const override {
    std::copy_n(evidence.by_method.data(), evidence.by_method.size(), gradient.begin());
  }
  GP attached_to(const GP& plain) const override {
    return SparseGP(plain.kernel(), plain.likelihood(), points_, plain.mean());
  }

 private:
  Matrix points_;
};

// At most `count` rows of x that cover it well under the kernel, whose parameters are all given.
Matrix choose_inducing_points(const Kernel& kernel, const MatrixRef& x, Index count, const Options& options);

}  // namespace krig::detail

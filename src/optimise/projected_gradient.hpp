#pragma once

#include "optimise/lbfgsb.hpp"

namespace krig::detail {

// The spectral projected gradient method, over any convex set. From a start inside it, every point is inside.
class ProjectedGradient final : public LocalSearch {
 public:
  using Projection = std::function<Vector(const Vector&)>;
  ProjectedGradient(Vector start, Projection project, const MinimiserSettings& settings)
      : project_(std::move(project)), settings_(settings), point_(std::move(start)) {}

  bool done() const override { return done_; }
  const Vector& point() const override { return point_; }
  void tell(double value, const Vector& gradient) override;

 private:
  Projection project_;
  MinimiserSettings settings_;
  Vector point_;
  Vector accepted_;
  Vector gradient_;
  Vector direction_;
  std::vector<double> recent_;  // The latest accepted values. A step need only beat the worst of them
  double length_ = 1;
  bool done_ = false;
};

}  // namespace krig::detail

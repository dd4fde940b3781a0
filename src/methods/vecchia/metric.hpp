#pragma once

#include "model/problem.hpp"

namespace krig::detail {

// The distance in which neighbours are near: each column over its lengthscale, and round a circle where it is
// periodic. The terms of a sum count by their variances.
class Metric {
 public:
  // At the problem's present parameters.
  explicit Metric(const Problem& problem);

  // k × m, a point to a column.
  Matrix coordinates(const MatrixRef& x) const;
  // Whether the same model at other parameters finds much the same neighbours.
  bool is_near(const Metric& other) const;

 private:
  struct Coordinate {
    Feature feature;
    double spread;  // Of its column
    double extent() const {
      const bool has_units = feature.kind == Feature::Kind::affine || feature.kind == Feature::Kind::turned;
      return has_units ? feature.scale * spread : feature.scale;
    }
  };
  std::vector<Coordinate> coordinates_;
};

}  // namespace krig::detail

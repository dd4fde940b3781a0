#pragma once

// Fronts of values that are all maximised. Rows of matrices are points, and columns are objectives.

#include <span>
#include <vector>

#include "core/random.hpp"

namespace krig::detail {

inline constexpr Index kMostObjectives = 16;

// The rows that no other is as good as everywhere and better somewhere, in their order.
std::vector<Index> undominated_rows(const Matrix& values);

// The region above a reference point that no point dominates, as boxes.
class OpenRegion {
 public:
  // Up to three objectives the boxes fill it exactly. Beyond, each of a few random rays from the reference
  // gives one: all that lies above the place where the ray leaves the dominated region.
  OpenRegion(const Matrix& values, const Vector& reference, const Vector& scales, Random& random);

  // The log of the expected volume that a point of independent normal values dominates in it, and its slopes.
  double log_gain(std::span<const double> means, std::span<const double> variances,
                  std::span<double> by_means, std::span<double> by_variances) const;

 private:
  void sweep(const Matrix& front, const Vector& reference);
  void cast_rays(const Matrix& front, const Vector& reference, const Vector& scales, Random& random);

  Matrix edges_;  // The values at which boxes begin and end, in each objective
  // For each box and objective, its lower and upper row of edges_. One past the last row is +∞.
  std::vector<std::pair<int, int>> spans_;
  double weight_ = 1;  // Of each box
};

}  // namespace krig::detail

#pragma once

#include <functional>

#include "acquisition/dimension.hpp"
#include "core/random.hpp"

namespace krig::detail {

// coefficients · x ≤ bound. An equality is two of them.
struct Inequality {
  Vector coefficients;
  double bound = 0;
  bool is_strict = false;
  bool is_equality = false;
  std::size_t source = 0;  // Which of the user's constraints it came from
};

// The points of some dimensions that meet linear constraints. Distances are in shares of each one's width.
class Polytope {
 public:
  // The range that each input may still move in.
  struct Limits {
    Vector lower;
    Vector upper;
  };

  Polytope() = default;
  explicit Polytope(std::vector<Dimension> dimensions, std::vector<Inequality> rows = {});

  const std::vector<Dimension>& dimensions() const { return dimensions_; }
  const std::vector<Inequality>& rows() const { return rows_; }
  bool binds(Index column) const { return is_bound_[column]; }
  Limits limits() const;
  // Whether x meets the constraints, to rounding and a share of the size of their terms.
  bool holds(const Vector& x, double share = 0) const;

  // Moves x to the nearest point, as if no input were discrete. If there is none it returns false, and adds
  // the sources of the constraints that conflict.
  bool project(Vector& x, const Limits& limits, std::vector<std::size_t>* conflict = nullptr) const;
  // Moves x to a near point that is also on the grids. Each step spends one of the budget. With `random`,
  // inputs are rounded in any order, and up or down by chance, so that on average they stay where they are.
  bool settle(Vector& x, const Limits& limits, Index& budget, Random* random = nullptr) const;
  // Visits a point for each combination of the discrete inputs, until `visit` returns true.
  using Visit = std::function<bool(const Vector&)>;
  void for_each_point(Index& budget, const Visit& visit) const;
  // All the points, a point to a row, if no input is continuous and there are at most so many; or none.
  Matrix all_points(Index most) const;

 private:
  bool project_inside(Vector& x, const Limits& limits, double margin,
                      std::vector<std::size_t>* conflict) const;
  // Depth first from a projected x, until `visit` returns true.
  bool walk_grids(const Vector& x, Limits limits, Index& budget, Random* random, const Visit& visit) const;

  std::vector<Dimension> dimensions_;
  std::vector<Inequality> rows_;
  std::vector<bool> is_bound_;
  Vector sizes_;  // Of each row's terms, which set its rounding error
};

}  // namespace krig::detail

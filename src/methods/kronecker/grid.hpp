#pragma once

#include <string>
#include <vector>

#include "model/problem.hpp"

namespace krig::detail {

// The distinct values that some columns take, numbered as they first appear.
struct Levels {
  std::vector<Index> of_row;
  std::vector<Index> first_rows;  // For each level

  Size count() const { return std::ssize(first_rows); }
};

Levels levels_of(const MatrixRef& x, std::span<const int> columns);

// Rows that hold every combination of their axes' levels once, under a kernel that is a product of one
// factor for each axis, and noise that varies along one axis at most.
struct Grid {
  struct Axis {
    std::vector<int> columns;  // None for an axis of repeated observations
    std::vector<Index> rows;   // One that has each level
  };
  std::vector<Axis> axes{};    // The longest first, and it varies fastest
  std::vector<Index> order{};  // The row of each cell
  int noise_axis = -1;
  Index reference = 0;         // The row of the greatest prior variance
  double signal_to_noise = 0;  // Σ variance / noise, which bounds the condition number
  std::string obstacle{};      // Why the rows are no such grid; empty if they are
};

// The finest grid, unless an axis would have more than `most_levels`.
Grid find_grid(const Problem& problem, Size most_levels);

}  // namespace krig::detail

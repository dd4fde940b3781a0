#pragma once

#include "methods/kronecker/grid_system.hpp"

namespace krig::detail {

// Inference::predict on a grid of n rows. Test points that form a grid themselves, or most of one, cost
// about as much as one solve all together; any other costs O(n).
void predict_from_grid(const Problem& problem, const Grid& grid, const GridSystem& system, const MatrixRef& x,
                       Vector& mean, Vector* variance);

}  // namespace krig::detail

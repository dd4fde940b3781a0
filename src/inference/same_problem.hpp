#pragma once

// Processes that share a computation must all have been given the same. Each throws InvalidArgument
// otherwise.

#include "model/problem.hpp"
#include "solvers/row_split.hpp"

namespace krig::detail {

void check_same_problem(const Problem& problem);
void check_same_points(const RowSplit& rows, const MatrixRef& x);

}  // namespace krig::detail

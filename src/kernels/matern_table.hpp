#pragma once

#include <vector>

namespace krig::detail {

inline constexpr double kLargestNu = 100;

// The table that matern_from_table() reads, for 0 < nu ≤ kLargestNu.
// The latest few are kept, since a fit lowers its kernel many times.
std::vector<double> matern_table(double nu);

}  // namespace krig::detail

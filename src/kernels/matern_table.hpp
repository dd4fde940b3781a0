#pragma once

#include <vector>

namespace krig::detail {

inline constexpr double kLargestNu = 100;

// The table that matern_from_table() reads, for 0 < nu ≤ kLargestNu.
std::vector<double> matern_table(double nu);

}  // namespace krig::detail

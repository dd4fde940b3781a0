#pragma once

#include "krig/matrix.hpp"

namespace krig::detail {

// Each takes one column with at least one row.
double median_of(const MatrixRef& values);
// The standard deviation, or 0 where it is only rounding error. It does not overflow.
double spread_of(const MatrixRef& values);

// Makes the columns of `basis` orthonormal in turn, and zeroes each that the earlier ones span.
// Returns R, upper triangular, with the old basis = the new one × R.
Matrix orthonormalise(Matrix& basis);

}  // namespace krig::detail

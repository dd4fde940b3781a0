#pragma once

#include <Eigen/Core>

namespace krig {

using Index = Eigen::Index;

// Unaligned, so that callers built with other SIMD flags can free what the library allocated.
using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::ColMajor | Eigen::DontAlign>;
using Vector = Eigen::Matrix<double, Eigen::Dynamic, 1, Eigen::ColMajor | Eigen::DontAlign>;

/// Any Eigen matrix, vector or expression of doubles. Rows are points; a vector is one column.
using MatrixRef = Eigen::Ref<const Matrix>;

}  // namespace krig

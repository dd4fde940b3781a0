#pragma once

#include <span>
#include <string_view>

#include "core/view.hpp"
#include "krig/matrix.hpp"
#include "krig/options.hpp"

namespace krig::detail {

inline constexpr Size kAnySize = -1;

// Each throws InvalidArgument, naming the argument and, for a value, its row and column.
void check_shape(std::string_view name, const MatrixRef& value, Size rows, Size cols);
void check_finite(std::string_view name, const MatrixRef& value);
// Both of the above.
void check_matrix(std::string_view name, const MatrixRef& value, Size rows, Size cols);
void check_variances(std::string_view name, const MatrixRef& value, Size rows);
// For a result: one that is not finite is an overflow.
void check_result(const MatrixRef& value);
inline double checked_result(double value) {
  check_result(Eigen::Map<const Matrix>(&value, 1, 1));
  return value;
}

// Tells the callback, if there is one, and throws Cancelled if it says to stop.
void report(const ProgressCallback& callback, const Progress& progress);
// Whether a report would reach anyone.
bool is_watched(const ProgressCallback& callback);

// A view of an Eigen matrix, vector or block in column-major storage.
template <class Dense>
View view_of(const Dense& matrix) {
  return host_view(matrix.data(), matrix.rows(), matrix.cols(), matrix.outerStride());
}

template <class Dense>
auto span_of(Dense& vector) {
  return std::span(vector.data(), static_cast<std::size_t>(vector.size()));
}

}  // namespace krig::detail

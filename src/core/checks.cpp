#include "core/checks.hpp"

#include <fmt/core.h>

#include <cmath>

#include "krig/errors.hpp"

namespace krig::detail {

void check_shape(std::string_view name, const MatrixRef& value, Size rows, Size cols) {
  if (cols != kAnySize && value.cols() != cols) {
    throw InvalidArgument(fmt::format("{} is {} x {}, but must have {} column{}", name, value.rows(),
                                      value.cols(), cols, cols == 1 ? "" : "s"));
  }
  if (rows != kAnySize && value.rows() != rows) {
    throw InvalidArgument(fmt::format("{} is {} x {}, but must have {} row{}", name, value.rows(),
                                      value.cols(), rows, rows == 1 ? "" : "s"));
  }
}

void check_finite(std::string_view name, const MatrixRef& value) {
  if (value.allFinite()) return;
  for (Index i = 0; i < value.rows(); ++i) {
    for (Index j = 0; j < value.cols(); ++j) {
      if (std::isfinite(value(i, j))) continue;
      throw InvalidArgument(fmt::format("{} is not finite at row {}, column {}: it is {}", name, i, j,
                                        std::isnan(value(i, j)) ? "NaN" : "infinite"));
    }
  }
}

void check_matrix(std::string_view name, const MatrixRef& value, Size rows, Size cols) {
  check_shape(name, value, rows, cols);
  check_finite(name, value);
}

void check_variances(std::string_view name, const MatrixRef& value, Size rows) {
  check_matrix(name, value, rows, 1);
  for (Index i = 0; i < value.rows(); ++i) {
    if (value(i, 0) < 0) {
      throw InvalidArgument(
          fmt::format("{} is {} at row {}, but a variance cannot be negative", name, value(i, 0), i));
    }
  }
}

void check_result(const MatrixRef& value) {
  if (value.allFinite()) return;
  throw InvalidArgument(
      "the result overflowed: the kernel or the targets are too large for the precision; rescale them or use "
      "float64");
}

}  // namespace krig::detail

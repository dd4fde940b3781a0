#pragma once

// Vectors as tensors, for Kronecker products. Axis 0 varies fastest, so it belongs to the last factor.

#include <functional>
#include <span>
#include <vector>

#include "backend/device_matrix.hpp"
#include "krig/matrix.hpp"

namespace krig::detail {

using Shape = std::vector<Size>;

// One column's entries as a rows × cols matrix.
inline View reshaped(const View& column, Size rows, Size cols) {
  return {column.data, column.real, rows, cols, std::max<Size>(rows, 1)};
}

// Writes out (rest × to[axis]) = (A in)ᵀ for an axis's matrix A, and in (from[axis] × rest).
using AxisStep = std::function<void(std::size_t axis, const View& in, const View& out)>;
// (⊗ A) v, where each column of v is a tensor of shape `from`. Every step moves its axis to the end, so
// that it is one matrix product, whatever the shape.
DeviceMatrix along_axes(Backend& backend, const Shape& from, const Shape& to, const View& v,
                        const AxisStep& step);
// The same for a dense matrix for each axis, which may be transposed.
DeviceMatrix kronecker_product(Backend& backend, std::span<const View> factors, const View& v);
// m × 1: for each j, the tensor (one column) contracted with column j of every factor (shape[axis] × m).
DeviceMatrix contract_columns(Backend& backend, std::span<const View> factors, const View& tensor);

// The columns of v as one matrix with a row for each level of an axis.
DeviceMatrix unfolded(Backend& backend, const Shape& shape, std::size_t axis, const View& v);
// The tensor of the products of one entry of each vector.
Vector outer_product(std::span<const Vector> factors);

}  // namespace krig::detail

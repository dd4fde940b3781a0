#include "solvers/kronecker/tensor.hpp"

#include <numeric>

namespace krig::detail {
namespace {

Size entries_of(std::span<const Size> shape) {
  return std::accumulate(shape.begin(), shape.end(), Size{1}, std::multiplies());
}

// v's columns end to end: v itself, or a copy in `storage`.
View packed(Backend& backend, const View& v, DeviceMatrix& storage) {
  if (v.cols == 1 || v.ld == v.rows) return v;
  storage = DeviceMatrix(backend, v.real, v.rows * v.cols);
  copy(backend, v, reshaped(storage, v.rows, v.cols));
  return storage;
}

}  // namespace

DeviceMatrix along_axes(Backend& backend, const Shape& from, const Shape& to, const View& v,
                        const AxisStep& step) {
  const Size rows = entries_of(to);
  if (v.empty() || rows == 0) return filled(backend, v.real, rows, v.cols, 0);
  DeviceMatrix storage;
  View current = packed(backend, v, storage);
  Size entries = v.rows * v.cols;
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    const Size rest = entries / from[axis];
    entries = rest * to[axis];
    DeviceMatrix next(backend, v.real, entries);
    step(axis, reshaped(current, from[axis], rest), reshaped(next, rest, to[axis]));
    storage = std::move(next);
    current = storage;
  }
  // The index of v's columns now varies fastest.
  return v.cols == 1 ? std::move(storage) : cloned(backend, reshaped(current, v.cols, rows).t());
}

DeviceMatrix kronecker_product(Backend& backend, std::span<const View> factors, const View& v) {
  Shape from;
  Shape to;
  for (const View& factor : factors) {
    from.push_back(factor.logical_cols());
    to.push_back(factor.logical_rows());
  }
  return along_axes(backend, from, to, v, [&](std::size_t axis, const View& in, const View& out) {
    backend.gemm(1, in.t(), factors[axis].t(), 0, out);
  });
}

DeviceMatrix contract_columns(Backend& backend, std::span<const View> factors, const View& tensor) {
  const Size m = factors[0].cols;
  Size rest = tensor.rows / factors[0].rows;
  DeviceMatrix current(backend, tensor.real, rest * m);
  backend.gemm(1, reshaped(tensor, factors[0].rows, rest).t(), factors[0], 0, reshaped(current, rest, m));
  for (const View& factor : factors.subspan(1)) {
    rest /= factor.rows;
    DeviceMatrix next(backend, tensor.real, rest * m);
    backend.gemm(1, reshaped(current, factor.rows, rest * m).split_cols(m).t(), factor.split_cols(m), 0,
                 reshaped(next, rest, m).split_cols(m));
    current = std::move(next);
  }
  return current;
}

DeviceMatrix unfolded(Backend& backend, const Shape& shape, std::size_t axis, const View& v) {
  if (v.empty()) return {backend, v.real, shape[axis], 0};
  const Size before = entries_of(std::span(shape).first(axis));
  const Size after = v.rows / before / shape[axis] * v.cols;
  DeviceMatrix storage;
  const View slices = reshaped(packed(backend, v, storage), before, shape[axis] * after).split_cols(after);
  DeviceMatrix result(backend, v.real, shape[axis], before * after);
  copy(backend, slices.t(), result.split_cols(after));
  return result;
}

Vector outer_product(std::span<const Vector> factors) {
  Vector result = Vector::Ones(1);
  for (const Vector& factor : factors) {
    const Index count = result.size();
    Vector longer(count * factor.size());
    for (Index i = 0; i < factor.size(); ++i) longer.segment(i * count, count) = factor[i] * result;
    result = std::move(longer);
  }
  return result;
}

}  // namespace krig::detail

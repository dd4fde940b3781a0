#pragma once

#include "core/view.hpp"
#include "kernels/program.hpp"

namespace krig::detail::cuda {

// The distance between items, which is 0 for one item that stands for all.
inline Size item_step(const View& view) { return view.batch > 1 ? view.stride : 0; }

// A batch of matrices of either precision, perhaps transposed or broadcast. One without data reads as ones.
struct Operand {
  Operand(const View& view = {})
      : data(view.data),
        is_float(view.real == Real::f32),
        row_step(view.logical_rows() == 1 ? 0
                 : view.transposed        ? view.ld
                                          : 1),
        col_step(view.logical_cols() == 1 ? 0
                 : view.transposed        ? 1
                                          : view.ld),
        stride(item_step(view)) {}

  KRIG_HOST_DEVICE Size offset(Size i, Size j, Size item = 0) const {
    return i * row_step + j * col_step + item * stride;
  }
  template <class T = double>
  KRIG_HOST_DEVICE T load(Size at) const {
    if (data == nullptr) return 1;
    return is_float ? T(static_cast<const float*>(data)[at]) : T(static_cast<const double*>(data)[at]);
  }
  // entry = value + beta entry, which is not read if beta is 0.
  KRIG_HOST_DEVICE void update(Size at, double value, double beta) const {
    if (beta != 0) value += beta * load(at);
    if (is_float) {
      static_cast<float*>(data)[at] = static_cast<float>(value);
    } else {
      static_cast<double*>(data)[at] = value;
    }
  }

  void* data;
  bool is_float;
  Size row_step;
  Size col_step;
  Size stride;
};

}  // namespace krig::detail::cuda

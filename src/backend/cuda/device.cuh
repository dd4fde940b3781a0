#pragma once

// What every kernel needs: launching, matrices as arguments, and sums over a warp.

#include <cuda_runtime.h>

#include <type_traits>

#include "backend/cuda/operations.hpp"

#define KRIG_DEVICE __device__ __forceinline__

namespace krig::detail::cuda {

inline constexpr int kWarp = 32;
inline constexpr unsigned kAllLanes = 0xffffffffU;
// The limit of a grid's y and z. Kernels stride over whatever lies beyond their grid.
inline constexpr Size kGridLimit = 65535;

struct Launch {
  dim3 grid;
  dim3 block;
  std::size_t shared_bytes = 0;
};

// Unlike <<<>>>, this returns its own status, and leaves the caller's last error alone.
template <class... Parameters>
void launch(Context& context, void (*kernel)(Parameters...), const Launch& shape,
            std::type_identity_t<Parameters>... arguments) {
  void* pointers[] = {&arguments...};
  check(cudaLaunchKernel(reinterpret_cast<const void*>(kernel), shape.grid, shape.block, pointers,
                         shape.shared_bytes, context.stream()),
        "launching a kernel");
}

// A grid of up to x × y × z blocks, cut down from z to x until it has about `budget`.
inline dim3 grid_within(Size budget, Size x, Size y, Size z = 1) {
  x = std::clamp<Size>(x, 1, budget);
  y = std::clamp<Size>(y, 1, std::min(ceil_div(budget, x), kGridLimit));
  z = std::clamp<Size>(z, 1, std::min(ceil_div(budget, x * y), kGridLimit));
  return dim3(x, y, z);
}

// The least power of two that covers `count`, or else `limit`, which is one.
inline int covering_power(Size count, int limit) {
  int power = 1;
  while (power < count && power < limit) power *= 2;
  return power;
}

// A batch of column-major matrices of a known type.
template <class T>
struct Array {
  Array(const View& view)
      : data(view.as<T>()), rows(view.rows), cols(view.cols), ld(view.ld), stride(item_step(view)) {}
  KRIG_DEVICE T& operator()(Size i, Size j) const { return data[i + j * ld]; }
  KRIG_DEVICE Array item(Size index) const {
    Array result = *this;
    result.data += index * stride;
    return result;
  }

  T* data;
  Size rows;
  Size cols;
  Size ld;
  Size stride;
};

// Sums the lanes whose numbers agree modulo `keep`, a power of two. The whole warp must call it.
KRIG_DEVICE double warp_sum(double value, int keep = 1) {
  for (int distance = kWarp / 2; distance >= keep; distance /= 2) {
    value += __shfl_xor_sync(kAllLanes, value, distance);
  }
  return value;
}

// Where the blocks that share a sum each put their part of it.
struct PartTarget {
  KRIG_DEVICE double& operator()(Size part, Size item, Size i, Size j) const {
    return data[part * part_step + item * stride + i + j * ld];
  }
  double* data;
  Size ld;
  Size stride;
  Size part_step;
  bool adds;  // The target holds a value to add to
};

// out = Σ parts, or out += Σ parts, in a fixed order. A single part of doubles goes straight to `out`.
class SplitSum {
 public:
  SplitSum(Context& context, Size parts, const View& out, bool adds)
      : context_(context),
        parts_(parts),
        out_(out),
        adds_(adds),
        scratch_(context, parts == 1 && out.real == Real::f64 ? 0 : parts * out.rows * out.cols * out.batch) {
  }

  PartTarget target() const {
    if (scratch_.data() == nullptr) return {out_.as<double>(), out_.ld, out_.stride, 0, adds_};
    const Size item = out_.rows * out_.cols;
    return {scratch_.data(), out_.rows, item, item * out_.batch, false};
  }
  void finish() {
    if (scratch_.data() != nullptr) sum_parts(context_, 1, scratch_.data(), parts_, adds_ ? 1 : 0, out_);
  }

 private:
  Context& context_;
  Size parts_;
  View out_;
  bool adds_;
  Scratch<double> scratch_;
};

}  // namespace krig::detail::cuda

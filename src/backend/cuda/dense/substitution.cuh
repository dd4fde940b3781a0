#pragma once

#include "backend/cuda/device.cuh"

namespace krig::detail::cuda {

// Solves one of the n ≤ 32 triangular systems of a batch, whose items have `cols` right-hand sides each.
// `width` lanes, a power of two that covers n, hold it. The whole warp must call it, with work or without.
template <class T, class Count>
KRIG_DEVICE void substitute(const Operand& l, bool is_upper, const Operand& b, int n, int width, Count cols,
                            Count system, Count systems) {
  const int i = threadIdx.x % width;
  const bool active = i < n && system < systems;
  const Count item = system / cols;
  const T* const row = static_cast<const T*>(l.data) + l.offset(i, 0, item);
  T* const entry = static_cast<T*>(b.data) + b.offset(i, system - item * cols, item);
  const T pivot = active ? row[i * l.col_step] : T(1);
  T x = active ? *entry : T(1);
  for (int step = 0; step < n; ++step) {
    const int k = is_upper ? n - 1 - step : step;
    const bool pending = active && (is_upper ? i < k : i > k);
    const T factor = pending ? row[k * l.col_step] : T(0);
    if (i == k) x /= pivot;
    const T solved = __shfl_sync(kAllLanes, x, k, width);
    if (pending) x -= factor * solved;
  }
  if (active) *entry = x;
}

}  // namespace krig::detail::cuda

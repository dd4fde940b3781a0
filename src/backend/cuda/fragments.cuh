#pragma once

// A warp's product of 16 × 8 by 8 × 8 numbers on tensor cores, from architecture 80 on. With g = lane / 4 and
// t = lane % 4, a lane holds
//   of the left operand:   rows g and g + 8 of column t, then of column t + 4
//   of the right operand:  rows t and t + 4 of column g
//   of the result:         columns 2t and 2t + 1 of row g, then of row g + 8.
// A float is split into two TF32 halves, and a product is high × high + high × low + low × high, which loses
// only the last bit or two.

#include "backend/cuda/device.cuh"

namespace krig::detail::cuda {

inline constexpr int kMmaRows = 16;
inline constexpr int kMmaSide = 8;

template <class T, int N>
struct alignas(16) Fragment;

template <int N>
struct alignas(16) Fragment<double, N> {
  KRIG_DEVICE void set(int index, double value) { values[index] = value; }
  KRIG_DEVICE void set_quickly(int index, double value) { values[index] = value; }
  double values[N];
};

template <int N>
struct alignas(16) Fragment<float, N> {
  static constexpr unsigned kDroppedBits = 0x1fff;
  KRIG_DEVICE void set(int index, float value) { split(index, value, kDroppedBits / 2 + 1); }
  // Truncates the high half. One operand of a product must be rounded, so that low × low has no bias.
  KRIG_DEVICE void set_quickly(int index, float value) { split(index, value, 0); }
  KRIG_DEVICE void split(int index, float value, unsigned rounding) {
    high[index] = __uint_as_float((__float_as_uint(value) + rounding) & ~kDroppedBits);
    low[index] = value - high[index];
  }
  float high[N];
  float low[N];
};

template <class T>
using LeftFragment = Fragment<T, 4>;
template <class T>
using RightFragment = Fragment<T, 2>;

template <class T>
KRIG_DEVICE RightFragment<T> right_fragment(T first, T second) {
  RightFragment<T> result;
  result.set(0, first);
  result.set(1, second);
  return result;
}

KRIG_DEVICE void multiply_tf32(float* sums, const float (&left)[4], const float (&right)[2]) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
      "{%0,%1,%2,%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(__float_as_uint(left[0])), "r"(__float_as_uint(left[1])), "r"(__float_as_uint(left[2])),
        "r"(__float_as_uint(left[3])), "r"(__float_as_uint(right[0])), "r"(__float_as_uint(right[1])));
#else
  __trap();  // Context::has_tensor_cores() keeps such code from running
#endif
}

// sums[0 … 3] += left × right. The whole warp must call it.
KRIG_DEVICE void multiply_add(float* sums, const LeftFragment<float>& left,
                              const RightFragment<float>& right) {
  multiply_tf32(sums, left.low, right.high);
  multiply_tf32(sums, left.high, right.low);
  multiply_tf32(sums, left.high, right.high);
}

KRIG_DEVICE void multiply_add(double* sums, const LeftFragment<double>& left,
                              const RightFragment<double>& right) {
#if __CUDA_ARCH__ >= 900
  asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
      "{%0,%1,%2,%3};"
      : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
      : "d"(left.values[0]), "d"(left.values[1]), "d"(left.values[2]), "d"(left.values[3]),
        "d"(right.values[0]), "d"(right.values[1]));
#elif __CUDA_ARCH__ >= 800
#pragma unroll
  for (int k = 0; k < 4; ++k) {
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
        : "+d"(sums[k % 2 * 2]), "+d"(sums[k % 2 * 2 + 1])
        : "d"(left.values[k]), "d"(right.values[k / 2]));
  }
#else
  __trap();
#endif
}

}  // namespace krig::detail::cuda

#pragma once

// The arithmetic that profiles.inc is written over.

#include <math_constants.h>

#include <cfloat>

#include "backend/cuda/device.cuh"

namespace krig::detail::cuda {

template <class T>
struct PlainMath {
  using Scalar = T;
  using Number = T;
  static KRIG_DEVICE T splat(T c) { return c; }
  static KRIG_DEVICE T min(T a, T b) { return ::fmin(a, b); }
  static KRIG_DEVICE T sqrt(T a) { return ::sqrt(a); }
  static KRIG_DEVICE T log1p(T a) { return ::log1p(a); }
  static KRIG_DEVICE T decay(T a) { return ::exp(-a); }
  static KRIG_DEVICE T if_zero(T s, T a, T b) { return s == 0 ? a : b; }
};

// For the exponential profiles, whose arguments are finite and not negative. CUDA's exp and sqrt branch for
// special cases, which keeps the compiler from interleaving a tile's entries; these do not.
template <class T>
struct QuickMath;

// Each errs by about one unit in the last place.
template <>
struct QuickMath<double> : PlainMath<double> {
  static KRIG_DEVICE double min(double a, double b) { return a < b ? a : b; }

  // One third-order step from the hardware's 20 bits. Zero gives zero, and a denormal something as small.
  static KRIG_DEVICE double sqrt(double a) {
    double inverse = __hiloint2double(::max(__double2hiint(a), 1 << 20), 0);
    asm("rsqrt.approx.ftz.f64 %0, %0;" : "+d"(inverse));
    const double root = a * inverse;
    const double error = fma(-root, inverse, 1.0);
    return fma(root * error, fma(error, 0.375, 0.5), root);
  }

  // exp(−a) = 2ⁿ exp(r) with |r| ≤ ½ log 2. The series is the Chebyshev interpolant of (exp(r) − 1 − r) / r².
  static KRIG_DEVICE double decay(double a) {
    constexpr double kSeries[] = {2.510038549551032e-08,  2.7620088445409746e-07, 2.7557268459997064e-06,
                                  2.4801521295954376e-05, 0.00019841269863053618, 0.0013888888917213717,
                                  0.008333333333330062,   0.04166666666662413,    0.16666666666666669,
                                  0.5000000000000001};
    constexpr double kRounder = 0x1.8p52;   // Adding it leaves the nearest integer in the low word
    constexpr int kUnderflow = 0x40862000;  // The high word of 708
    const double shifted = fma(a, -CUDART_L2E, kRounder);
    const double n = shifted - kRounder;
    const double r = fma(n, -CUDART_LN2_LO, fma(n, -CUDART_LN2_HI, -a));
    double sum = kSeries[0];
#pragma unroll
    for (int k = 1; k < 10; ++k) sum = fma(sum, r, kSeries[k]);
    sum = fma(fma(sum, r, 1.0), r, 1.0);
    const unsigned high = __double2hiint(sum) + (static_cast<unsigned>(__double2loint(shifted)) << 20);
    // A mask, because the compiler turns a choice here into a branch.
    const int keep = (__double2hiint(a) - kUnderflow) >> 31;
    return __hiloint2double(high & keep, __double2loint(sum) & keep);
  }

  static KRIG_DEVICE double if_zero(double s, double a, double b) { return s < DBL_MIN ? a : b; }
};

// One instruction each. The error of decay is 2 + a units in its last place, so never above 2 units of 1.
template <>
struct QuickMath<float> : PlainMath<float> {
  static KRIG_DEVICE float sqrt(float a) {
    asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(a));
    return a;
  }
  static KRIG_DEVICE float decay(float a) {
    a *= -1.44269504088896341F;
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(a));
    return a;
  }
  // sqrt takes a denormal for zero, so this must too.
  static KRIG_DEVICE float if_zero(float s, float a, float b) { return s < FLT_MIN ? a : b; }
};

}  // namespace krig::detail::cuda

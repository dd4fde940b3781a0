#pragma once

// The serial inner loops, compiled for each instruction set and chosen at run time.

#include <string>

#include "backend/backend.hpp"

namespace krig::detail::cpu {

// For a contraction over every pair.
inline constexpr Size kNoDiagonal = Size{1} << 60;

// Untyped pointers are to numbers of the table's precision. The passes are those of Backend.
struct SimdKernels {
  // Summed in double.
  double (*dot)(const void* a, const void* b, Size count);
  // (out, w) ← (c l + s w, c w − s l).
  void (*rotate)(double c, double s, const void* l, void* w, void* out, Size count);

  // With `lower`, entries above the diagonal may be skipped.
  void (*fill)(const Program& kernel, const View& a, const View& b, const View& out, bool lower);
  // Sets `slots` to the sums over the pairs with i − j < diagonal, and half of those with i − j = diagonal.
  void (*contract_parameters)(const Program& kernel, const View& a, const View& b, const Weights& weights,
                              Size diagonal, double* slots);
  void (*contract_points)(const Program& kernel, const View& a, const View& b, const Weights& weights,
                          const View& out);
};

const SimdKernels& simd_kernels(Real real);
// The instruction set in use, such as "AVX2".
std::string simd_name();

}  // namespace krig::detail::cpu

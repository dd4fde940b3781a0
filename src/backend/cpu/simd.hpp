#pragma once

// The serial inner loops, compiled for each instruction set and chosen at run time.

#include <string>

#include "backend/backend.hpp"

namespace krig::detail::cpu {

// For a contraction over every pair.
inline constexpr Size kNoDiagonal = Size{1} << 60;

// Which part of a product's left operand, after any transposing, is not known to be zero; or that only the
// lower triangle of the result is wanted, and the rest may be overwritten with anything.
enum class Part { all, lower, upper, lower_result };

// The largest triangular matrix for which `solve`, `invert` and `factorise` stay in cache.
inline constexpr Size kLeafOrder = 192;

// A block of a matrix that may be transposed, in the coordinates after transposing.
inline View logical_block(const View& a, Size row, Size col, Size height, Size width) {
  return a.transposed ? a.block(col, row, width, height) : a.block(row, col, height, width);
}

// Untyped pointers are to numbers of the table's precision. The passes are those of Backend.
struct SimdKernels {
  // Summed in double.
  double (*dot)(const void* a, const void* b, Size count);
  // (out, w) ← (c l + s w, c w − s l).
  void (*rotate)(double c, double s, const void* l, void* w, void* out, Size count);

  // Below, views are single, and l is lower triangular with zeros above.
  // y = alpha a x + beta y, for columns x and y; a may be transposed.
  void (*multiply_column)(double alpha, const View& a, const View& x, double beta, const View& y, Part part);
  // x ← l⁻¹ x, for a column x; l may be transposed.
  void (*solve_column)(const View& l, const View& x);
  // c = alpha a b + beta c; a and b may be transposed. c may be b if a is lower and at most kLeafOrder.
  void (*multiply)(double alpha, const View& a, const View& b, double beta, const View& c, Part part);
  // b ← l⁻¹ b; both may be transposed. The zeros of l are not read.
  void (*solve)(const View& l, const View& b);
  void (*invert)(const View& l);
  // The lower triangle of a ← its Cholesky factor; the rest is overwritten with anything. A bad pivot leaves
  // a diagonal entry that is not positive and finite, and cannot touch earlier ones.
  void (*factorise)(const View& a);

  // With `lower`, entries above the diagonal may be skipped.
  void (*fill)(const Program& kernel, const View& a, const View& b, const View& out, bool lower);
  // Sets `slots` to the sums over the pairs with i − j < diagonal, and half of those with i − j = diagonal.
  void (*contract_parameters)(const Program& kernel, const View& a, const View& b, const Weights& weights,
                              Size diagonal, double* slots);
  void (*contract_points)(const Program& kernel, const View& a, const View& b, const Weights& weights,
                          const View& out);
};

const SimdKernels& simd_kernels(Real real);
// Backend::condition_sets, which sets `sums` in place of adding to the sets' own.
void simd_condition_sets(const Program& kernel, const ConditioningSets& sets, double* sums);
// The instruction set in use, such as "AVX2".
std::string simd_name();

}  // namespace krig::detail::cpu

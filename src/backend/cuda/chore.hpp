#pragma once

// A small operation costs far less than its launch or its copy. So such operations are held back, and one
// block runs them in order when something else needs the stream. It reads and writes pinned memory directly.
// Where the items of a batch are independent, each gets a block of its own.

#include <cuda_runtime_api.h>

#include "backend/cuda/operand.hpp"

namespace krig::detail::cuda {

// out_ij = alpha Σ_k a_ijk b_ijk + beta out_ij for each item, summed in double: a copy, an elementwise
// product, dot products or a matrix product. In a sum, a and b have one precision, and only b may be ones.
// Or else out ← a⁻¹ out, for a triangular a.
struct Chore {
  enum class Kind { product, lower_solve, upper_solve };
  static constexpr int kThreads = 1024;
  static constexpr Size kMostEntries = 4096;
  static constexpr Size kMostProducts = 16384;

  static bool suits(const View& out, Size depth = 1) {
    const Size entries = out.rows * out.cols * out.batch;
    return entries <= kMostEntries && depth > 0 && entries * depth <= kMostProducts;
  }

  Chore() = default;
  // `out` must suit, and not be empty. Between doubles a plain copy keeps the bits.
  Chore(double scale, const Operand& left, const Operand& right, double keep, const View& target)
      : alpha(scale),
        beta(keep),
        a(left),
        b(right),
        out(target),
        rows(static_cast<int>(target.logical_rows())),
        cols(static_cast<int>(target.logical_cols())),
        items(static_cast<int>(target.batch)) {}

  KRIG_HOST_DEVICE int entries() const { return rows * cols * items; }

  Chore summed(Size terms, Size left_step, Size right_step) const {
    Chore result = *this;
    result.depth = static_cast<int>(terms);
    result.a_step = left_step;
    result.b_step = right_step;
    return result;
  }

  // The block must have a thread for each entry, once the rows are rounded up to a power of two.
  static Chore solve(const View& l, const View& b) {
    Chore result(1, l, {}, 0, b);
    result.kind = l.transposed ? Kind::upper_solve : Kind::lower_solve;
    return result;
  }

  double alpha = 0;
  double beta = 0;
  Operand a;
  Operand b;
  Operand out;
  Size a_step = 0;  // From one k to the next
  Size b_step = 0;
  Kind kind = Kind::product;
  int rows = 0;
  int cols = 0;
  int items = 0;  // Of one block
  int depth = 1;
  int sharers = 1;  // The threads that share each sum or system; set by the launch
};

struct ChoreList {
  static constexpr int kCapacity = 16;
  int count = 0;
  int blocks = 1;
  Chore chores[kCapacity];
};
static_assert(sizeof(ChoreList) < 4096, "a kernel's arguments must fit in 4 KB");

// dense/chores.cu
cudaError_t run_chores(ChoreList& list, cudaStream_t stream);

}  // namespace krig::detail::cuda

#pragma once

// The operations of backend.hpp, and the steps that they share. Each needs a Context::Lock.

#include "backend/backend.hpp"
#include "backend/cuda/context.hpp"

namespace krig::detail::cuda {

// dense/elementwise.cu
void combine(Context& context, double alpha, const View& a, const View& b, double beta, const View& out);
void column_dots(Context& context, double alpha, const View& a, const View& b, double beta, const View& out);
// out = alpha Σ_p part_p + beta out. The parts follow one another, each shaped like `out` but unpadded.
void sum_parts(Context& context, double alpha, const double* parts, Size count, double beta, const View& out);
// Loads a kernel on the current GPU, and gives the architecture that it was compiled for.
cudaError_t probe_kernels(int& code_architecture);

// libraries.cpp. This gemm also takes a transposed c.
void gemm(Context& context, double alpha, const View& a, const View& b, double beta, const View& c);
void symmetric_eigen(Context& context, const View& a, const View& values);
// One call each: trmm; trsm, where b may be transposed; potrf; and syrk for the lower triangle of c −= a aᵀ.
void library_multiply(Context& context, const View& l, const View& b, const View& out);
void library_solve(Context& context, const View& l, const View& b);
void library_cholesky(Context& context, const View& a, int* info);
void library_downdate(Context& context, const View& a, const View& c);

// dense/triangular_product.cu
void multiply_triangular(Context& context, const View& l, const View& b, const View& out);
// dense/solve.cu. b may be transposed.
void solve_triangular(Context& context, const View& l, const View& b);
// dense/inverse.cu
void invert_triangular(Context& context, const View& l);
// dense/cholesky.cu
void cholesky(Context& context, const View& a, const View& reference, double tolerance, const View& report);
// dense/rank_one.cu
void rank_one_update(Context& context, const View& l, const View& v, const View& p, const View& out);

// passes/fill.cu. Given noise, it is fill_lower.
void fill(Context& context, const Program& kernel, const View& a, const View& b, const View& noise,
          const View& out);
// product/direct.cu
void kernel_product(Context& context, const Program& kernel, const View& a, const View& b, const View& v,
                    const View& out);
// passes/contract.cu
void contract_parameters(Context& context, const Program& kernel, const View& a, const View& b,
                         const Weights& weights, Pairs pairs, const View& slots);
void contract_points(Context& context, const Program& kernel, const View& a, const View& b,
                     const Weights& weights, const View& out);
// passes/sets.cu
void condition_sets(Context& context, const Program& kernel, const ConditioningSets& sets);

// A block of the matrix that a view stands for, after any transposing.
inline View logical_block(const View& view, Size row, Size col, Size rows, Size cols) {
  return view.transposed ? view.block(col, row, cols, rows) : view.block(row, col, rows, cols);
}

}  // namespace krig::detail::cuda

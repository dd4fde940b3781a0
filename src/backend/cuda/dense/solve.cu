#include "backend/cuda/dense/substitution.cuh"
#include "backend/cuda/pieces.hpp"

namespace krig::detail::cuda {
namespace {

constexpr int kSolveThreads = 128;

template <class T>
__global__ void __launch_bounds__(kSolveThreads)
    solve_in_warp(Operand l, bool is_upper, Operand b, int n, int width, Size cols, Size systems) {
  const Size per_block = kSolveThreads / width;
  for (Size first = blockIdx.x * per_block; first < systems; first += gridDim.x * per_block) {
    substitute<T>(l, is_upper, b, n, width, cols, first + threadIdx.x / width, systems);
  }
}

void solve_small(Context& context, const View& l, const View& b) {
  const int width = covering_power(l.rows, kWarp);
  const Size systems = b.logical_cols() * b.batch;
  if (b.logical_cols() * context.block_share(b).batch * width <= Chore::kThreads)
    return context.hold_back(Chore::solve(l, b));
  const dim3 grid = grid_within(64 * context.multiprocessors(), ceil_div(systems, kSolveThreads / width), 1);
  with_type(b.real, [&]<class T>(T) {
    launch(context, solve_in_warp<T>, {grid, kSolveThreads}, l, l.transposed, b, l.rows, width,
           b.logical_cols(), systems);
  });
}

}  // namespace

void solve_triangular(Context& context, const View& l, const View& b) {
  if (b.empty()) return;
  const Size n = l.rows;
  if (n <= kWarp) return solve_small(context, l, b);
  const double seconds = gemm_seconds(context, b.real, product_of(n, b.rows, b.cols) / 2);
  if (b.batch == 1 && seconds <= context.longest_call()) return library_solve(context, l, b);

  // All items at once, by halves: the launches grow with n but not with the batch.
  const Size top = round_up(n / 2, kWarp);
  const Size early = l.transposed ? top : 0;
  const Size late = l.transposed ? 0 : top;
  const Size early_rows = l.transposed ? n - top : top;
  const Size late_rows = n - early_rows;
  const View solved = logical_block(b, early, 0, early_rows, b.logical_cols());
  const View remaining = logical_block(b, late, 0, late_rows, b.logical_cols());
  solve_triangular(context, l.block(early, early, early_rows, early_rows), solved);
  gemm(context, -1, logical_block(l, late, early, late_rows, early_rows), solved, 1, remaining);
  solve_triangular(context, l.block(late, late, late_rows, late_rows), remaining);
}

}  // namespace krig::detail::cuda

#include "backend/cuda/device.cuh"

namespace krig::detail::cuda {
namespace {

constexpr int kSolveThreads = 128;

// Substitution for n ≤ 32. `width` lanes, a power of two that covers n, hold one right-hand side.
// Lanes without work still take part in the shuffles.
template <class T>
__global__ void __launch_bounds__(kSolveThreads)
    solve_in_warp(Operand l, bool is_upper, Operand b, int n, int width, Size cols, Size systems) {
  const int i = threadIdx.x % width;
  const Size per_block = kSolveThreads / width;
  for (Size first = blockIdx.x * per_block; first < systems; first += gridDim.x * per_block) {
    const Size system = first + threadIdx.x / width;
    const bool active = i < n && system < systems;
    const Size item = system / cols;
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
}

void solve_small(Context& context, const View& l, const View& b) {
  const int width = covering_power(l.rows, kWarp);
  const Size systems = b.logical_cols() * b.batch;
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
  if (b.batch == 1) return library_solve(context, l, b);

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

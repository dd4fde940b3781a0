#include "backend/cuda/device.cuh"

namespace krig::detail::cuda {
namespace {

constexpr int kSweepThreads = 256;
constexpr Size kSweepBlocksPerProcessor = 16;
// Longer columns are shared between blocks.
constexpr Size kDotRowsPerBlock = 16384;

// Without a least number of blocks, the compiler may spill registers to fit more.
__global__ void __launch_bounds__(kSweepThreads, 4)
    combine_entries(double alpha, Operand a, Operand b, double beta, Operand out, Size rows, Size cols,
                    Size batch) {
  for (Size item = Size{blockIdx.z} * blockDim.z + threadIdx.z; item < batch;
       item += gridDim.z * blockDim.z) {
    for (Size j = Size{blockIdx.y} * blockDim.y + threadIdx.y; j < cols; j += gridDim.y * blockDim.y) {
      for (Size i = Size{blockIdx.x} * blockDim.x + threadIdx.x; i < rows; i += gridDim.x * blockDim.x) {
        const double value = alpha * a.load(a.offset(i, j, item)) * b.load(b.offset(i, j, item));
        out.update(out.offset(i, j, item), value, beta);
      }
    }
  }
}

// Sums the values of `count` threads, `step` apart, into the first. `place` is a thread's place among them.
// The whole block must call it.
KRIG_DEVICE double tree_sum(double value, int place, int count, int step) {
  __shared__ double values[kSweepThreads];
  double* const own = values + threadIdx.x + threadIdx.y * blockDim.x;
  *own = value;
  for (int half = count / 2; half > 0; half /= 2) {
    __syncthreads();
    if (place < half) *own += own[half * step];
  }
  const double sum = *own;
  __syncthreads();
  return sum;
}

// Threads run down a column in x and across columns in y. Each blockIdx.y makes one column of `out`.
__global__ void __launch_bounds__(kSweepThreads)
    dot_columns(double alpha, Operand a, Operand b, double beta, Operand out, Size rows, Size cols) {
  for (Size first = Size{blockIdx.x} * blockDim.y; first < cols; first += gridDim.x * blockDim.y) {
    const Size j = first + threadIdx.y;
    const Size end = j < cols ? rows : 0;
    double sum = 0;
#pragma unroll 4
    for (Size i = Size{blockIdx.y} * blockDim.x + threadIdx.x; i < end; i += gridDim.y * blockDim.x) {
      sum += a.load(a.offset(i, j)) * b.load(b.offset(i, j));
    }
    sum = tree_sum(sum, threadIdx.x, blockDim.x, 1);
    if (threadIdx.x == 0 && j < cols) out.update(out.offset(j, blockIdx.y), alpha * sum, beta);
  }
}

// Threads run over entries in x and over parts in y.
__global__ void __launch_bounds__(kSweepThreads)
    add_parts(double alpha, const double* parts, Size count, double beta, Operand out, Size rows, Size cols,
              Size entries) {
  for (Size first = Size{blockIdx.x} * blockDim.x; first < entries; first += gridDim.x * blockDim.x) {
    const Size entry = first + threadIdx.x;
    const Size end = entry < entries ? count : 0;
    double sum = 0;
#pragma unroll 4
    for (Size part = threadIdx.y; part < end; part += blockDim.y) sum += parts[part * entries + entry];
    sum = tree_sum(sum, threadIdx.y, blockDim.y, blockDim.x);
    if (threadIdx.y == 0 && entry < entries) {
      const Size column = entry / rows;
      out.update(out.offset(entry - column * rows, column % cols, column / cols), alpha * sum, beta);
    }
  }
}

Size sweep_budget(const Context& context) { return kSweepBlocksPerProcessor * context.multiprocessors(); }

}  // namespace

void combine(Context& context, double alpha, const View& a, const View& b, double beta, const View& out) {
  if (out.empty()) return;
  if (Chore::suits(context.block_share(out))) return context.hold_back({alpha, a, b, beta, out});
  // Eight columns to a block let a transposed operand use all of each sector that it reads.
  const bool transposes = (a.transposed || b.transposed) && out.cols > 1;
  const int x = covering_power(out.rows, transposes ? kWarp : kSweepThreads);
  const int y = covering_power(out.cols, kSweepThreads / x);
  const int z = covering_power(out.batch, std::min(kSweepThreads / (x * y), 64));
  const dim3 grid = grid_within(sweep_budget(context), ceil_div(out.rows, x), ceil_div(out.cols, y),
                                ceil_div(out.batch, z));
  launch(context, combine_entries, {grid, dim3(x, y, z)}, alpha, a, b, beta, out, out.rows, out.cols,
         out.batch);
}

void column_dots(Context& context, double alpha, const View& a, const View& b, double beta, const View& out) {
  if (out.empty()) return;
  const Size rows = a.logical_rows();
  const Size cols = out.rows;
  if (a.real == b.real && Chore::suits(out, rows)) {
    const Chore chore(alpha, a.t(), b.t(), beta, out);
    return context.hold_back(chore.summed(rows, Operand(a).row_step, Operand(b).row_step));
  }
  const int x = covering_power(ceil_div(rows, 4), kSweepThreads);
  const int y = covering_power(cols, kSweepThreads / x);
  const Launch shape{grid_within(sweep_budget(context), ceil_div(cols, y), ceil_div(rows, kDotRowsPerBlock)),
                     dim3(x, y)};
  const Size parts = shape.grid.y;
  if (parts == 1) return launch(context, dot_columns, shape, alpha, a, b, beta, out, rows, cols);
  const Scratch<double> sums(context, parts * cols);
  launch(context, dot_columns, shape, 1, a, b, 0, View{sums.data(), Real::f64, cols, parts, cols}, rows,
         cols);
  sum_parts(context, alpha, sums.data(), parts, beta, out);
}

void sum_parts(Context& context, double alpha, const double* parts, Size count, double beta,
               const View& out) {
  const Size entries = out.rows * out.cols * out.batch;
  if (Chore::suits(out, count)) {
    const View first{const_cast<double*>(parts), Real::f64, out.rows, out.cols, out.rows, out.batch,
                     out.rows * out.cols};
    return context.hold_back(Chore(alpha, first, {}, beta, out).summed(count, entries, 0));
  }
  const int y = covering_power(ceil_div(count, 8), kSweepThreads / covering_power(entries, 4));
  const int x = covering_power(entries, kSweepThreads / y);
  launch(context, add_parts, {grid_within(sweep_budget(context), ceil_div(entries, x), 1), dim3(x, y)}, alpha,
         parts, count, beta, out, out.rows, out.cols, entries);
}

cudaError_t probe_kernels(int& code_architecture) {
  cudaFuncAttributes attributes{};
  const cudaError_t status = cudaFuncGetAttributes(&attributes, combine_entries);
  code_architecture = attributes.ptxVersion;
  return status;
}

}  // namespace krig::detail::cuda

// K(a, b) V with entries from direct differences. Each thread keeps the sums of a few rows in registers.

#include "backend/cuda/product/entries.cuh"

namespace krig::detail::cuda {
namespace {

constexpr int kNarrowWidth = 4;

template <class T, int Width, class Entries>
__global__ void __launch_bounds__(kPassThreads, Width == kProductWidth ? 2 : Entries::kLeastBlocks)
    multiply_rows(Program kernel, Array<const T> a, Array<const T> b, ProductJob job) {
  using Pairs = ProductTile<T>;
  __shared__ Staged<T, Width> v;
  const Size row = Size{blockIdx.x} * Pairs::kHeight + threadIdx.x;
  const Size first_column = Size{blockIdx.z} * Width;
  const int columns = min(job.columns - first_column, Size{Width});
  const Size end = job.end(b.rows);
  Entries entries(kernel, a, row);
  for (Size run = job.begin(); run < end; run += kRun) {
    T sums[Pairs::kRows][Width] = {};
    for (Size first = run; first < min(run + kRun, end); first += kStage) {
      __syncthreads();
      v.load([&](int j, int c) {
        return first + j < end && c < columns ? job.v.load<T>(job.v.offset(first + j, first_column + c))
                                              : T(0);
      });
      entries.stage(kernel, b, first, end);
      __syncthreads();
      const int points = row < a.rows ? min(end - first, Size{kStage}) : 0;
#pragma unroll 1
      for (int group = 0; group * kTileCols < points; ++group) {
        typename Pairs::Values values;
        entries.compute(kernel, a, b, Pairs(row, first + group * kTileCols, a.rows, end), group, values);
#pragma unroll
        for (int c = 0; c < Width; ++c) {
          const auto weights = v.groups[c][group];
#pragma unroll
          for (int k = 0; k < Pairs::kPairs; ++k)
            sums[k / kTileCols][c] += values[k] * weights.of[k % kTileCols];
        }
      }
    }
#pragma unroll
    for (int c = 0; c < Width; ++c) {
      if (c >= columns) break;
#pragma unroll
      for (int r = 0; r < Pairs::kRows; ++r) {
        const Size i = row + r * kPassThreads;
        if (i < a.rows) job.add(i, first_column + c, Entries::scale(kernel) * sums[r][c], run == job.begin());
      }
    }
  }
}

template <class T, class Entries>
void multiply_with(Context& context, const Program& kernel, const View& a, const View& b, const View& v,
                   const View& out) {
  const auto run = [&](auto pass, int width) {
    run_product<T>(context, pass, ProductTile<T>::kHeight, width, kernel, a, b, v, out);
  };
  if (out.cols == 1) return run(multiply_rows<T, 1, Entries>, 1);
  if (out.cols <= kNarrowWidth) return run(multiply_rows<T, kNarrowWidth, Entries>, kNarrowWidth);
  run(multiply_rows<T, kProductWidth, Entries>, kProductWidth);
}

void multiply_columns(Context& context, const Program& kernel, const View& a, const View& b, const View& v,
                      const View& out) {
  // Outside data centres, where float64 is weak too, TF32 is too slow to pay for padding a few columns to 16.
  const bool pads_too_much = a.real == Real::f32 && out.cols > 1 && out.cols <= kNarrowWidth &&
                             context.rates().float32 > 4 * context.rates().float64;
  if (a.data == b.data && a.rows == b.rows && a.ld == b.ld && !pads_too_much) {
    const auto from_half = out.cols == 1 ? symmetric_product : symmetric_tensor_product;
    if (from_half(context, kernel, a, v, out)) return;
  }
  if (out.cols > kNarrowWidth && tensor_product(context, kernel, a, b, v, out)) return;
  with_type_and_entries(a.real, kernel, [&]<class T, class Entries>(T, std::type_identity<Entries>) {
    multiply_with<T, Entries>(context, kernel, a, b, v, out);
  });
}

}  // namespace

void kernel_product(Context& context, const Program& kernel, const View& a, const View& b, const View& v,
                    const View& out) {
  if (out.empty()) return;
  if (b.rows == 0) return combine(context, 0, {}, {}, 0, out);
  for (Size first = 0; first < out.cols;) {
    Size count = std::min(out.cols - first, kGridLimit * kProductWidth);
    // A few columns over a multiple of the width get a narrow pass of their own.
    if (count > kProductWidth && count % kProductWidth <= kNarrowWidth) count -= count % kProductWidth;
    multiply_columns(context, kernel, a, b, v.col_range(first, count), out.col_range(first, count));
    first += count;
  }
}

}  // namespace krig::detail::cuda

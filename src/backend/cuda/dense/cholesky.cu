#include <math_constants.h>

#include <cmath>

#include "backend/cuda/dense/triangle.cuh"
#include "backend/cuda/pieces.hpp"

namespace krig::detail::cuda {
namespace {

constexpr int kFinishThreads = 256;
constexpr int kFinishColumns = 16;

struct Verdict {
  Operand reference;
  double tolerance;
  Operand report;  // Without data for a diagonal block of a larger matrix
};

// What potrf said of each diagonal block of `rows` rows. It is null where potrf was not called.
struct BlockInfo {
  KRIG_DEVICE double first_bad(Size n) const {
    for (Size block = 0; of != nullptr && block * rows < n; ++block) {
      if (of[block] != 0) return block * rows + max(of[block], 1);
    }
    return CUDART_INF;
  }
  const int* of = nullptr;
  Size rows = 0;
};

// A Cholesky report over some of the rows.
struct PivotTally {
  KRIG_DEVICE void merge(const PivotTally& other) {
    first_bad = fmin(first_bad, other.first_bad);
    trace += other.trace;
    logs += other.logs;
    smallest = fmin(smallest, other.smallest);
  }
  KRIG_DEVICE PivotTally of_lane(int distance) const {
    return {__shfl_xor_sync(kAllLanes, first_bad, distance), __shfl_xor_sync(kAllLanes, trace, distance),
            __shfl_xor_sync(kAllLanes, logs, distance), __shfl_xor_sync(kAllLanes, smallest, distance)};
  }
  double first_bad;
  double trace;
  double logs;
  double smallest;
};

// Judges the diagonal, whose entries are `step` apart. The whole block, of full warps, must call it.
template <class T>
KRIG_DEVICE void write_report(const T* diagonal, Size step, Size n, const BlockInfo& info,
                              const Verdict& verdict, Size item) {
  __shared__ PivotTally of_warp[kFinishThreads / kWarp];
  const int thread = threadIdx.x + threadIdx.y * blockDim.x;
  const int threads = blockDim.x * blockDim.y;
  PivotTally tally{info.first_bad(n), 0, 0, CUDART_INF};
#pragma unroll 1
  for (Size i = thread; i < n; i += threads) {
    const double root = diagonal[i * step];
    const double reference = verdict.reference.load(verdict.reference.offset(i, item));
    const bool good = isfinite(root) && root > 0 && root * root > verdict.tolerance * reference;
    tally.merge({good ? CUDART_INF : i + 1.0, reference, log(root), root * root});
  }
  for (int distance = kWarp / 2; distance > 0; distance /= 2) tally.merge(tally.of_lane(distance));
  if (thread % kWarp == 0) of_warp[thread / kWarp] = tally;
  __syncthreads();
  if (thread == 0) {
    for (int warp = 1; warp < threads / kWarp; ++warp) tally.merge(of_warp[warp]);
    double* report = static_cast<double*>(verdict.report.data) + verdict.report.offset(0, item);
    report[kFailedPivot] = isfinite(tally.first_bad) ? tally.first_bad : 0;
    report[kTrace] = tally.trace;
    report[kLogDeterminant] = 2 * tally.logs;
    report[kSmallestPivot] = tally.smallest;
  }
  __syncthreads();
}

KRIG_DEVICE double inverse_root(double value) { return rsqrt(value); }
KRIG_DEVICE float inverse_root(float value) { return 1 / sqrtf(value); }

// One block factorises one item, right-looking. Each column passes through one of two shared buffers, so a
// step needs one barrier. A bad pivot needs no branch: it spoils only the rows from its own on.
template <class T, int Side, int Tiles>
__global__ void __launch_bounds__(Side* Side) factor_in_registers(Array<T> a, Verdict verdict) {
  using Triangle = RegisterTriangle<T, Side, Tiles>;
  __shared__ T columns[2][Triangle::kRows];
  __shared__ T diagonal[Triangle::kRows];
  const int n = a.rows;
  T* const matrix = a.item(blockIdx.x).data;
  Triangle t;
  t.load(matrix, a.ld, n);
#pragma unroll
  for (int tile = 0; tile < Tiles; ++tile) {
#pragma unroll 1
    for (int k = tile * Side; k < min(n, (tile + 1) * Side); ++k) {
      T* const column = columns[k % 2];
      const bool owns = t.col(tile) == k;
      if (owns) {
#pragma unroll
        for (int p = tile; p < Tiles; ++p) column[t.row(p)] = t.entries[p][tile];
      }
      __syncthreads();
      const T scale = inverse_root(column[k]);
      T left[Tiles];
#pragma unroll
      for (int p = tile; p < Tiles; ++p) left[p] = column[t.row(p)] * scale;
#pragma unroll
      for (int q = tile; q < Tiles; ++q) {
        if (q == tile && t.col(q) <= k) continue;
        const T right = column[t.col(q)] * scale;
#pragma unroll
        for (int p = q; p < Tiles; ++p) t.entries[p][q] -= left[p] * right;
      }
      if (owns) {
#pragma unroll
        for (int p = tile; p < Tiles; ++p) {
          if (p > tile || t.row(p) > k) t.entries[p][tile] = left[p];
        }
      }
    }
    if (threadIdx.x == threadIdx.y)
      diagonal[t.row(tile)] = t.entries[tile][tile] = sqrt(t.entries[tile][tile]);
  }
  __syncthreads();
  if (verdict.report.data != nullptr) write_report(diagonal, 1, n, {}, verdict, blockIdx.x);
  t.store(matrix, a.ld, n);
}

// Clears the upper triangles, while the first block of each item reads its diagonal.
template <class T>
__global__ void __launch_bounds__(kFinishThreads)
    finish_factor(Array<T> a, Size batch, BlockInfo info, Verdict verdict) {
  for (Size item = blockIdx.y; item < batch; item += gridDim.y) {
    const Array<T> l = a.item(item);
    if (blockIdx.x == 0) write_report(l.data, l.ld + 1, l.rows, info, verdict, item);
    const Size first = Size{blockIdx.x} * kFinishColumns;
#pragma unroll 1
    for (Size j = first; j < min(first + kFinishColumns, l.rows); ++j) {
#pragma unroll 1
      for (Size i = threadIdx.x; i < j; i += kFinishThreads) l(i, j) = 0;
    }
  }
}

void factor_small(Context& context, const View& a, const Verdict& verdict) {
  with_type(a.real, [&]<class T>(T) {
    with_triangle_shape(a.rows, [&]<class Shape>(Shape) {
      launch(context, factor_in_registers<T, Shape::kSide, Shape::kTiles>,
             {dim3(a.batch), dim3(Shape::kSide, Shape::kSide)}, a, verdict);
    });
  });
}

// All items at once, by halves. The upper triangles are left with garbage.
void factor_batch(Context& context, const View& a) {
  if (a.rows <= kBlockRows) return factor_small(context, a, {View{}, 0, View{}});
  const Size top = round_up(a.rows / 2, kBlockRows);
  const Size rest = a.rows - top;
  const View corner = a.block(0, 0, top, top);
  const View panel = a.block(top, 0, rest, top);
  const View trailing = a.block(top, top, rest, rest);
  factor_batch(context, corner);
  solve_triangular(context, corner, panel.t());
  gemm(context, -1, panel, panel.t(), 1, trailing);
  factor_batch(context, trailing);
}

// All of a's rows, unless potrf would take too long. A block's downdate has three times its potrf's
// arithmetic.
Size library_block_rows(const Context& context, const View& a) {
  const double share =
      gemm_seconds(context, a.real, product_of(a.rows, a.rows, a.rows) / 6) / context.longest_call();
  if (share <= 1) return a.rows;
  return round_up(ceil_div(a.rows, static_cast<Size>(std::ceil(std::cbrt(3 * share)))), kWarp);
}

// Right-looking, by blocks of `step` rows.
void factor_in_library(Context& context, const View& a, Size step, int* info) {
  const Size n = a.rows;
  for (Size first = 0; first < n; first += step) {
    const Size width = std::min(step, n - first);
    const auto panel = [&](Size row, Size rows) { return a.block(row, first, rows, width); };
    library_cholesky(context, panel(first, width), info++);
    solve_triangular(context, panel(first, width), panel(first + width, n - first - width).t());
    for (Size next = first + width; next < n; next += step) {
      const Size rows = std::min(step, n - next);
      const Size below = next + rows;
      library_downdate(context, panel(next, rows), a.block(next, next, rows, rows));
      gemm(context, -1, panel(below, n - below), panel(next, rows).t(), 1,
           a.block(below, next, n - below, rows));
    }
  }
}

}  // namespace

void cholesky(Context& context, const View& a, const View& reference, double tolerance, const View& report) {
  if (a.batch == 0) return;
  const Verdict verdict{reference, tolerance, report};
  if (a.rows <= kBlockRows) return factor_small(context, a, verdict);
  const Size step = library_block_rows(context, a);
  const Scratch<int> info(context, a.batch == 1 ? ceil_div(a.rows, step) : 0);
  if (a.batch == 1) {
    factor_in_library(context, a, step, info.data());
  } else {
    factor_batch(context, a);
  }
  const dim3 grid(ceil_div(a.rows, kFinishColumns), std::min(a.batch, kGridLimit));
  with_type(a.real, [&]<class T>(T) {
    launch(context, finish_factor<T>, {grid, kFinishThreads}, a, a.batch, BlockInfo{info.data(), step},
           verdict);
  });
}

}  // namespace krig::detail::cuda

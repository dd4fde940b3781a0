// K(a, a) v for one column, from the entries on and above the diagonal. The points form groups, and the block
// of groups I < J uses each entry twice: K_IJ v_J is part J of I's sums, and K_IJᵀ v_I is part I of J's.
// Every part has one writer, so the order of the sums is fixed.

#include <cmath>

#include "backend/cuda/product/entries.cuh"

namespace krig::detail::cuda {
namespace {

// With fewer, the diagonal blocks, or idle processors, take back too much of the saving.
constexpr Size kLeastGroups = 8;
constexpr Size kLeastPairsPerProcessor = 6;

// Sums each of four values over the warp, into lanes 0, 8, 16 and 24. Halving the values along with the lanes
// takes 6 shuffles in place of 20.
template <class T>
KRIG_DEVICE T sum_four(const T (&values)[4], int lane) {
  const auto fold = [&](T low, T high, int distance) {
    const bool is_high = (lane & distance) != 0;
    return (is_high ? high : low) + __shfl_xor_sync(kAllLanes, is_high ? low : high, distance);
  };
  const T even = fold(values[0], values[2], 16);
  T sum = fold(even, fold(values[1], values[3], 16), 8);
#pragma unroll
  for (int distance = 4; distance > 0; distance /= 2) sum += __shfl_xor_sync(kAllLanes, sum, distance);
  return sum;
}

template <class T, class Entries>
__global__ void __launch_bounds__(kPassThreads, Entries::kLeastBlocks)
    multiply_both_ways(Program kernel, Array<const T> a, ProductJob job) {
  using Pairs = ProductTile<T>;
  __shared__ Staged<T, 1> v;
  __shared__ T mirrored[kPassWarps][kStage];
  if (blockIdx.x > blockIdx.y) return;
  const int lane = threadIdx.x % kWarp;
  const Size first_row = blockIdx.x * job.share;
  const Size end = job.end(a.rows);
  const auto weight = [&](Size i, Size limit) { return i < limit ? job.v.load<T>(i) : T(0); };

  for (Size top = first_row; top < min(first_row + job.share, a.rows); top += Pairs::kHeight) {
    const Size row = top + threadIdx.x;
    Entries entries(kernel, a, row);
    T own_weights[Pairs::kRows];
#pragma unroll
    for (int r = 0; r < Pairs::kRows; ++r) own_weights[r] = weight(row + r * kPassThreads, a.rows);

    for (Size run = job.begin(); run < end; run += kRun) {
      T sums[Pairs::kRows] = {};
      for (Size first = run; first < min(run + kRun, end); first += kStage) {
        v.load([&](int j, int) { return weight(first + j, end); });
        entries.stage(kernel, a, first, end);
        __syncthreads();
        const int points = min(end - first, Size{kStage});
#pragma unroll 1
        for (int group = 0; group * kTileCols < points; ++group) {
          typename Pairs::Values values;
          entries.compute(kernel, a, a, Pairs(row, first + group * kTileCols, a.rows, end), group, values);
          const auto weights = v.groups[0][group];
          T by_column[kTileCols] = {};
#pragma unroll
          for (int k = 0; k < Pairs::kPairs; ++k) {
            sums[k / kTileCols] += values[k] * weights.of[k % kTileCols];
            by_column[k % kTileCols] += values[k] * own_weights[k / kTileCols];
          }
          const T sum = sum_four(by_column, lane);
          if (lane % 8 == 0) mirrored[threadIdx.x / kWarp][group * kTileCols + lane / 8] = sum;
        }
        __syncthreads();
        if (blockIdx.x != blockIdx.y && threadIdx.x < points) {
          T sum = 0;
#pragma unroll
          for (const auto& of_warp : mirrored) sum += of_warp[threadIdx.x];
          double& entry = job.target(blockIdx.x, 0, first + threadIdx.x, 0);
          entry = (top == first_row ? 0 : entry) + Entries::scale(kernel) * sum;
        }
      }
#pragma unroll
      for (int r = 0; r < Pairs::kRows; ++r) {
        const Size i = row + r * kPassThreads;
        if (i < a.rows) job.add(i, 0, Entries::scale(kernel) * sums[r], run == job.begin());
      }
    }
  }
}

}  // namespace

bool symmetric_product(Context& context, const Program& kernel, const View& a, const View& b, const View& v,
                       const View& out) {
  if (out.cols != 1 || a.data != b.data || a.rows != b.rows || a.ld != b.ld) return false;
  const Size height = a.real == Real::f64 ? ProductTile<double>::kHeight : ProductTile<float>::kHeight;
  const auto wanted =
      static_cast<Size>(std::sqrt(2 * kProductBlocksPerProcessor * context.multiprocessors()));
  const Size share = round_up(ceil_div(a.rows, wanted), height);
  const Size groups = ceil_div(a.rows, share);
  if (groups < kLeastGroups ||
      groups * (groups + 1) / 2 < kLeastPairsPerProcessor * context.multiprocessors()) {
    return false;
  }
  // Its parts must not crowd out a preconditioner.
  if (groups * a.rows * sizeof(double) > context.total_memory() / 32) return false;
  SplitSum sum(context, groups, out, false);
  with_type_and_entries(a.real, kernel, [&]<class T, class Entries>(T, std::type_identity<Entries>) {
    launch(context, multiply_both_ways<T, Entries>, {dim3(groups, groups), kPassThreads}, kernel, a,
           ProductJob{v, 1, share, sum.target()});
  });
  sum.finish();
  return true;
}

}  // namespace krig::detail::cuda

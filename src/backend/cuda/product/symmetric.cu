// K(a, a) v for one column, from half of K's entries by direct differences.

#include "backend/cuda/product/entries.cuh"
#include "backend/cuda/product/pairs.cuh"

namespace krig::detail::cuda {
namespace {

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
    multiply_both_ways(Program kernel, Array<const T> a, PairJob job) {
  using Pairs = ProductTile<T>;
  __shared__ Staged<T, 1> v;
  __shared__ T mirrored[kPassWarps][kStage];
  const GroupPair pair(job, a.rows);
  const int lane = threadIdx.x % kWarp;
  const Size end = pair.end;
  const auto weight = [&](Size i, Size limit) { return i < limit ? job.v.load<T>(i) : T(0); };

  for (Size top = pair.top; top < pair.bottom; top += Pairs::kHeight) {
    const Size row = top + threadIdx.x;
    Entries entries(kernel, a, row);
    T own_weights[Pairs::kRows];
#pragma unroll
    for (int r = 0; r < Pairs::kRows; ++r) own_weights[r] = weight(row + r * kPassThreads, a.rows);

    for (Size run = pair.begin; run < end; run += kRun) {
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
        if (!pair.is_diagonal() && threadIdx.x < points) {
          T sum = 0;
#pragma unroll
          for (const auto& of_warp : mirrored) sum += of_warp[threadIdx.x];
          pair.mirror_sums(job)[first + threadIdx.x] += Entries::scale(kernel) * sum;
        }
      }
#pragma unroll
      for (int r = 0; r < Pairs::kRows; ++r) {
        const Size i = row + r * kPassThreads;
        if (i < a.rows) pair.sums[i] += Entries::scale(kernel) * sums[r];
      }
    }
  }
}

}  // namespace

bool symmetric_product(Context& context, const Program& kernel, const View& a, const View& v,
                       const View& out) {
  bool is_done = false;
  with_type_and_entries(a.real, kernel, [&]<class T, class Entries>(T, std::type_identity<Entries>) {
    is_done =
        run_pairs(context, multiply_both_ways<T, Entries>, ProductTile<T>::kHeight, 1, kernel, a, v, out);
  });
  return is_done;
}

}  // namespace krig::detail::cuda

#pragma once

#include "backend/cuda/tile.cuh"

namespace krig::detail::cuda {

// Where the warps of a pass keep a run-time number of sums. Each sum has `lanes` accumulators in shared
// memory: with few sums every lane has its own, and with more, lanes add up their values first. If even one
// each is too many, they go to global memory.
struct SumLayout {
  int count;
  int lanes;
  double* overflow;
};

class SumStorage {
 public:
  SumStorage(Context& context, int count, dim3 grid)
      : count_(count),
        grid_(grid),
        overflow_(context, count <= kPerWarp ? 0 : Size{count} * kPassWarps * grid.x * grid.y * grid.z) {
    while (lanes_ > 1 && Size{count} * lanes_ > kPerWarp) lanes_ /= 2;
  }
  SumLayout layout() const { return {count_, lanes_, overflow_.data()}; }
  // The doubles of shared memory that each warp takes.
  int shared_count() const { return count_ <= kPerWarp ? count_ * lanes_ : 0; }
  Launch shape() const {
    return {grid_, dim3(kWarp, kPassWarps), sizeof(double) * shared_count() * kPassWarps};
  }

  // The blocks for a pass: enough to balance the processors, and few enough to bound its scratch memory.
  static Size block_budget(const Context& context, int count) {
    return std::clamp<Size>((Size{1} << 20) / count, 1, 16 * context.multiprocessors());
  }

 private:
  static constexpr int kPerWarp = 1024;
  int count_;
  int lanes_ = kWarp;
  dim3 grid_;
  Scratch<double> overflow_;
};

// One warp's sums. All its lanes must make the same calls.
class WarpSums {
 public:
  KRIG_DEVICE explicit WarpSums(const SumLayout& layout) : count_(layout.count), lanes_(layout.lanes) {
    extern __shared__ double shared_sums[];
    const Size block = blockIdx.x + gridDim.x * (blockIdx.y + Size{gridDim.y} * blockIdx.z);
    sums_ = layout.overflow == nullptr ? shared_sums + threadIdx.y * count_ * lanes_
                                       : layout.overflow + (block * kPassWarps + threadIdx.y) * count_;
    __syncwarp();  // An earlier WarpSums may still be read
    for (int k = threadIdx.x; k < count_ * lanes_; k += kWarp) sums_[k] = 0;
    __syncwarp();
  }

  // An accumulator belongs to one lane until deliver().
  KRIG_DEVICE void add(int index, double value) {
    value = warp_sum(value, lanes_);
    if (threadIdx.x < lanes_) sums_[index * lanes_ + threadIdx.x] += value;
  }

  // Calls take(index, sum) once for each sum, in some lane.
  template <class Take>
  KRIG_DEVICE void deliver(Take take) const {
    __syncwarp();
#pragma unroll 1
    for (int index = threadIdx.x; index < count_; index += kWarp) {
      double sum = 0;
      // Starting at different places avoids bank conflicts.
#pragma unroll 2
      for (int k = 0; k < lanes_; ++k) sum += sums_[index * lanes_ + ((index + k) & (lanes_ - 1))];
      take(index, sum);
    }
  }

 private:
  double* sums_;
  int count_;
  int lanes_;
};

}  // namespace krig::detail::cuda

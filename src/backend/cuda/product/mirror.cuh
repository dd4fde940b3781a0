#pragma once

// The second use of an entry on tensor cores: V_Iᵀ K_IJ, for the rows I of a block and a stage of points J.
// A product sums over the index that runs across a lane's four neighbours, so K is transposed on its way,
// through shared memory.

#include "backend/cuda/product/strips.cuh"

namespace krig::detail::cuda {

template <class T, int Strips>
class Mirror {
 public:
  // `top` is the warp's first row. Half h of a strip is its rows 4h … 4h + 3 and 4h + 8 … 4h + 11.
  KRIG_DEVICE Mirror(const Operand& v, Size columns, Size top, Size end) {
    const int g = lane() / 4;
    const Size row = top + lane() % 4;
    const int rows = min(end - row, Size{Strips * kMmaRows});
    with_entries<T>(v, [&](const auto* values) {
      const auto* const own = opaque(values + row + g * v.col_step);
      const auto* const other = opaque(own + kMmaSide * v.col_step);
#pragma unroll
      for (int k = 0; k < 8 * Strips; ++k) {
        const int i = k / 8 * kMmaRows + k / 4 % 2 * 4 + k / 2 % 2 * kMmaSide;
        const int column = g + k % 2 * kMmaSide;
        const bool exists = i < rows && column < columns;
        weights_[k / 8][k / 4 % 2].set(k % 4, exists ? T(__ldg((k % 2 == 0 ? own : other) + i)) : T(0));
      }
    });
  }

  // Takes the entries of one group. They borrow its slot, and those of the groups that follow.
  KRIG_DEVICE void add(int group, const T (&entries)[4 * Strips]) const {
    Quad(*const own)[kWarp] = slots().of[threadIdx.x / kWarp] + group;
#pragma unroll
    for (int strip = 0; strip < Strips; ++strip) {
      const T* const of = entries + 4 * strip;
      own[strip][place(lane())] = {{{of[0], of[2]}, {of[1], of[3]}}};
    }
    __syncwarp();
    T sums[2][4] = {};  // Two, so that a product need not wait for the one before
#pragma unroll
    for (int k = 0; k < 2 * Strips; ++k) {
      const Pair pair = own[k / 2][place(k % 2 * 16 + lane() % 4 * 4 + lane() / 8)].pairs[lane() / 4 % 2];
      RightFragment<T> right;
      right.set_quickly(0, pair.first);
      right.set_quickly(1, pair.second);
      multiply_add(sums[k % 2], weights_[k / 2][k % 2], right);
    }
    __syncwarp();
    const auto sum = [&](int e) { return sums[0][e] + sums[1][e]; };
    own[0][lane()] = {{{sum(0), sum(1)}, {sum(2), sum(3)}}};
  }

  // Adds scale × the block's sums to `points` rows of `target`. A barrier must come before it, and another
  // before the next add().
  static KRIG_DEVICE void deliver(double scale, int points, Size columns, double* target, Size ld) {
    constexpr int kRounds = kStageGroups / kPassWarps;
    const int j = threadIdx.x / kWarp * kMmaSide + lane() % 4 * 2;
    double* const entries[] = {opaque(target + j + lane() / 4 * ld),
                               opaque(target + j + (lane() / 4 + kMmaSide) * ld)};
    const int left[] = {lane() / 4 < columns ? points - j : 0,
                        lane() / 4 + kMmaSide < columns ? points - j : 0};
    const auto offset = [](int k) { return k / 4 * kPassWarps * kMmaSide + k % 2; };
    double before[4 * kRounds];
#pragma unroll
    for (int k = 0; k < 4 * kRounds; ++k) {
      if (offset(k) < left[k / 2 % 2]) before[k] = entries[k / 2 % 2][offset(k)];
    }
#pragma unroll
    for (int round = 0; round < kRounds; ++round) {
      const int group = round * kPassWarps + threadIdx.x / kWarp;
      if (group * kMmaSide >= points) break;
      T sums[4];
#pragma unroll
      for (int warp = 0; warp < kPassWarps; ++warp) {
        const Quad quad = slots().of[warp][group][lane()];
#pragma unroll
        for (int e = 0; e < 4; ++e) {
          const T value = e % 2 == 0 ? quad.pairs[e / 2].first : quad.pairs[e / 2].second;
          sums[e] = warp == 0 ? value : sums[e] + value;
        }
      }
#pragma unroll
      for (int k = 4 * round; k < 4 * round + 4; ++k) {
        if (offset(k) < left[k / 2 % 2]) entries[k / 2 % 2][offset(k)] = before[k] + scale * sums[k % 4];
      }
    }
  }

 private:
  struct alignas(2 * sizeof(T)) Pair {
    T first;
    T second;
  };
  struct alignas(16) Quad {
    Pair pairs[2];
  };
  struct Slots {
    Quad of[kPassWarps][kStageGroups + Strips - 1][kWarp];
  };
  static KRIG_DEVICE Slots& slots() {
    __shared__ Slots shared;
    return shared;
  }
  static KRIG_DEVICE int lane() { return threadIdx.x % kWarp; }
  // Where a lane puts its entries, so that their readers use different banks.
  static KRIG_DEVICE int place(int owner) { return owner ^ (owner >> 2 & 2); }

  LeftFragment<T> weights_[Strips][2];  // V_Iᵀ
};

}  // namespace krig::detail::cuda

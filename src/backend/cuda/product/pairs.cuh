#pragma once

// K(a, a) V from half of K. The points form groups, and the block of a pair of groups I and J uses each entry
// twice: for K_IJ V_J and for K_IJᵀ V_I. Pairs are numbered by their offset J − I, modulo the number of
// groups, and then by I. The pairs of one offset write each row once in each role, so they share two parts
// of the sum. A launch takes only a few offsets, and the next adds to the same parts: their memory is
// bounded, and the order of the sums is fixed.

#include <cmath>

#include "backend/cuda/pieces.hpp"
#include "backend/cuda/product/job.cuh"

namespace krig::detail::cuda {

// With fewer, the diagonal blocks, or idle processors, take back too much of the saving.
inline constexpr Size kLeastPairsPerProcessor = 6;
// Whole waves, whether a processor holds two, three or four blocks.
inline constexpr Size kLaunchPairsPerProcessor = 12;
// The most numbers of V in a group. A launch's parts take about 16 bytes for each of them and each block.
inline constexpr Size kMostGroupEntries = 16384;

struct PairJob {
  Operand v;
  Size columns;
  Size share;
  unsigned groups;
  unsigned first_group;
  unsigned first_offset;
  unsigned offsets;  // Those that have parts of their own
  PartTarget target;
};

// The work of one block.
struct GroupPair {
  KRIG_DEVICE GroupPair(const PairJob& job, Size points) {
    const unsigned number = job.first_group + blockIdx.x;
    const unsigned offset = job.first_offset + number / job.groups;
    top = number % job.groups * job.share;
    bottom = min(top + job.share, points);
    begin = (number + offset) % job.groups * job.share;
    end = min(begin + job.share, points);
    sums = &job.target(offset % job.offsets * 2, 0, 0, 0);
  }
  KRIG_DEVICE bool is_diagonal() const { return top == begin; }
  KRIG_DEVICE double* mirror_sums(const PairJob& job) const { return sums + job.target.part_step; }

  Size top;  // Its rows
  Size bottom;
  Size begin;  // Its columns of K
  Size end;
  double* sums;
};

// Does the product with a kernel whose tiles have `height` rows and take `width` columns, if that pays. It
// says whether it did.
template <class T>
bool run_pairs(Context& context, void (*pass)(Program, Array<const T>, PairJob), Size height, Size width,
               const Program& kernel, const View& a, const View& v, const View& out) {
  const Size columns = std::min<Size>(out.cols, width);
  const Size wanted_blocks = kLaunchPairsPerProcessor * context.multiprocessors();
  const double launch_entries = context.longest_call() / entry_seconds(context, kernel, a.real, 2 * width);
  const auto wanted_groups =
      static_cast<Size>(std::sqrt(2 * kProductBlocksPerProcessor * context.multiprocessors()));
  const Size most_share =
      std::min(kMostGroupEntries / width, static_cast<Size>(std::sqrt(launch_entries / wanted_blocks)));
  const Size share =
      height * std::max<Size>(std::min(ceil_div(a.rows, wanted_groups * height), most_share / height), 1);
  const Size groups = ceil_div(a.rows, share);
  const Size pairs = groups * (groups + 1) / 2;
  if (pairs < kLeastPairsPerProcessor * context.multiprocessors()) return false;

  const auto blocks =
      static_cast<Size>(std::clamp<double>(launch_entries / (share * share), 1, wanted_blocks));
  // The parts must not crowd out a preconditioner.
  const Size room = context.total_memory() / 32 / (2 * a.rows * columns * sizeof(double));
  const Size offsets = std::min({ceil_div(blocks, groups) + 1, ceil_div(pairs, groups), room});
  if (offsets == 0) return false;

  for (Size column = 0; column < out.cols; column += columns) {
    const Size count = std::min(columns, out.cols - column);
    SplitSum sum(context, 2 * offsets, out.col_range(column, count), false);
    check(cudaMemsetAsync(sum.target().data, 0, 2 * offsets * a.rows * count * sizeof(double),
                          context.stream()),
          "clearing memory");
    for (Size first = 0; first < pairs;) {
      const Size last = std::min({first + blocks, (first / groups + offsets) * groups, pairs});
      launch(context, pass, {dim3(last - first), kPassThreads}, kernel, a,
             PairJob{v.col_range(column, count), count, share, static_cast<unsigned>(groups),
                     static_cast<unsigned>(first % groups), static_cast<unsigned>(first / groups),
                     static_cast<unsigned>(offsets), sum.target()});
      first = last;
    }
    sum.finish();
  }
  return true;
}

}  // namespace krig::detail::cuda

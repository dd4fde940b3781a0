#include "backend/cpu/passes.hpp"

#include "backend/cpu/elementwise.hpp"
#include "backend/cpu/memory_pool.hpp"
#include "backend/cpu/simd.hpp"
#include "backend/cpu/thread_pool.hpp"

namespace krig::detail::cpu {
namespace {

// A job's rows: few enough for their features to stay in the second-level cache.
Size block_rows(const Program& kernel) { return kernel.feature_count > 24 ? 512 : 2048; }

Size block_cols(const Program& kernel, Size rows) {
  return std::max<Size>(round_up(items_per_job(pair_cycles(kernel, rows, 1)), 8), 32);
}

View some_items(const View& a, Size first, Size count) { return a.item(first).batched(count, a.stride); }

Weights some_items(const Weights& all, Size first, Size count) {
  return {some_items(all.dense, first, count), all.dense_scale, some_items(all.u, first, count),
          some_items(all.v, first, count), all.low_rank_scale};
}

// Calls job(first item, items, threads): many small items to a job, or all threads on each large one.
template <class Job>
void share_batch(int threads, Size batch, double cycles_per_item, const Job& job) {
  if (batch >= 2 * Size{threads} || cycles_per_item < kCyclesPerJob) {
    parallel_ranges(threads, batch, items_per_job(cycles_per_item),
                    [&](Size first, Size count) { job(first, count, 1); });
  } else {
    for (Size item = 0; item < batch; ++item) job(item, Size{1}, threads_for(cycles_per_item, threads));
  }
}

}  // namespace

void fill(int threads, const Program& kernel, const View& a, const View& b, const View& out) {
  if (out.empty()) return;
  const SimdKernels& kernels = simd_kernels(out.real);
  const double cycles = pair_cycles(kernel, out.rows, out.cols);
  if (cycles * static_cast<double>(out.batch) < kCyclesPerJob) return kernels.fill(kernel, a, b, out, false);
  const Size rows = std::min(out.rows, block_rows(kernel));
  share_batch(threads, out.batch, cycles, [&](Size first, Size count, int share) {
    parallel_tiles(share, out.rows, out.cols, rows, block_cols(kernel, rows),
                   [&](Size row, Size col, Size height, Size width) {
                     kernels.fill(kernel, some_items(a, first, count).row_range(row, height),
                                  some_items(b, first, count).row_range(col, width),
                                  some_items(out, first, count).block(row, col, height, width), false);
                   });
  });
}

void fill_lower(int threads, const Program& kernel, const View& a, const View& noise, const View& out) {
  const SimdKernels& kernels = simd_kernels(out.real);
  const Size n = out.rows;
  const int share = threads_for(pair_cycles(kernel, n, n / 2), threads);
  parallel_ranges(share, n, 32, [&](Size col, Size width) {
    for (Size row = col; row < n; row += block_rows(kernel)) {
      const Size height = std::min(block_rows(kernel), n - row);
      kernels.fill(kernel, a.row_range(row, height), a.row_range(col, width),
                   out.block(row, col, height, width), row == col);
    }
    combine(1, 1, noise.row_range(col, width).t(), {}, 1, out.block(col, col, width, width).diagonal());
  });
}

// Each job sums some columns, and the jobs' sums are added in order.
void contract_parameters(int threads, const Program& kernel, const View& a, const View& b,
                         const Weights& weights, Pairs pairs, const View& slots) {
  const Size n = a.rows;
  const Size m = b.rows;
  if (n == 0 || m == 0) return;
  const SimdKernels& kernels = simd_kernels(a.real);
  const Size diagonal = pairs == Pairs::upper ? n - m : kNoDiagonal;
  constexpr Size kMostJobs = 4096;
  const Size rows = std::max(block_rows(kernel), round_up(n / 64, 64));
  const Size down = ceil_div(n, rows);
  const Size cols = std::max(block_cols(kernel, std::min(n, rows)), round_up(m * down / kMostJobs, 8));
  const Size jobs = down * ceil_div(m, cols);
  const Scratch<double> sums(jobs * kernel.slot_count);
  const int share = threads_for(pair_cycles(kernel, n, m), threads);
  parallel_tiles(share, n, m, rows, cols, [&](Size row, Size col, Size height, Size width) {
    kernels.contract_parameters(kernel, a.row_range(row, height), b.row_range(col, width),
                                weights.block(row, col, height, width), diagonal - row + col,
                                sums.get() + (row / rows + col / cols * down) * kernel.slot_count);
  });
  for (Size slot = 0; slot < kernel.slot_count; ++slot) {
    double total = 0;
    for (Size job = 0; job < jobs; ++job) total += sums[slot + job * kernel.slot_count];
    slots.as<double>()[slot] += total;
  }
}

void contract_points(int threads, const Program& kernel, const View& a, const View& b, const Weights& weights,
                     const View& out) {
  if (out.empty() || a.rows == 0) return;
  const SimdKernels& kernels = simd_kernels(a.real);
  const Size cols = round_up(items_per_job(2 * pair_cycles(kernel, a.rows, 1)), 8);
  const double cycles = 2 * pair_cycles(kernel, a.rows, b.rows);
  // Items that add to one result must take turns.
  const int most = out.batch > 1 && out.stride == 0 ? 1 : threads;
  share_batch(most, out.batch, cycles, [&](Size first, Size count, int share) {
    parallel_ranges(share, b.rows, cols, [&](Size col, Size width) {
      kernels.contract_points(kernel, some_items(a, first, count),
                              some_items(b, first, count).row_range(col, width),
                              some_items(weights, first, count).block(0, col, a.rows, width),
                              some_items(out, first, count).row_range(col, width));
    });
  });
}

void condition_sets(int threads, const Program& kernel, const ConditioningSets& sets) {
  constexpr Size kSetsInJob = 128;
  const Size jobs = ceil_div(sets.points.rows, kSetsInJob);
  const Size count = sets.sums.rows;
  const Scratch<double> sums(jobs * count);
  parallel_ranges(threads, sets.points.rows, kSetsInJob, [&](Size first, Size points) {
    simd_condition_sets(kernel, sets.range(first, points), sums.get() + first / kSetsInJob * count);
  });
  for (Size job = 0; job < jobs; ++job) {
    for (Size slot = 0; slot < count; ++slot) sets.sums.as<double>()[slot] += sums[slot + job * count];
  }
}

}  // namespace krig::detail::cpu

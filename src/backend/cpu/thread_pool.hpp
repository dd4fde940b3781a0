#pragma once

#include <functional>

#include "core/progress.hpp"
#include "core/view.hpp"

namespace krig::detail {

// Runs job(0) to job(count − 1), started in order, on the caller and up to threads − 1 workers, all in the
// caller's floating-point mode. If the pool is busy, the caller runs them alone. It rethrows the exception
// of the first job that threw; later jobs may then not run. A forked child starts a pool of its own.
void run_on_pool(int threads, Size count, const std::function<void(Size)>& job);

template <class Job>
void parallel_for(int threads, Size count, const Job& job) {
  if (threads > 1 && count > 1) return run_on_pool(threads, count, std::cref(job));
  for (Size index = 0; index < count; ++index) {
    if (index > 0) heartbeat();
    job(index);
  }
}

// Calls job(first, size) for [0, total) in pieces of `step`.
template <class Job>
void parallel_ranges(int threads, Size total, Size step, const Job& job) {
  if (total > 0 && total <= step) return job(Size{0}, total);
  parallel_for(threads, ceil_div(total, step),
               [&](Size index) { job(index * step, std::min(step, total - index * step)); });
}

// Calls job(row, col, height, width) for the tiles of a matrix.
template <class Job>
void parallel_tiles(int threads, Size rows, Size cols, Size height, Size width, const Job& job) {
  const Size down = ceil_div(rows, height);
  parallel_for(threads, down * ceil_div(cols, width), [&](Size index) {
    const Size row = index % down * height;
    const Size col = index / down * width;
    job(row, col, std::min(height, rows - row), std::min(width, cols - col));
  });
}

// About what it costs to hand a job to another core. Smaller pieces of work are not shared out.
inline constexpr double kCyclesPerJob = 4e4;

inline int threads_for(double cycles, int threads) {
  return static_cast<int>(std::clamp(cycles / kCyclesPerJob, 1.0, static_cast<double>(threads)));
}
inline Size items_per_job(double cycles_per_item) {
  return static_cast<Size>(std::max(kCyclesPerJob / std::max(cycles_per_item, 1.0), 1.0));
}

// Calls job(item, threads) for a batch: side by side, or in turn where each item can use all the threads.
template <class Job>
void parallel_items(int threads, Size batch, double cycles_per_item, const Job& job) {
  const bool in_turn = batch < threads && cycles_per_item > 100 * kCyclesPerJob * static_cast<double>(batch);
  if (batch == 1) return job(Size{0}, threads_for(cycles_per_item, threads));
  parallel_ranges(in_turn ? 1 : threads, batch, items_per_job(cycles_per_item), [&](Size first, Size count) {
    for (Size item = first; item < first + count; ++item) job(item, in_turn ? threads : 1);
  });
}

}  // namespace krig::detail

#include "backend/cuda/staging.hpp"

#include <algorithm>
#include <cstring>

#include "core/memory_error.hpp"

namespace krig::detail::cuda {
namespace {

constexpr Size kStagingAlignment = 256;

Size staged_bytes(const View& view) {
  return round_up(view.rows * view.cols * size_of(view.real), kStagingAlignment);
}

// Calls visit(device block, host block) for blocks that each fit the ring.
template <class F>
void for_each_piece(const View& device, const View& host, F visit) {
  if (device.empty()) return;
  const Size capacity = Staging::kBytes / size_of(device.real);
  const Size height = std::min(device.rows, capacity);
  const Size width = capacity / height;
  for (Size col = 0; col < device.cols; col += width) {
    for (Size row = 0; row < device.rows; row += height) {
      const Size rows = std::min(height, device.rows - row);
      const Size cols = std::min(width, device.cols - col);
      visit(device.block(row, col, rows, cols), host.block(row, col, rows, cols));
    }
  }
}

void convert_on_host(const View& from, const View& to) {
  for (Size j = 0; j < from.cols; ++j) {
    const View source = from.col_range(j, 1);
    const View target = to.col_range(j, 1);
    if (from.real == to.real) {
      std::memcpy(target.data, source.data, from.rows * size_of(from.real));
    } else if (from.real == Real::f64) {
      std::copy_n(source.as<double>(), from.rows, target.as<float>());
    } else {
      std::copy_n(source.as<float>(), from.rows, target.as<double>());
    }
  }
}

}  // namespace

// An unpadded matrix in the ring, shaped like `device`.
View Staging::reserve(const View& device, Size& used) {
  if (ring_ == nullptr) {
    void* memory = nullptr;
    const cudaError_t status = cudaMallocHost(&memory, kBytes);
    if (status == cudaErrorMemoryAllocation) {
      cudaGetLastError();
      throw out_of_memory("the host (pinned memory)", kBytes, 0);
    }
    check(status, "allocating pinned memory");
    ring_ = static_cast<std::byte*>(memory);
  }
  const View staged{ring_ + used, device.real, device.rows, device.cols, device.rows};
  used += staged_bytes(device);
  return staged;
}

void Staging::queue_copy(const View& from, const View& to) {
  if (Chore::suits(to)) return context_.hold_back({1, from, {}, 0, to});
  const std::size_t unit = size_of(from.real);
  const std::size_t column = from.rows * unit;
  const Size widest = std::max(from.ld, to.ld);
  const cudaMemcpyKind kind = cudaMemcpyDefault;
  cudaStream_t stream = context_.stream();
  if (from.cols == 1 || widest == from.rows) {
    check(cudaMemcpyAsync(to.data, from.data, column * from.cols, kind, stream), "copying");
  } else if (widest * unit <= context_.largest_pitch()) {
    check(
        cudaMemcpy2DAsync(to.data, to.ld * unit, from.data, from.ld * unit, column, from.cols, kind, stream),
        "copying");
  } else {  // Columns that are gigabytes apart are few
    for (Size j = 0; j < from.cols; ++j) queue_copy(from.col_range(j, 1), to.col_range(j, 1));
  }
}

void Staging::upload(const View& host, const View& device) {
  for_each_piece(device, host, [&](const View& to, const View& from) {
    if (used_ + staged_bytes(to) > kBytes) {
      context_.wait();
      used_ = 0;
    }
    const View staged = reserve(to, used_);
    convert_on_host(from, staged);
    queue_copy(staged, to);
  });
}

void Staging::deliver() {
  context_.wait();
  for (const Transfer& transfer : arriving_) convert_on_host(transfer.device, transfer.host);
  arriving_.clear();
}

void Staging::download(std::span<const Transfer> transfers) {
  // Earlier uploads leave the ring before these copies enter it, so all of it is free for them.
  // It counts as full meanwhile, so that after a failure the next upload waits.
  used_ = kBytes;
  arriving_.clear();
  Size filled = 0;
  const auto queue = [&](const View& from, const View& to) {
    if (filled + staged_bytes(from) > kBytes) {
      deliver();
      filled = 0;
    }
    arriving_.push_back({reserve(from, filled), to});
    queue_copy(from, arriving_.back().device);
  };
  // The small ones go first, so that they join the chores that are waiting.
  for (const bool takes_small : {true, false}) {
    for (const Transfer& transfer : transfers) {
      if (Chore::suits(transfer.device) == takes_small) for_each_piece(transfer.device, transfer.host, queue);
    }
  }
  deliver();
  used_ = 0;
}

}  // namespace krig::detail::cuda

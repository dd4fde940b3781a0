#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "backend/backend.hpp"
#include "backend/cuda/context.hpp"

namespace krig::detail::cuda {

// Copies between the host and a GPU through a ring of pinned memory, converting precision on the host.
// Uploads take room until a download has waited, so neither waits twice unless it overfills the ring.
class Staging {
 public:
  static constexpr Size kBytes = Size{16} << 20;

  explicit Staging(Context& context) : context_(context) {}
  void upload(const View& host, const View& device);
  void download(std::span<const Transfer> transfers);

 private:
  View reserve(const View& device, Size& used);
  void queue_copy(const View& from, const View& to);
  void deliver();

  Context& context_;
  std::byte* ring_ = nullptr;
  Size used_ = 0;
  std::vector<Transfer> arriving_;  // From the ring to the host, once the stream is idle
};

}  // namespace krig::detail::cuda

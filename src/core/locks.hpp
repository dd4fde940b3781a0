#pragma once

// Locks that a forked child can take, though it has none of its parent's other threads.

#include <atomic>
#include <cstdint>
#include <mutex>

namespace krig::detail {

// For long work that leaves nothing half-done, since a child takes over the lock and starts the work again.
class AbandonableMutex {
 public:
  void lock();
  void unlock();

 private:
  std::atomic<std::uint32_t> holder_ = 0;  // The holding process's generation, or 0
};

// For brief changes to the process's tables of names. A fork waits for it.
std::mutex& registry_mutex();

}  // namespace krig::detail

#include "core/locks.hpp"

#include <pthread.h>

namespace krig::detail {
namespace {

constinit std::mutex registries;
// One more in a child than in its parent.
constinit std::atomic<std::uint32_t> process_generation = 1;

[[maybe_unused]] const int lock_fork_handlers =
    pthread_atfork([] { registries.lock(); }, [] { registries.unlock(); },
                   [] {
                     ++process_generation;
                     registries.unlock();
                   });

}  // namespace

void AbandonableMutex::lock() {
  const std::uint32_t own = process_generation;
  while (holder_.exchange(own) == own) holder_.wait(own);
}

void AbandonableMutex::unlock() {
  holder_ = 0;
  holder_.notify_all();
}

std::mutex& registry_mutex() { return registries; }

}  // namespace krig::detail

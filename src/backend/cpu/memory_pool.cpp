#include "backend/cpu/memory_pool.hpp"

#include <pthread.h>
#include <sys/mman.h>

#include <bit>
#include <cstdlib>
#include <utility>

#include "backend/cpu/machine.hpp"
#include "core/memory_error.hpp"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(memory, bytes) static_cast<void>(0)
#define ASAN_UNPOISON_MEMORY_REGION(memory, bytes) static_cast<void>(0)
#endif

namespace krig::detail {
namespace {

constexpr std::size_t kMebibyte = std::size_t{1} << 20;
constexpr std::size_t kHugePage = 2 * kMebibyte;

// Four sizes to each doubling, from 64 bytes.
std::size_t size_class_of(std::size_t bytes) {
  const std::size_t last = std::max<std::size_t>(bytes, 64) - 1;
  const std::size_t shift = std::bit_width(last) - 3;
  return 4 * shift + (last >> shift) - 4;
}
std::size_t capacity_of(std::size_t size_class) { return (size_class % 4 + 5) << (size_class / 4); }

// Made at load time, so that no fork can catch another thread half-way through making it.
[[maybe_unused]] const MemoryPool& memory_pool_at_load = MemoryPool::instance();

}  // namespace

MemoryPool::MemoryPool() : idle_limit_(std::min(512 * kMebibyte, machine_memory() / 8)) {
  const auto unlock = [] { instance().mutex_.unlock(); };
  pthread_atfork([] { instance().mutex_.lock(); }, unlock, unlock);
}

MemoryPool& MemoryPool::instance() {
  static auto* const pool = new MemoryPool;  // Never destroyed: static objects may hold its memory
  return *pool;
}

void* MemoryPool::allocate(std::size_t bytes) {
  if (bytes > machine_memory()) throw out_of_memory("the host", bytes, available());
  const std::size_t size_class = size_class_of(bytes);
  std::unique_lock lock(mutex_);
  void* memory = pop(size_class);
  if (memory == nullptr) {
    lock.unlock();
    memory = allocate_from_system(bytes, capacity_of(size_class));
    lock.lock();
    ++statistics_.system_allocations;
  }
  statistics_.in_use += bytes;
  peak_ = std::max(peak_, statistics_.in_use);
  ASAN_POISON_MEMORY_REGION(memory, capacity_of(size_class));
  ASAN_UNPOISON_MEMORY_REGION(memory, bytes);
  return memory;
}

// Linux grants more than it has and kills the process when it is touched, so large requests are checked.
void* MemoryPool::allocate_from_system(std::size_t bytes, std::size_t capacity) {
  if (bytes >= 16 * kMebibyte) {
    const std::size_t room = available();
    if (bytes > room) throw out_of_memory("the host", bytes, room);
    if (bytes > idle_limit_ || bytes + idle_limit_ > room) release_idle();
  }
  const bool huge = bytes >= 2 * kHugePage;
  for (int attempt = 0; attempt < 2; ++attempt) {
    void* memory = nullptr;
    if (posix_memalign(&memory, huge ? kHugePage : 64, capacity) == 0) {
      if (huge) madvise(memory, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);  // Only a hint
      return memory;
    }
    release_idle();
  }
  throw out_of_memory("the host", bytes, 0);
}

void MemoryPool::release(void* memory, std::size_t bytes) noexcept {
  if (memory == nullptr) return;
  const std::size_t size_class = size_class_of(bytes);
  const std::size_t capacity = capacity_of(size_class);
  std::unique_lock lock(mutex_);
  statistics_.in_use -= bytes;
  if (capacity > idle_limit_) {
    lock.unlock();
    std::free(memory);
    return;
  }
  trim(idle_limit_ - capacity);
  ASAN_POISON_MEMORY_REGION(memory, capacity);
  ASAN_UNPOISON_MEMORY_REGION(memory, sizeof(void*));
  *static_cast<void**>(memory) = idle_lists_[size_class];
  idle_lists_[size_class] = memory;
  statistics_.idle += capacity;
}

void* MemoryPool::pop(std::size_t size_class) {
  void* memory = idle_lists_[size_class];
  if (memory != nullptr) {
    idle_lists_[size_class] = *static_cast<void**>(memory);
    statistics_.idle -= capacity_of(size_class);
  }
  return memory;
}

// Frees the largest idle blocks first.
void MemoryPool::trim(std::size_t idle_bytes) {
  for (std::size_t size_class = idle_lists_.size() - 1; statistics_.idle > idle_bytes;) {
    if (idle_lists_[size_class] == nullptr) {
      --size_class;
    } else {
      std::free(pop(size_class));
    }
  }
}

// Blocks that were handed out but not yet touched look free to the system.
std::size_t MemoryPool::available() {
  const Statistics now = statistics();
  return std::min(free_machine_memory() + now.idle,
                  machine_memory() - std::min(machine_memory(), now.in_use));
}

std::size_t MemoryPool::take_peak() {
  const std::lock_guard lock(mutex_);
  return std::exchange(peak_, statistics_.in_use);
}

std::size_t MemoryPool::release_idle() {
  const std::lock_guard lock(mutex_);
  const std::size_t idle = statistics_.idle;
  trim(0);
  return idle;
}

MemoryPool::Statistics MemoryPool::statistics() {
  const std::lock_guard lock(mutex_);
  return statistics_;
}

}  // namespace krig::detail

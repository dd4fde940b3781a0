#include "memory_use.hpp"

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <fstream>

#include "backend/select.hpp"

namespace krig::bench {
namespace {

constinit std::atomic<std::size_t> allocation_count = 0;

double process_bytes(const std::string& key) {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != key;) {
  }
  double kibibytes = 0;
  status >> kibibytes;
  return kibibytes * 1024;
}

void* counted(void* memory) {
  allocation_count.fetch_add(1, std::memory_order_relaxed);
  return memory;
}

}  // namespace

std::size_t heap_allocations() { return allocation_count; }

double start_memory_watch(Device device) {
  if (device != Device::cpu()) {
    peak_bytes(device);  // Reading a pool's peak resets it to what is in use
    return peak_bytes(device);
  }
  std::ofstream("/proc/self/clear_refs") << "5";  // Resets the peak
  return process_bytes("VmRSS:");
}

double peak_bytes(Device device) {
  if (device == Device::cpu()) return process_bytes("VmHWM:");
  return static_cast<double>(detail::cuda_backend(device.index()).take_peak_memory());
}

}  // namespace krig::bench

// These take the place of glibc's in the whole process, and pass each call on to it.
#pragma GCC visibility push(default)
extern "C" {
void* __libc_malloc(std::size_t bytes);
void* __libc_calloc(std::size_t count, std::size_t bytes);
void* __libc_realloc(void* memory, std::size_t bytes);
void* __libc_memalign(std::size_t alignment, std::size_t bytes);

void* malloc(std::size_t bytes) noexcept { return krig::bench::counted(__libc_malloc(bytes)); }
void* calloc(std::size_t count, std::size_t bytes) noexcept {
  return krig::bench::counted(__libc_calloc(count, bytes));
}
void* realloc(void* memory, std::size_t bytes) noexcept {
  return krig::bench::counted(__libc_realloc(memory, bytes));
}
void* aligned_alloc(std::size_t alignment, std::size_t bytes) noexcept {
  return krig::bench::counted(__libc_memalign(alignment, bytes));
}
int posix_memalign(void** memory, std::size_t alignment, std::size_t bytes) noexcept {
  *memory = aligned_alloc(alignment, bytes);
  return *memory == nullptr ? ENOMEM : 0;
}
}
#pragma GCC visibility pop

#include "memory_use.hpp"

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <thread>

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

double gpu_bytes(Device device) {
  const detail::Backend& gpu = detail::cuda_backend(device.index());
  return static_cast<double>(gpu.total_memory() - gpu.available_memory());
}

void* counted(void* memory) {
  allocation_count.fetch_add(1, std::memory_order_relaxed);
  return memory;
}

}  // namespace

std::size_t heap_allocations() { return allocation_count; }

double start_memory_watch(Device device) {
  if (device != Device::cpu()) return gpu_bytes(device);
  std::ofstream("/proc/self/clear_refs") << "5";  // Resets the peak
  return process_bytes("VmRSS:");
}

double peak_bytes(Device device, const std::function<void()>& work) {
  if (device == Device::cpu()) {
    work();
    return process_bytes("VmHWM:");
  }
  double peak = gpu_bytes(device);
  {
    const std::jthread sampler([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::microseconds(100))) {
        peak = std::max(peak, gpu_bytes(device));
      }
    });
    work();
  }
  return peak;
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

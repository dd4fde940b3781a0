#include "devices/allocations.hpp"

#include <dlfcn.h>

#include <atomic>
#include <cstdlib>
#include <new>

// Eigen calls malloc, so that is what fails, unless a sanitizer owns it.
#if defined(__GLIBC__) && !defined(KRIG_SANITIZED)
#define KRIG_REPLACES_MALLOC
#endif

namespace krig::test {
namespace {

struct Injection {
  Memory memory = Memory::host;
  long left = -1;
  int pauses = 0;
  bool has_happened = false;
};
thread_local constinit Injection injection;
std::atomic<long> host_blocks = 0;
std::atomic<long> device_blocks = 0;

bool fails_now(Memory memory) {
  if (injection.left < 0 || injection.memory != memory || injection.pauses > 0 || injection.left-- > 0) {
    return false;
  }
  return injection.has_happened = true;
}

// The CUDA runtime is either preloaded, or private to the plug-in.
template <class Function>
Function* runtime_function(const char* name) {
  void* found = dlsym(RTLD_NEXT, name);
  if (found == nullptr) found = dlsym(dlopen("libkrig_cuda.so", RTLD_NOW | RTLD_NOLOAD), name);
  return reinterpret_cast<Function*>(found);
}

}  // namespace

FailingAllocation::FailingAllocation(Memory memory, long number) { injection = {memory, number}; }
FailingAllocation::~FailingAllocation() { injection.left = -1; }
bool FailingAllocation::has_happened() { return injection.has_happened; }

FaultsPaused::FaultsPaused() { ++injection.pauses; }
FaultsPaused::~FaultsPaused() { --injection.pauses; }

long live_blocks(Memory memory) { return memory == Memory::host ? host_blocks : device_blocks; }

// NOLINTBEGIN(readability-identifier-naming,bugprone-reserved-identifier): the names are CUDA's and glibc's
extern "C" [[gnu::visibility("default")]] int cudaMallocFromPoolAsync(void** memory, std::size_t bytes,
                                                                      void* pool, void* stream) {
  static auto* const next = runtime_function<decltype(cudaMallocFromPoolAsync)>("cudaMallocFromPoolAsync");
  constexpr int kOutOfMemory = 2;
  const int status = fails_now(Memory::device) ? kOutOfMemory : next(memory, bytes, pool, stream);
  if (status == 0) ++device_blocks;
  return status;
}

extern "C" [[gnu::visibility("default")]] int cudaFreeAsync(void* memory, void* stream) {
  static auto* const next = runtime_function<decltype(cudaFreeAsync)>("cudaFreeAsync");
  --device_blocks;
  return next(memory, stream);
}

}  // namespace krig::test

#ifdef KRIG_REPLACES_MALLOC
extern "C" void* __libc_malloc(std::size_t size);
extern "C" [[gnu::visibility("default")]] void* malloc(std::size_t size) noexcept {
  return krig::test::fails_now(krig::test::Memory::host) ? nullptr : __libc_malloc(size);
}
#endif
// NOLINTEND(readability-identifier-naming,bugprone-reserved-identifier)

void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
#ifndef KRIG_REPLACES_MALLOC
  if (krig::test::fails_now(krig::test::Memory::host)) return nullptr;
#endif
  void* memory = std::malloc(bytes == 0 ? 1 : bytes);
  if (memory != nullptr) ++krig::test::host_blocks;
  return memory;
}

void* operator new(std::size_t bytes) {
  void* memory = operator new(bytes, std::nothrow);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

void operator delete(void* memory) noexcept {
  if (memory != nullptr) --krig::test::host_blocks;
  std::free(memory);
}

void operator delete(void* memory, std::size_t /*bytes*/) noexcept { operator delete(memory); }
void operator delete(void* memory, const std::nothrow_t& /*tag*/) noexcept { operator delete(memory); }

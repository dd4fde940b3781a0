#include "backend/cuda/context.hpp"

#include <pthread.h>

#include <cstdint>
#include <limits>
#include <new>
#include <string>
#include <utility>

#include "backend/cuda/library_status.hpp"
#include "core/memory_error.hpp"

namespace krig::detail::cuda {
namespace {

// A smaller request fails only because the device is full, not because the pool is fragmented.
constexpr std::size_t kWorthRetrying = std::size_t{1} << 20;
// A larger block goes back to the pool at once, so that holding chores back does not raise the peak.
constexpr std::size_t kLargestLateRelease = std::size_t{4} << 20;
// In seconds. A display's watchdog allows two or more.
constexpr double kLongestCall = 1;

bool is_forked_child = false;

[[noreturn]] void throw_failure(const char* action, const std::string& cause, bool lacks_memory) {
  cudaGetLastError();  // So that the program's own CUDA code does not take the error for its own
  if (lacks_memory) {
    throw OutOfMemory(std::string("out of memory on the GPU while ") + action +
                          "; try float32 precision, fewer points or another device",
                      0);
  }
  throw DeviceError(std::string("the GPU failed while ") + action + ": " + cause);
}

}  // namespace

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  throw_failure(action, std::string(cudaGetErrorString(status)) + " (" + cudaGetErrorName(status) + ")",
                status == cudaErrorMemoryAllocation);
}

void check(cublasStatus_t status, const char* routine) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw_failure(routine, cublasGetStatusName(status), status == CUBLAS_STATUS_ALLOC_FAILED);
}

void check(cusolverStatus_t status, const char* routine) {
  if (status == CUSOLVER_STATUS_SUCCESS) return;
  throw_failure(routine, "cuSOLVER status " + std::to_string(status), status == CUSOLVER_STATUS_ALLOC_FAILED);
}

void refuse_after_fork() {
  [[maybe_unused]] static const int watching =
      pthread_atfork(nullptr, nullptr, [] { is_forked_child = true; });
  if (is_forked_child) {
    throw DeviceError(
        "CUDA cannot be used in a process forked after it started; spawn the process instead, or use the "
        "CPU");
  }
}

Rates rates_of(int index) {
  const auto attribute = [&](cudaDeviceAttr name) -> double {
    int value = 0;
    check(cudaDeviceGetAttribute(&value, name, index), "reading its properties");
    return value;
  };
  const double architecture =
      10 * attribute(cudaDevAttrComputeCapabilityMajor) + attribute(cudaDevAttrComputeCapabilityMinor);
  const double lanes = (architecture <= 80 ? 64 : 128) * attribute(cudaDevAttrMultiProcessorCount);
  // Clocks are in kHz. A lane multiplies and adds in one cycle, and memory moves data twice in one.
  const double float32 = 2e3 * lanes * attribute(cudaDevAttrClockRate);
  const double bytes =
      2e3 * attribute(cudaDevAttrMemoryClockRate) * attribute(cudaDevAttrGlobalMemoryBusWidth) / 8;
  const double float64 = float32 / std::max(attribute(cudaDevAttrSingleToDoublePrecisionPerfRatio), 1.0);
  const bool tensor_cores_are_faster = architecture == 80 || architecture == 90;
  // Some integrated GPUs report no memory clock.
  constexpr double kLeastBandwidth = 50e9;
  return {float64, float32, tensor_cores_are_faster ? 2 * float64 : float64,
          std::max(bytes, kLeastBandwidth)};
}

Context::Context(int index, const cudaDeviceProp& properties, int code_architecture)
    : index_(index),
      rates_(rates_of(index)),
      total_memory_(properties.totalGlobalMem),
      pose_{properties.multiProcessorCount, kLongestCall},
      largest_pitch_(properties.memPitch),
      has_tensor_cores_(code_architecture >= 80) {
  const CurrentDevice current(index);
  cudaMemPoolProps pool{};
  pool.allocType = cudaMemAllocationTypePinned;
  pool.location.type = cudaMemLocationTypeDevice;
  pool.location.id = index;
  check(cudaMemPoolCreate(&pool_, &pool), "creating a memory pool");
  try {
    // Otherwise the pool gives its memory back to the driver at every synchronisation.
    std::uint64_t threshold = std::numeric_limits<std::uint64_t>::max();
    check(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &threshold), "setting up the pool");
    check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "creating a stream");
  } catch (...) {
    cudaMemPoolDestroy(pool_);
    throw;
  }
}

std::unique_lock<std::recursive_mutex> Context::acquire() {
  refuse_after_fork();
  return std::unique_lock(mutex_);
}

std::size_t Context::pool_bytes(cudaMemPoolAttr attribute) {
  std::uint64_t bytes = 0;
  check(cudaMemPoolGetAttribute(pool_, attribute, &bytes), "measuring the pool");
  return bytes;
}

std::size_t Context::available_memory() {
  launch_chores();
  std::size_t unclaimed = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&unclaimed, &total), "measuring free memory");
  std::size_t available = std::min(unclaimed + pool_bytes(cudaMemPoolAttrReservedMemCurrent), total) -
                          pool_bytes(cudaMemPoolAttrUsedMemCurrent);
  for (const Cache& cache : caches_) available += cache.bytes;
  return available;
}

std::size_t Context::take_peak_memory() {
  wait();
  const std::size_t peak =
      std::max(pool_bytes(cudaMemPoolAttrUsedMemHigh), pool_bytes(cudaMemPoolAttrUsedMemCurrent));
  std::uint64_t reset = 0;
  check(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrUsedMemHigh, &reset), "measuring the pool");
  return peak;
}

std::size_t Context::release_idle_memory() {
  wait();
  const std::size_t before = pool_bytes(cudaMemPoolAttrReservedMemCurrent);
  check(cudaMemPoolTrimTo(pool_, 0), "emptying the pool");
  return before - pool_bytes(cudaMemPoolAttrReservedMemCurrent);
}

void* Context::allocate(std::size_t bytes) {
  if (bytes == 0) return nullptr;
  void* memory = nullptr;
  const auto attempt = [&] {
    const cudaError_t status = cudaMallocFromPoolAsync(&memory, bytes, pool_, stream_);
    if (status == cudaErrorMemoryAllocation) {
      cudaGetLastError();
      return false;
    }
    check(status, "allocating memory");
    return true;
  };
  if (bytes <= total_memory_) {
    if (attempt()) return memory;
    release_idle_memory();
    if (bytes >= kWorthRetrying && attempt()) return memory;
    // Caches go, the oldest first, if that can make room.
    while (!caches_.empty() && bytes <= available_memory()) {
      drop_cache(caches_.front().memory.get());
      release_idle_memory();
      if (attempt()) return memory;
    }
  }
  throw out_of_memory("cuda:" + std::to_string(index_), bytes, available_memory());
}

// Freeing fails only at exit, or after a fault that the next operation reports.
void Context::release(void* memory, std::size_t bytes) noexcept {
  if (memory == nullptr) return;
  if (chores_.count > 0 && bytes <= kLargestLateRelease && release_count_ < releases_.size()) {
    releases_[release_count_++] = memory;
    return;
  }
  queue_chores();
  cudaFreeAsync(memory, stream_);
}

void Context::drop_cache(const void* cache) {
  std::erase_if(caches_, [&](const Cache& held) { return held.memory.get() == cache; });
}

void Context::item_by_item(Size items, const std::function<void()>& work) {
  // A few items are as quick in one block, where they share a launch with the chores around them.
  constexpr Size kLeastItems = 8;
  constexpr Size kMostItems = 1 << 20;
  if (items < kLeastItems || items > kMostItems) return work();
  const auto finish = [this] {
    independent_items_ = 1;
    if (chores_.blocks > 1) queue_chores();
  };
  independent_items_ = items;
  try {
    work();
  } catch (...) {
    finish();
    throw;
  }
  finish();
}

void Context::hold_back(Chore chore) {
  const int blocks = chore.items == independent_items_ ? chore.items : 1;
  if (chores_.count == ChoreList::kCapacity || blocks != chores_.blocks) launch_chores();
  if (blocks > 1) chore.items = 1;
  chores_.blocks = blocks;
  chores_.chores[chores_.count++] = chore;
}

void Context::queue_chores() noexcept {
  if (chores_.count == 0) return;
  if (const cudaError_t status = run_chores(chores_, stream_); status != cudaSuccess) lost_chores_ = status;
  chores_.count = 0;
  while (release_count_ > 0) cudaFreeAsync(releases_[--release_count_], stream_);
}

void Context::launch_chores() {
  queue_chores();
  check(lost_chores_, "launching a kernel");
}

cudaStream_t Context::stream() {
  launch_chores();
  return stream_;
}

void Context::wait() { check(cudaStreamSynchronize(stream()), "running queued work"); }

cublasHandle_t Context::blas() {
  launch_chores();
  if (blas_ == nullptr) {
    cublasHandle_t handle = nullptr;
    check(cublasCreate(&handle), "starting cuBLAS");
    const cublasStatus_t status = cublasSetStream(handle, stream_);
    if (status != CUBLAS_STATUS_SUCCESS) cublasDestroy(handle);
    check(status, "starting cuBLAS");
    blas_ = handle;
  }
  return blas_;
}

cusolverDnHandle_t Context::solver() {
  launch_chores();
  if (solver_ == nullptr) {
    cusolverDnHandle_t handle = nullptr;
    check(cusolverDnCreate(&handle), "starting cuSOLVER");
    const cusolverStatus_t status = cusolverDnSetStream(handle, stream_);
    if (status != CUSOLVER_STATUS_SUCCESS) cusolverDnDestroy(handle);
    check(status, "starting cuSOLVER");
    solver_ = handle;
  }
  return solver_;
}

void* Context::host_workspace(std::size_t bytes) {
  if (bytes > host_workspace_bytes_) {
    if (host_workspace_ != nullptr) wait();
    void* larger = ::operator new(bytes, std::nothrow);
    if (larger == nullptr) throw out_of_memory("the host", bytes, 0);
    ::operator delete(std::exchange(host_workspace_, larger));
    host_workspace_bytes_ = bytes;
  }
  return host_workspace_;
}

}  // namespace krig::detail::cuda

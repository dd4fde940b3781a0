#pragma once

#include <cuda_runtime_api.h>

#include <array>
#include <cstddef>
#include <mutex>
#include <utility>

#include <vector>
#include "backend/backend.hpp"
#include "backend/cuda/chore.hpp"
#include "backend/cuda/current_device.hpp"
#include "backend/cuda/pose.hpp"

struct cublasContext;
struct cusolverDnContext;

namespace krig::detail::cuda {

// Throws OutOfMemory or DeviceError, naming the action, unless the status is success.
void check(cudaError_t status, const char* action);

// Throws DeviceError in the child of a fork, where CUDA does not work and a mutex may be held for ever.
void refuse_after_fork();

Rates rates_of(int index);

// One GPU's stream, memory pool and library handles. They are never destroyed, because static destructors
// can run after CUDA has unloaded. With one stream there is no event to get wrong.
class Context {
 public:
  // Holds the context for one operation.
  class Lock {
   public:
    explicit Lock(Context& context) : lock_(context.acquire()), device_(context.index_) {}

   private:
    std::unique_lock<std::recursive_mutex> lock_;
    CurrentDevice device_;
  };

  // code_architecture is the one that the kernels in use were compiled for, which may be below the GPU's.
  Context(int index, const cudaDeviceProp& properties, int code_architecture);

  int index() const { return index_; }
  const Rates& rates() const { return rates_; }
  std::size_t total_memory() const { return total_memory_; }
  Size multiprocessors() const { return pose_.multiprocessors; }
  // The estimated seconds that one launch or library call may take.
  double longest_call() const { return pose_.longest_call; }
  std::size_t largest_pitch() const { return largest_pitch_; }
  // Those that take TF32 and float64.
  bool has_tensor_cores() const { return has_tensor_cores_; }

  // These need a Lock.
  void swap_pose(Pose& pose) { std::swap(pose_, pose); }
  std::size_t available_memory();
  std::size_t take_peak_memory();
  std::size_t release_idle_memory();
  void* allocate(std::size_t bytes);
  void release(void* memory, std::size_t bytes) noexcept;
  void hold_cache(const std::shared_ptr<const void>& cache, std::size_t bytes) {
    caches_.push_back({cache, bytes});
  }
  void drop_cache(const void* cache);
  void item_by_item(Size items, const std::function<void()>& work);
  // The part of a chore's result that one block would compute: all of it, or an item within item_by_item().
  View block_share(const View& out) const { return out.batch == independent_items_ ? out.item(0) : out; }
  void hold_back(Chore chore);
  void wait();
  // Each of these three first launches the chores, so that what the caller queues comes after them.
  cudaStream_t stream();
  cublasContext* blas();
  cusolverDnContext* solver();
  // Pageable memory for cuSOLVER, which stays valid while work that uses it is queued.
  void* host_workspace(std::size_t bytes);

 private:
  std::unique_lock<std::recursive_mutex> acquire();
  std::size_t pool_bytes(cudaMemPoolAttr attribute);
  void queue_chores() noexcept;
  void launch_chores();

  int index_;
  Rates rates_;
  std::size_t total_memory_;
  Pose pose_;
  std::size_t largest_pitch_;
  bool has_tensor_cores_;
  std::recursive_mutex mutex_;
  cudaStream_t stream_ = nullptr;
  cudaMemPool_t pool_ = nullptr;
  cublasContext* blas_ = nullptr;
  cusolverDnContext* solver_ = nullptr;
  void* host_workspace_ = nullptr;
  std::size_t host_workspace_bytes_ = 0;
  struct Cache {
    std::shared_ptr<const void> memory;
    std::size_t bytes;
  };
  std::vector<Cache> caches_;
  Size independent_items_ = 1;
  ChoreList chores_;
  // Chores may be any caller's, so once some have failed to launch, no later result can be trusted.
  cudaError_t lost_chores_ = cudaSuccess;
  // Released memory that the chores may still use.
  std::array<void*, 32> releases_{};
  std::size_t release_count_ = 0;
};

// Pooled memory for the length of one operation. It is null for a count of 0.
template <class T>
class Scratch {
 public:
  Scratch(Context& context, Size count)
      : context_(context), bytes_(count * sizeof(T)), data_(static_cast<T*>(context.allocate(bytes_))) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { context_.release(data_, bytes_); }
  T* data() const { return data_; }

 private:
  Context& context_;
  std::size_t bytes_;
  T* data_;
};

}  // namespace krig::detail::cuda

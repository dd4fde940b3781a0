#pragma once

#include <array>
#include <cstddef>
#include <mutex>

#include "core/view.hpp"

namespace krig::detail {

// Host memory, aligned to 64 bytes. Released blocks are kept for reuse up to a bound.
class MemoryPool {
 public:
  struct Statistics {
    std::size_t in_use = 0;
    std::size_t idle = 0;
    std::size_t system_allocations = 0;
  };

  static MemoryPool& instance();

  // Throws OutOfMemory if the machine could not back the block.
  void* allocate(std::size_t bytes);
  void release(void* memory, std::size_t bytes) noexcept;

  std::size_t available();
  // As Backend::take_peak_memory and Backend::release_idle_memory.
  std::size_t take_peak();
  std::size_t release_idle();
  std::size_t idle_limit() const { return idle_limit_; }
  Statistics statistics();

 private:
  MemoryPool();
  void* allocate_from_system(std::size_t bytes, std::size_t capacity);
  void* pop(std::size_t size_class);
  void trim(std::size_t idle_bytes);

  const std::size_t idle_limit_;
  std::mutex mutex_;
  std::array<void*, 256> idle_lists_{};  // By size class; a block's first word points to the next
  Statistics statistics_;
  std::size_t peak_ = 0;
};

// An uninitialised array from the pool.
template <class T>
class Scratch {
 public:
  explicit Scratch(Size count)
      : bytes_(count * sizeof(T)),
        data_(count > 0 ? static_cast<T*>(MemoryPool::instance().allocate(bytes_)) : nullptr) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { MemoryPool::instance().release(data_, bytes_); }

  T* get() const { return data_; }
  T& operator[](Size index) const { return data_[index]; }
  View matrix(Size rows, Size cols) const {
    return {data_, sizeof(T) == 8 ? Real::f64 : Real::f32, rows, cols, std::max<Size>(rows, 1)};
  }

 private:
  std::size_t bytes_;
  T* data_;
};

}  // namespace krig::detail

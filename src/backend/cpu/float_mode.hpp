#pragma once

#include <cstdint>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace krig::detail {

// Sets this thread's floating-point control register for a scope.
class FloatMode {
 public:
  explicit FloatMode(std::uint64_t mode) : saved_(current()) { set(mode); }
  FloatMode(const FloatMode&) = delete;
  FloatMode& operator=(const FloatMode&) = delete;
  ~FloatMode() { set(saved_); }

  // kFlushing rounds to nearest, traps nothing, and takes denormals, which cost 100 cycles each, as zero.
#if defined(__x86_64__)
  static constexpr std::uint64_t kFlushing = 0x9fc0;
  static std::uint64_t current() { return _mm_getcsr(); }

 private:
  static void set(std::uint64_t mode) {
    constexpr std::uint64_t kFlags = 0x3f;  // Changing them would stall the pipeline
    const std::uint64_t now = current();
    if (((now ^ mode) & ~kFlags) != 0) _mm_setcsr((mode & ~kFlags) | (now & kFlags));
  }
#elif defined(__aarch64__)
  static constexpr std::uint64_t kFlushing = 1 << 24;
  static std::uint64_t current() {
    std::uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }

 private:
  static void set(std::uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#else
  static constexpr std::uint64_t kFlushing = 0;
  static std::uint64_t current() { return 0; }

 private:
  static void set(std::uint64_t) {}
#endif
  std::uint64_t saved_;
};

}  // namespace krig::detail

#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "krig/export.hpp"

namespace krig {

struct GpuInfo {
  int index = 0;
  std::string name{};
  int architecture = 0;    ///< 90 for compute capability 9.0
  std::size_t memory = 0;  ///< In bytes
  std::string problem{};   ///< Why krig cannot use it; empty if it can
};

/// The build and the hardware that it finds.
struct SystemInfo {
  std::string version{};
  std::string simd{};                ///< The instruction set of the fused CPU passes
  std::string blas{};                ///< The BLAS library and the kernels that it chose
  int threads = 1;                   ///< What Options::threads = 0 means here
  std::string cuda_architectures{};  ///< Those built; empty if the CUDA back end did not load
  std::string cuda_problem{};        ///< Why no GPU is listed
  std::vector<GpuInfo> gpus{};
  std::vector<std::string> warnings{};
};

/// "MAJOR.MINOR.PATCH".
KRIG_API std::string version();

/// Loads the CUDA back end, if there is one, to list the GPUs.
KRIG_API SystemInfo system_info();

/// krig keeps freed memory for its next call. This gives that back, on the host and on each GPU in use, and
/// returns its bytes. Every object stays valid. Throws DeviceError.
KRIG_API std::size_t release_idle_memory();

}  // namespace krig

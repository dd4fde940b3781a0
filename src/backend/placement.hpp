#pragma once

// Where, and in which precision, a kernel can be evaluated.

#include <string>
#include <vector>

#include "kernels/lowering.hpp"
#include "krig/matrix.hpp"

namespace krig::detail {

// Features this many lengthscales from the centre lose about 4 digits in float32.
inline constexpr double kFloatRange = 512;
inline constexpr const char* kNoGpuCode =
    "a custom kernel has no GPU code; make it with cuda_custom_kernel(), under nvcc";

// A centre for a kernel: the median of each column.
std::vector<double> centre_of(const MatrixRef& x);
bool lacks_gpu_code(const Kernel& kernel);
bool suits_float32(double variance);
// Why float32 cannot serve the kernel on features of that range; empty if it can.
std::string why_not_float32(const LoweredKernel& kernel, double range);

}  // namespace krig::detail

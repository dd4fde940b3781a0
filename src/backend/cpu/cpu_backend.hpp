#pragma once

#include <string>

namespace krig::detail {

// What `threads = 0` means here.
int default_threads();

// Advice if OpenBLAS's kernels for the processor `core` leave the instruction set `simd` unused; or empty.
std::string blas_kernel_warning(const std::string& core, const std::string& simd);

}  // namespace krig::detail

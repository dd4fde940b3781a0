#pragma once

#include <cublas_v2.h>
#include <cusolverDn.h>

#include "backend/cuda/context.hpp"

namespace krig::detail::cuda {

void check(cublasStatus_t status, const char* routine);
void check(cusolverStatus_t status, const char* routine);

}  // namespace krig::detail::cuda

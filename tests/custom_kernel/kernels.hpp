#pragma once

#include "krig/kernel.hpp"

namespace krig::test {

// 1 / (1 + r² / lengthscale²), which is also a rational quadratic.
Kernel gpu_cauchy(double lengthscale);
// An RBF whose variance is −1 at points beyond 5, so not a covariance.
Kernel gpu_indefinite();

}  // namespace krig::test

#pragma once

// What a user is told of a covariance matrix that is close to singular.

#include "backend/device_kernel.hpp"
#include "krig/summary.hpp"

namespace krig::detail {

// Rows of unlike size, such as outputs in different units, cost a Cholesky factor no digits. So where
// `estimate` would raise a warning, this judges the last pivots of a factor of n rows against their own
// diagonal entries. `features`, `noise` and the diagonal block `corner` belong to those last rows.
double conditioning_of(const DeviceKernel& kernel, const View& features, const View& noise,
                       const View& corner, Size n, double estimate);

// Adds a warning if the summary has jitter.
void warn_of_jitter(Summary& summary);
// Adds a warning if a matrix of this conditioning leaves few digits, and there is none yet.
void warn_of_conditioning(double conditioning, Real real, Summary& summary);
bool warns_of_conditioning(const Summary& summary);

}  // namespace krig::detail

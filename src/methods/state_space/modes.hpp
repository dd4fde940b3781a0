#pragma once

#include "methods/state_space/series_kernel.hpp"

namespace krig::detail {

// Whether modes_of() knows the leaf.
bool has_modes(const KernelNode& leaf);
// The modes that sum to a kernel, whose parameters have these values. Their states are not yet numbered.
// Throws Unsupported if they have over kMostStates states.
std::vector<Mode> modes_of(const Kernel& kernel, const Vector& parameters);

}  // namespace krig::detail

#pragma once

#include <cstddef>
#include <functional>

#include "krig/options.hpp"

namespace krig::bench {

// The calls so far, by any thread or library, to malloc and its relatives.
std::size_t heap_allocations();

// The bytes in use: resident on the host, where the peak starts afresh, or on a GPU.
double start_memory_watch(Device device);
// The most bytes in use up to the end of `work`. A GPU's are sampled, and only during it.
double peak_bytes(Device device, const std::function<void()>& work);

}  // namespace krig::bench

#pragma once

#include <cstddef>

#include "krig/options.hpp"

namespace krig::bench {

// The calls so far, by any thread or library, to malloc and its relatives.
std::size_t heap_allocations();

// Starts the peak afresh, and returns the bytes in use: resident on the host, or taken from a GPU's pool.
double start_memory_watch(Device device);
// The most bytes in use since then.
double peak_bytes(Device device);

}  // namespace krig::bench

#pragma once

// What this process may use of the machine, with the limits of its control group.

#include <cstddef>

namespace krig::detail {

int available_cores();
std::size_t machine_memory();
// What could be touched now without swapping. It reads a few small files.
std::size_t free_machine_memory();
// What `ulimit -v` and `ulimit -d` still allow.
std::size_t free_address_space();

}  // namespace krig::detail

#pragma once

#include <cstddef>
#include <new>
#include <string>

#include "krig/errors.hpp"

namespace krig::detail {

inline OutOfMemory out_of_memory(const std::string& place, std::size_t needed, std::size_t available) {
  return {"out of memory on " + place + ": " + std::to_string(needed) + " bytes are needed and " +
              std::to_string(available) +
              " are available; try float32 precision, the cg solver, fewer points or another device",
          needed};
}

// Runs a public entry point, so that a failed host allocation leaves it as a krig::Error.
template <class F>
decltype(auto) guarded(F&& work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    throw OutOfMemory("out of memory on the host; try fewer points or samples at a time", 0);
  }
}

}  // namespace krig::detail

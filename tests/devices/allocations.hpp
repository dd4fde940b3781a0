#pragma once

// This program stands between the library and its allocators, to count their blocks and make them fail.

#include <cstddef>

namespace krig::test {

enum class Memory { host, device };

// While it lives, this thread's allocation of that number, from 0, fails.
class FailingAllocation {
 public:
  FailingAllocation(Memory memory, long number);
  FailingAllocation(const FailingAllocation&) = delete;
  FailingAllocation& operator=(const FailingAllocation&) = delete;
  ~FailingAllocation();
  static bool has_happened();
};

// While it lives, this thread's allocations are neither failed nor numbered.
class FaultsPaused {
 public:
  FaultsPaused();
  FaultsPaused(const FaultsPaused&) = delete;
  FaultsPaused& operator=(const FaultsPaused&) = delete;
  ~FaultsPaused();
};

// The blocks from operator new, or from a GPU's pool, that have not been freed.
long live_blocks(Memory memory);

}  // namespace krig::test

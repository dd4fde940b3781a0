#pragma once

#include <dlfcn.h>

#include <string>

#include "support/devices.hpp"

namespace krig::test {

// gpusim, a CPU simulator of CUDA, counts calls and can pose as other hardware.
bool is_simulated();
// The total of the simulator's counters whose names start with `prefix`.
unsigned long simulator_count(const char* prefix);

#define KRIG_SKIP_WITHOUT_SIMULATOR()                                     \
  if (!::krig::test::is_simulated()) GTEST_SKIP() << "this needs gpusim"; \
  if (!::krig::test::is_rerun()) KRIG_SKIP_WITHOUT_GPU()

// Runs the current test again in a new process, with settings such as "GPUSIM_DEVICES=2", and expects it to
// pass. Returns what it printed.
std::string rerun_with(const std::string& settings);
bool is_rerun();

// A function of the simulator's CUDA runtime, as a program with CUDA code of its own would call it.
template <class... Arguments>
int call_runtime(const char* name, Arguments... arguments) {
  return reinterpret_cast<int (*)(Arguments...)>(dlsym(RTLD_DEFAULT, name))(arguments...);
}

}  // namespace krig::test

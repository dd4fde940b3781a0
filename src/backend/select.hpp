#pragma once

#include <string>

#include "backend/tuning.hpp"

namespace krig::detail {

// threads = 0 is one for each available core.
Backend& cpu_backend(int threads = 0);
// Loads the plug-in on first use. Throws DeviceError.
Backend& cuda_backend(int index = 0);

struct BackendChoice {
  Backend* backend;
  std::string reason;  // Empty unless the device was automatic
};

// An automatic device is the one that the cost model expects to finish first.
BackendChoice select_backend(Device device, int threads, const Workload& work);
inline BackendChoice select_backend(Device device, int threads, Size rows) {
  return select_backend(device, threads, Workload{rows});
}

}  // namespace krig::detail

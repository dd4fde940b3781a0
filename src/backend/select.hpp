#pragma once

#include <string>

#include "backend/backend.hpp"

namespace krig::detail {

// threads = 0 is one for each available core.
Backend& cpu_backend(int threads = 0);
// Loads the plug-in on first use. Throws DeviceError.
Backend& cuda_backend(int index = 0);

struct BackendChoice {
  Backend* backend;
  std::string reason;  // Empty unless the device was automatic
};

// The back end for dense work on `rows` points.
BackendChoice select_backend(Device device, int threads, Size rows);

}  // namespace krig::detail

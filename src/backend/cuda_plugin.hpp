#pragma once

#include <string>
#include <vector>

#include "backend/backend.hpp"
#include "krig/info.hpp"

namespace krig::detail {

// What libkrig_cuda.so offers. It links nothing of libkrig, so it may use only header-only parts of it.
class CudaPlugin {
 public:
  virtual ~CudaPlugin() = default;
  // The architectures that it has code for, such as "80, 90, PTX 90".
  virtual std::string architectures() const = 0;
  // Throws DeviceError, with the reason, if there is no driver or no GPU.
  virtual std::vector<GpuInfo> gpus() = 0;
  // Those of a listed GPU. Like gpus(), it starts nothing on the GPU.
  virtual Rates rates(int index) = 0;
  // The back ends that have been made.
  virtual std::vector<Backend*> opened() = 0;
  // One back end for each GPU, made on first use and never destroyed. Throws DeviceError.
  virtual Backend& open(int index) = 0;
};

// The plug-in exports this as extern "C". It returns null unless `version` is its own KRIG_VERSION.
using CudaPluginEntry = CudaPlugin* (*)(const char* version);
inline constexpr const char* kCudaPluginEntry = "krig_cuda_plugin";

}  // namespace krig::detail

// The entry point of libkrig_cuda.so: lists the GPUs, and opens those that this build has code for.

#include <algorithm>
#include <cstring>
#include <initializer_list>
#include <map>

#include "backend/cuda/cuda_backend.hpp"
#include "backend/cuda_plugin.hpp"
#include "krig/errors.hpp"

namespace krig::detail::cuda {
namespace {

constexpr std::initializer_list<int> kMachineCode = {KRIG_CUDA_MACHINE_CODE};
constexpr std::initializer_list<int> kPtx = {KRIG_CUDA_PTX};

std::string built_architectures() {
  std::string text;
  for (const int built : kMachineCode) text += ", " + std::to_string(built);
  for (const int built : kPtx) text += ", PTX " + std::to_string(built);
  return text.substr(2);
}

// Machine code runs on later minor versions of its architecture, and PTX on all later ones.
// Asking CUDA instead would start a context on every GPU that is listed.
bool has_code_for(int architecture) {
  const auto precedes = [&](int built) { return built <= architecture; };
  const auto is_akin = [&](int built) { return precedes(built) && built / 10 == architecture / 10; };
  return std::ranges::any_of(kMachineCode, is_akin) || std::ranges::any_of(kPtx, precedes);
}

std::string missing_code(const GpuInfo& gpu) {
  const std::string architecture = std::to_string(gpu.architecture);
  return "cuda:" + std::to_string(gpu.index) + " (" + gpu.name + ") has architecture " + architecture +
         ", but krig was built for " + built_architectures() +
         "; rebuild with -DCMAKE_CUDA_ARCHITECTURES=" + architecture;
}

int count_gpus() {
  refuse_after_fork();
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess && count > 0) return count;
  cudaGetLastError();
  if (status == cudaSuccess || status == cudaErrorNoDevice) throw DeviceError("no CUDA GPU was found");
  if (status == cudaErrorInsufficientDriver || status == cudaErrorStubLibrary) {
    throw DeviceError("there is no NVIDIA driver, or it is too old for CUDA " +
                      std::to_string(CUDART_VERSION / 1000) + "." +
                      std::to_string(CUDART_VERSION % 1000 / 10));
  }
  throw DeviceError(std::string("CUDA did not start: ") + cudaGetErrorString(status));
}

cudaDeviceProp properties_of(int index) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, index), "reading its properties");
  return properties;
}

GpuInfo describe_gpu(int index, const cudaDeviceProp& properties) {
  GpuInfo gpu{index, properties.name, 10 * properties.major + properties.minor, properties.totalGlobalMem};
  if (!has_code_for(gpu.architecture)) {
    gpu.problem = missing_code(gpu);
  } else if (properties.memoryPoolsSupported == 0) {
    gpu.problem = "cuda:" + std::to_string(index) + " (" + gpu.name + ") does not support CUDA memory pools";
  }
  return gpu;
}

// Loading a kernel also finds what the lists cannot, such as PTX that is too new for the driver.
int loaded_architecture(const GpuInfo& gpu) {
  const CurrentDevice current(gpu.index);
  int architecture = 0;
  const cudaError_t status = probe_kernels(architecture);
  if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorInvalidDeviceFunction ||
      status == cudaErrorUnsupportedPtxVersion || status == cudaErrorJitCompilationDisabled ||
      status == cudaErrorJitCompilerNotFound) {
    cudaGetLastError();
    throw DeviceError(missing_code(gpu) + " (" + cudaGetErrorString(status) + ")");
  }
  check(status, "loading krig's kernels");
  return architecture;
}

class Plugin final : public CudaPlugin {
 public:
  std::string architectures() const override { return built_architectures(); }

  std::vector<GpuInfo> gpus() override {
    std::vector<GpuInfo> found;
    for (int index = 0, count = count_gpus(); index < count; ++index) {
      found.push_back(describe_gpu(index, properties_of(index)));
    }
    return found;
  }

  Rates rates(int index) override { return rates_of(index); }

  std::vector<Backend*> opened() override {
    refuse_after_fork();
    const std::lock_guard lock(mutex_);
    std::vector<Backend*> found;
    for (auto& [index, backend] : backends_) found.push_back(&backend);
    return found;
  }

  Backend& open(int index) override {
    refuse_after_fork();
    const std::lock_guard lock(mutex_);
    if (const auto known = backends_.find(index); known != backends_.end()) return known->second;
    const int count = count_gpus();
    if (index < 0 || index >= count) {
      throw DeviceError("there is no GPU cuda:" + std::to_string(index) +
                        "; the last one is cuda:" + std::to_string(count - 1));
    }
    const cudaDeviceProp properties = properties_of(index);
    const GpuInfo gpu = describe_gpu(index, properties);
    if (!gpu.problem.empty()) throw DeviceError(gpu.problem);
    return backends_.try_emplace(index, index, properties, loaded_architecture(gpu)).first->second;
  }

 private:
  std::mutex mutex_;
  std::map<int, CudaBackend> backends_;
};

}  // namespace
}  // namespace krig::detail::cuda

extern "C" KRIG_API krig::detail::CudaPlugin* krig_cuda_plugin(const char* version) {
  if (std::strcmp(version, KRIG_VERSION) != 0) return nullptr;
  static auto* const plugin = new krig::detail::cuda::Plugin;
  return plugin;
}

extern "C" KRIG_API void krig_cuda_swap_pose(krig::detail::Backend& backend, krig::detail::cuda::Pose& pose) {
  static_cast<krig::detail::cuda::CudaBackend&>(backend).swap_pose(pose);
}

#include "backend/select.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>

#include "backend/cpu/blas.hpp"
#include "backend/cpu/machine.hpp"
#include "backend/cpu/simd.hpp"
#include "backend/cuda_plugin.hpp"
#include "krig/errors.hpp"
#include "krig/info.hpp"

namespace krig::detail {
namespace {

constexpr const char* kPluginFile = "libkrig_cuda.so";

// Below this, loading CUDA and opening a GPU take longer than a whole fit on the CPU.
constexpr Size kRowsForGpu = 1024;

struct LoadedPlugin {
  CudaPlugin* plugin = nullptr;
  std::string problem;
};

// Found when the library loads, since a relative path is lost when the process changes directory.
const std::filesystem::path& plugin_beside_library() {
  static const auto* const path = [] {
    Dl_info library{};
    std::error_code error;
    const bool found = dladdr(static_cast<const void*>(&kRowsForGpu), &library) != 0;
    const auto file = std::filesystem::canonical(found ? library.dli_fname : "", error);
    return new std::filesystem::path(error ? "" : file.parent_path() / kPluginFile);
  }();
  return *path;
}
[[maybe_unused]] const std::filesystem::path& plugin_path_at_load = plugin_beside_library();

LoadedPlugin load_plugin() {
  std::error_code error;
  const bool beside = std::filesystem::exists(plugin_beside_library(), error);
  void* library = dlopen(beside ? plugin_beside_library().c_str() : kPluginFile, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    const std::string reason = dlerror();
    if (reason.starts_with(std::string(kPluginFile) + ": cannot open")) {
      return {nullptr, "this installation has no CUDA back end (" + std::string(kPluginFile) +
                           " was not found); build krig with the CUDA Toolkit"};
    }
    return {nullptr, "the CUDA back end did not load: " + reason};
  }
  const auto entry = reinterpret_cast<CudaPluginEntry>(dlsym(library, kCudaPluginEntry));
  CudaPlugin* plugin = entry == nullptr ? nullptr : entry(KRIG_VERSION);
  if (plugin != nullptr) return {plugin, ""};
  return {nullptr, std::string(kPluginFile) + " does not belong to krig " KRIG_VERSION "; reinstall both"};
}

// Throws DeviceError.
CudaPlugin& cuda_plugin() {
  static std::atomic<pid_t> owner = 0;  // The process that is loading the plug-in, or has loaded it
  pid_t first = 0;
  if (!owner.compare_exchange_strong(first, getpid()) && first != getpid()) {
    throw DeviceError(
        "CUDA cannot be used in a process forked after CUDA was loaded; start the process with "
        "spawn or exec, or use the CPU");
  }
  static const auto* const loaded = new LoadedPlugin(load_plugin());
  if (loaded->plugin != nullptr) return *loaded->plugin;
  owner = 0;
  throw DeviceError(loaded->problem);
}

}  // namespace

Backend& cuda_backend(int index) { return cuda_plugin().open(index); }

BackendChoice select_backend(Device device, int threads, Size rows) {
  Backend& cpu = cpu_backend(threads);
  if (device.kind() == Device::Kind::cpu) return {&cpu, ""};
  if (device.kind() == Device::Kind::cuda) return {&cuda_backend(device.index()), ""};
  if (rows < kRowsForGpu) {
    return {&cpu, "the CPU is used for fewer than " + std::to_string(kRowsForGpu) + " rows"};
  }
  try {
    return {&cuda_backend(0), "a GPU is used for " + std::to_string(kRowsForGpu) + " rows or more"};
  } catch (const DeviceError& error) {
    return {&cpu, error.what()};
  } catch (const OutOfMemory& error) {
    return {&cpu, error.what()};
  }
}

}  // namespace krig::detail

namespace krig {

std::string version() { return KRIG_VERSION; }

SystemInfo system_info() {
  SystemInfo info{.version = version(),
                  .simd = detail::cpu::simd_name(),
                  .blas = detail::blas::description() + " (" + detail::blas::core_name() + " kernels)",
                  .threads = std::min(detail::available_cores(), detail::blas::max_callers())};
  const std::string warning = detail::blas::kernel_warning(detail::blas::core_name(), info.simd);
  if (!warning.empty()) info.warnings.push_back(warning);
  try {
    detail::CudaPlugin& plugin = detail::cuda_plugin();
    info.cuda_architectures = plugin.architectures();
    info.gpus = plugin.gpus();
  } catch (const DeviceError& error) {
    info.cuda_problem = error.what();
  }
  return info;
}

}  // namespace krig

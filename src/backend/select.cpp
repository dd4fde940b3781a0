#include "backend/select.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <unistd.h>

#include <atomic>
#include <cmath>
#include <filesystem>
#include <optional>

#include "backend/cpu/blas.hpp"
#include "backend/cpu/machine.hpp"
#include "backend/cpu/simd.hpp"
#include "backend/cuda_plugin.hpp"
#include "krig/errors.hpp"
#include "krig/info.hpp"

namespace krig::detail {
namespace {

constexpr const char* kPluginFile = "libkrig_cuda.so";

// The estimates are rough, so a GPU must seem this much quicker than the CPU.
constexpr double kGpuMargin = 1.5;

std::atomic<bool> has_opened_gpu = false;

struct LoadedPlugin {
  CudaPlugin* plugin = nullptr;
  std::string problem;
};

// Found when the library loads, since a relative path is lost when the process changes directory.
const std::filesystem::path& plugin_beside_library() {
  static const auto* const path = [] {
    Dl_info library{};
    std::error_code error;
    const bool found = dladdr(static_cast<const void*>(&kGpuMargin), &library) != 0;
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
    const bool lacks_library = reason.starts_with("libcu") || reason.starts_with("libnv");
    return {nullptr,
            "the CUDA back end did not load: " + reason +
                (lacks_library ? "; install the CUDA Toolkit, or in Python the extra krig[cuda]" : "")};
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

struct GpuEstimate {
  int index;
  double seconds;
};

// It opens no GPU. Throws DeviceError if none can be used.
GpuEstimate quickest_gpu(const Workload& work) {
  CudaPlugin& plugin = cuda_plugin();
  const std::vector<Backend*> opened = plugin.opened();
  const std::vector<GpuInfo> gpus = plugin.gpus();
  std::optional<GpuEstimate> best;
  for (const GpuInfo& gpu : gpus) {
    if (!gpu.problem.empty()) continue;
    const auto open = std::ranges::find(opened, Device::cuda(gpu.index), &Backend::device);
    const double seconds = open != opened.end() ? CostModel(**open, work).seconds(work)
                                                : CostModel(Device::Kind::cuda, plugin.rates(gpu.index),
                                                            static_cast<double>(gpu.memory))
                                                          .seconds(work) +
                                                      CostModel::kStartUpSeconds;
    if (!best || seconds < best->seconds) best = {gpu.index, seconds};
  }
  if (!best) throw DeviceError(gpus.front().problem);
  return *best;
}

std::string in_words(double seconds) {
  if (!std::isfinite(seconds)) return "more than the free memory";
  return seconds < 10 ? fmt::format("{:.2g} s", seconds) : fmt::format("{:.0f} s", seconds);
}

}  // namespace

Backend& cuda_backend(int index) {
  Backend& gpu = cuda_plugin().open(index);
  has_opened_gpu = true;
  return gpu;
}

BackendChoice select_backend(Device device, int threads, const Workload& work) {
  Backend& cpu = cpu_backend(threads);
  if (device.kind() == Device::Kind::cpu) return {&cpu, ""};
  if (device.kind() == Device::Kind::cuda) return {&cuda_backend(device.index()), ""};

  const double on_cpu = CostModel(cpu, work).seconds(work);
  const double least = has_opened_gpu ? CostModel::least_gpu_seconds() : CostModel::kStartUpSeconds;
  if (on_cpu <= kGpuMargin * least) {
    return {&cpu, has_opened_gpu ? "the work is too small to gain from a GPU"
                                 : "the work is too small to repay starting a GPU"};
  }
  try {
    GpuEstimate best = quickest_gpu(work);
    Backend* chosen = &cpu;
    if (kGpuMargin * best.seconds < on_cpu) {
      // Only an open GPU says how much of its memory is free.
      Backend& gpu = cuda_backend(best.index);
      best.seconds = CostModel(gpu, work).seconds(work);
      if (kGpuMargin * best.seconds < on_cpu) chosen = &gpu;
    }
    return {chosen, fmt::format("the work is estimated at {} on the CPU and {} on cuda:{}", in_words(on_cpu),
                                in_words(best.seconds), best.index)};
  } catch (const DeviceError& error) {
    return {&cpu, error.what()};
  } catch (const OutOfMemory& error) {
    return {&cpu, error.what()};
  }
}

}  // namespace krig::detail

namespace krig {

std::string version() { return KRIG_VERSION; }

std::size_t release_idle_memory() {
  std::size_t bytes = detail::cpu_backend().release_idle_memory();
  if (!detail::has_opened_gpu) return bytes;
  for (detail::Backend* gpu : detail::cuda_plugin().opened()) bytes += gpu->release_idle_memory();
  return bytes;
}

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

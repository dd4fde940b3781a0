#pragma once

// `krig info --check`: the same work on a GPU and on the CPU, through the public API.

#include <algorithm>
#include <string>
#include <vector>

#include "krig/info.hpp"
#include "krig/matrix.hpp"
#include "krig/options.hpp"

namespace krig::cli {

struct Comparison {
  std::string work;
  Precision precision;
  double cpu_seconds = 0;  // Of one warm call
  double gpu_seconds = 0;
  double difference = 0;  // The largest, as a share of the largest entry of its result
  double allowed = 0;
  std::string problem{};  // The error that the work threw on the GPU

  bool passed() const { return problem.empty() && difference <= allowed; }
};

struct GpuCheck {
  GpuInfo gpu;
  Index rows = 0;
  std::vector<Comparison> comparisons{};

  auto failures() const { return std::ranges::count(comparisons, false, &Comparison::passed); }
};

// Doubles the rows for as long as every comparison passes and the work stays short, and returns the last
// round. It takes the device, threads, seed and precision from `options`; an automatic precision means both.
// Throws DeviceError if the GPU does not open.
GpuCheck check_gpu(const Options& options);

}  // namespace krig::cli

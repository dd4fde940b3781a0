#include "harness.hpp"

#include <benchmark/benchmark.h>
#include <hwy/targets.h>

#include <algorithm>
#include <cmath>
#include <ctime>
#include <iostream>
#include <numbers>
#include <sstream>
#include <vector>

#include "floors.hpp"
#include "io/table/table.hpp"
#include "krig/info.hpp"
#include "memory_use.hpp"

namespace krig::bench {
namespace {

struct Workload {
  void (*run)(Case&);
  std::vector<std::string> sizes;
};

std::map<std::string, Workload>& all_workloads() {
  static std::map<std::string, Workload> workloads;
  return workloads;
}

// A longer call varies too little to be worth a median of three.
constexpr double kLongCallSeconds = 5;

clockid_t timing_clock = CLOCK_MONOTONIC;
bool has_failed = false;

double seconds_now() {
  timespec now{};
  clock_gettime(timing_clock, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

// The times of repeated calls, and the fewest heap allocations that one made.
struct Calls {
  std::vector<double> seconds;
  double total = 0;
  std::size_t allocations = SIZE_MAX;

  void add_for(double duration, const Timed& timed) {
    for (const double end = total + duration; total <= end; total += seconds.back()) {
      if (timed.prepare) timed.prepare();
      const std::size_t before = heap_allocations();
      const double start = seconds_now();
      timed.run();
      const double elapsed = seconds_now() - start;
      allocations = std::min(allocations, heap_allocations() - before);
      seconds.push_back(elapsed);
    }
  }
  double median_ms() {
    std::ranges::sort(seconds);
    return (seconds[seconds.size() / 2] + seconds[(seconds.size() - 1) / 2]) * 500;
  }
};

// Case::measure() repeats the work itself, so that a slow set-up runs once and the time is a median.
void register_case(const std::string& name, const Options& options, const std::string& data, double seconds) {
  const auto workload = all_workloads().find(name.substr(0, name.find('/')));
  if (workload == all_workloads().end()) throw std::runtime_error("there is no workload for " + name);
  const auto run = [=](benchmark::State& state) {
    try {
      Case one(name, options, data, seconds);
      workload->second.run(one);
      while (state.KeepRunning()) state.SetIterationTime(one.counters["ms"] / 1e3);
      for (const auto& [key, value] : one.counters) {
        if (std::isfinite(value)) state.counters[key] = value;
      }
    } catch (const std::exception& error) {
      has_failed = true;
      state.SkipWithError(error.what());
    }
  };
  benchmark::RegisterBenchmark(name.c_str(), run)
      ->Iterations(1)
      ->UseManualTime()
      ->Unit(benchmark::kMillisecond);
}

void describe_machine() {
  const SystemInfo info = system_info();
  std::cout << "simd=" << info.simd << "\nblas=" << info.blas << "\ncores=" << info.threads << '\n';
  const std::string problem = info.gpus.empty() ? info.cuda_problem : info.gpus[0].problem;
  if (problem.empty()) {
    std::cout << "gpu=" << info.gpus[0].name << "\ngpu_memory=" << info.gpus[0].memory << '\n';
  } else {
    std::cout << "gpu_problem=" << problem << '\n';
  }
  for (const std::string& warning : info.warnings) std::cout << "warning=" << warning << '\n';
}

int run_benchmarks(const std::vector<std::string>& arguments) {
  if (arguments == std::vector<std::string>{"--describe"}) {
    describe_machine();
    return 0;
  }
  std::map<std::string, std::string> flags{
      {"--case", ""},     {"--device", "cpu"}, {"--precision", "float64"}, {"--threads", "1"},
      {"--seconds", "1"}, {"--data", ""},      {"--clock", "wall"}};
  for (const std::string& argument : arguments) {
    const std::size_t equals = argument.find('=');
    if (equals == std::string::npos || !flags.contains(argument.substr(0, equals))) {
      std::cerr << "usage: krig_bench --describe | [--benchmark_filter=REGEX]";
      for (const auto& [name, value] : flags) std::cerr << " [" << name << "=" << value << "]";
      std::cerr << '\n';
      return 2;
    }
    flags[argument.substr(0, equals)] = argument.substr(equals + 1);
  }
  const Options options{.device = Device::parse(flags["--device"]),
                        .precision = parse_precision(flags["--precision"]),
                        .threads = std::stoi(flags["--threads"])};
  if (options.device == Device::automatic()) throw std::runtime_error("--device must be cpu or cuda");
  if (flags["--clock"] == "cpu" && options.threads == 1 && options.device == Device::cpu()) {
    timing_clock = CLOCK_THREAD_CPUTIME_ID;
  }
  const auto add = [&](const std::string& name) {
    register_case(name, options, flags["--data"], std::stod(flags["--seconds"]));
  };
  if (!flags["--case"].empty()) {
    add(flags["--case"]);
  } else {
    for (const auto& [name, workload] : all_workloads()) {
      for (const std::string& sizes : workload.sizes) {
        if (!sizes.starts_with("data:") || !flags["--data"].empty()) add(name + "/" + sizes);
      }
    }
  }
  benchmark::RunSpecifiedBenchmarks();
  return has_failed ? 1 : 0;
}

}  // namespace

Case::Case(const std::string& name, Options settings, std::string data_folder, double seconds)
    : options(std::move(settings)),
      data(std::move(data_folder)),
      seconds_(seconds),
      memory_before_(start_memory_watch(options.device)) {
  std::istringstream parts(name);
  for (std::string part; std::getline(parts, part, '/');) {
    const std::size_t colon = part.find(':');
    if (colon != std::string::npos) parts_[part.substr(0, colon)] = part.substr(colon + 1);
  }
  // "bits:256" holds krig's own loops to vectors of that width.
  const Index bits = size("bits", 512);
  if (bits < 512) hwy::DisableTargets(HWY_AVX3 | (bits < 256 ? HWY_AVX2 : 0));
}

std::string Case::text(const std::string& key, const std::string& otherwise) const {
  return parts_.contains(key) ? parts_.at(key) : otherwise;
}

Index Case::size(const std::string& key, Index otherwise) const {
  return parts_.contains(key) ? std::stoll(parts_.at(key)) : otherwise;
}

Matrix Case::read_table(const std::string& file) const {
  if (data.empty()) throw std::runtime_error("it needs --data, a folder that holds " + file);
  const detail::Table table = detail::Table::read(data + "/" + file);
  Matrix numbers(table.rows(), table.columns());
  for (Index i = 0; i < numbers.rows(); ++i) {
    for (Index j = 0; j < numbers.cols(); ++j) numbers(i, j) = std::stod(table.text(i, j));
  }
  return numbers;
}

void Case::measure_once(const std::function<double()>& work, const Work& prepare) {
  Calls call;
  double check = 0;
  call.add_for(0, {[&] { check = work(); }, prepare});
  counters["ms"] = call.median_ms();
  counters["check"] = check;
  counters["peak_mb"] = (peak_bytes(options.device) - memory_before_) / 1e6;
}

void Case::measure(const std::function<double()>& work, const Work& prepare,
                   const std::function<Timed()>& make_floor) {
  measure_once(work, prepare);  // The warm-up
  if (seconds_ == 0) return;

  const Timed timed{[&] { work(); }, prepare};
  Calls calls;
  const std::size_t least = counters["ms"] > 1e3 * kLongCallSeconds ? 1 : 3;
  const Timed floor = make_floor && options.device == Device::cpu() ? make_floor() : Timed{};
  Calls floors;
  // In bursts, so that neither side always finds the other's data in the caches.
  const double burst = options.threads == 1 ? 0.02 : 0.2;
  do {
    if (floor.run) {
      const FloorThreads threads(options.threads);
      floors.add_for(burst, floor);
    }
    calls.add_for(burst, timed);
  } while (calls.seconds.size() < least || calls.total < seconds_);
  counters["ms"] = calls.median_ms();
  counters["least_ms"] = calls.seconds.front() * 1e3;
  counters["allocations"] = static_cast<double>(calls.allocations);
  if (floor.run) counters["floor_ms"] = floors.median_ms();
}

bool add_workload(const std::string& name, void (*workload)(Case&),
                  std::initializer_list<const char*> sizes) {
  all_workloads()[name] = {workload, {sizes.begin(), sizes.end()}};
  return true;
}

// SplitMix64, then Box and Muller's transform of its two halves.
Matrix normal_matrix(Index rows, Index cols, std::uint64_t seed, double deviation) {
  Matrix result(rows, cols);
  for (Index k = 0; k < rows * cols; ++k) {
    std::uint64_t z = ((seed << 40) + k + 1) * 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    z ^= z >> 31;
    const double radius = std::sqrt(-2 * std::log((static_cast<double>(z >> 32) + 0.5) * 0x1p-32));
    const double angle = 2 * std::numbers::pi * static_cast<double>(z & 0xffffffff) * 0x1p-32;
    result(k / cols, k % cols) = deviation * radius * std::cos(angle);
  }
  return result;
}

Sample::Sample(Index n, Index d, std::uint64_t seed)
    : x(normal_matrix(n, d, 2 * seed, 0.5)),
      y(x.rowwise().sum().array().sin() + normal_matrix(n, 1, 2 * seed + 1, 0.2).col(0).array()) {}

}  // namespace krig::bench

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  try {
    return krig::bench::run_benchmarks({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << "krig_bench: " << error.what() << '\n';
    return 1;
  }
}

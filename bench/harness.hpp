#pragma once

// What the workloads of krig_bench share. A case's name is its workload and its sizes, such as
// "step/n:512/d:8", from which cases.py builds the same problem for the peers.

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <string>

#include "krig/matrix.hpp"
#include "krig/options.hpp"

namespace krig::bench {

using Work = std::function<void()>;

// `prepare` runs untimed before each call of `run`.
struct Timed {
  Work run{};
  Work prepare{};
};

// One run of a workload.
class Case {
 public:
  Case(const std::string& name, Options settings, std::string data_folder, double seconds);

  // The text after "key:" in the name.
  std::string text(const std::string& key, const std::string& otherwise = "") const;
  Index size(const std::string& key, Index otherwise = 0) const;
  // The numbers of a table in the folder of data sets.
  Matrix read_table(const std::string& file) const;

  // Sets the counters ms, peak_mb, allocations and check, which is what `work` returns: a number that peers
  // must reproduce, or NaN. On the CPU, floor_ms is for the work from `make_floor`, timed in turn with it.
  // The first call warms up and is not timed, except that --seconds=0 makes no other.
  void measure(const std::function<double()>& work, const Work& prepare = {},
               const std::function<Timed()>& make_floor = {});
  // One call, which sets ms, peak_mb and check. For work whose time is of no interest, or that is warm
  // already.
  void measure_once(const std::function<double()>& work, const Work& prepare = {});

  Options options;
  std::string data;  // The folder of data sets, or empty
  std::map<std::string, double> counters;

 private:
  std::map<std::string, std::string> parts_;
  double seconds_;
  double memory_before_;
};

// Registers a workload with the cases that run unless --case names another. It returns true, for use in a
// static initialiser.
bool add_workload(const std::string& name, void (*workload)(Case&), std::initializer_list<const char*> sizes);

// Normal numbers from a counter, so that any language can make the same ones.
Matrix normal_matrix(Index rows, Index cols, std::uint64_t seed, double deviation);

// Inputs are N(0, 0.5²), and y = sin(Σx) + N(0, 0.2²).
struct Sample {
  Sample(Index n, Index d, std::uint64_t seed);
  Matrix x;
  Vector y;
};

}  // namespace krig::bench

#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "krig/export.hpp"
#include "krig/iterative.hpp"

namespace krig {

/// Where to compute.
class KRIG_API Device {
 public:
  enum class Kind { automatic, cpu, cuda };

  /// The GPU that is estimated to finish first, if one works and beats the CPU, and otherwise the CPU.
  static Device automatic() { return {Kind::automatic, 0}; }
  static Device cpu() { return {Kind::cpu, 0}; }
  /// Never falls back: using it throws DeviceError if that GPU does not work.
  static Device cuda(int index = 0) { return {Kind::cuda, index}; }
  /// Reads "auto", "cpu", "cuda" or "cuda:N". Throws InvalidArgument.
  static Device parse(std::string_view text);

  Kind kind() const { return kind_; }
  int index() const { return index_; }
  /// "auto", "cpu" or "cuda:N".
  std::string to_string() const;
  bool operator==(const Device&) const = default;

 private:
  Device(Kind kind, int index) : kind_(kind), index_(index) {}
  Kind kind_;
  int index_;
};

/// The type of the large matrices. Inputs, parameters, final sums and results are always double.
/// `automatic` is float64, or what a loaded model was saved with.
enum class Precision { automatic, float64, float32 };

/// How to solve with the covariance matrix. For a loaded model `automatic` is what it was saved with.
/// `kronecker` needs a product kernel on a complete grid, or complete data on several outputs.
/// `state_space` needs one input, and a kernel built from half-integer Matérns, `cosine`, `periodic`,
/// `linear`, `constant` and `white`. It is exact, takes O(n), and runs on the CPU.
enum class Solver { automatic, cholesky, cg, kronecker, state_space };

/// "auto", "float64", "float32"; "auto", "cholesky", "cg", "kronecker", "state-space".
KRIG_API std::string to_string(Precision precision);
KRIG_API std::string to_string(Solver solver);
/// The inverses of to_string. They throw InvalidArgument.
KRIG_API Precision parse_precision(std::string_view text);
KRIG_API Solver parse_solver(std::string_view text);

/// One report from long work.
struct Progress {
  std::string stage{};    ///< What is being done, in words
  std::int64_t step = 0;  ///< Evaluations or iterations so far in this stage
  double fraction = 0;    ///< An estimate of how much of the stage is done, from 0 to 1
  double value = 0;       ///< What the stage drives: a log likelihood, a residual or an acquisition value
  /// Before work that is estimated to take over a minute, one report has the stage "estimating" and these
  /// two.
  double seconds = 0;
  std::string advice{};  ///< The estimate in words, and what would be quicker
};

/// Called on the caller's thread. Returning false stops the work with Cancelled.
using ProgressCallback = std::function<bool(const Progress&)>;

struct Options {
  Device device = Device::automatic();
  Precision precision = Precision::automatic;
  Solver solver = Solver::automatic;
  int threads = 0;         ///< The most CPU threads to use; 0 is one for each available core
  std::uint64_t seed = 0;  ///< For every random choice; the same seed gives the same result
  /// Used during the call that takes these options, and not kept.
  ProgressCallback progress{};
  IterativeOptions iterative{};  ///< For Solver::cg
};

}  // namespace krig

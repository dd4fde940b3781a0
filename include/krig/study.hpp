#pragma once

// A whole optimisation campaign. docs/studies.md explains it.

#include <filesystem>
#include <map>
#include <string_view>

#include "krig/space.hpp"

namespace krig {

namespace detail {
struct StudyState;
}

/// What a study expects of an outcome without its noise, with a 95% interval.
struct Estimate {
  double mean = 0;
  double lower = 0;
  double upper = 0;
};

/// One experiment.
struct Trial {
  enum class State { pending, complete, failed, withdrawn };

  std::map<std::string, double> values{};       ///< The inputs that are numbers
  std::map<std::string, std::string> labels{};  ///< Those that are categories
  std::map<std::string, double> outcomes{};
  State state = State::pending;
  Index id = -1;         ///< Its place in Study::trials(), or −1 for one that is made by hand
  Index candidate = -1;  ///< The row of Space::candidates that was suggested, or −1
  /// From ask(), best() and pareto_front(), once two trials are complete.
  std::map<std::string, Estimate> predicted{};
};

struct StudyOptions {
  /// The names of the objectives; from 1 to 16 in all.
  std::vector<std::string> maximize{};
  std::vector<std::string> minimize{};
  /// Limits on outcomes, such as "impurity <= 2" or "6 <= pH <= 8".
  std::vector<std::string> require{};
  std::uint64_t seed = 0;
  Index initial_trials = 0;  ///< The size of the space-filling design; 0 is from 5 to 10, by the variables
  bool exact = false;        ///< The outcomes have no noise
  /// If positive, suggestions are rounded to this many digits of each range, and stay feasible.
  int digits = 0;
};

/// Suggests experiments and learns from their outcomes. Its suggestions depend only on its space, options and
/// trials. Threads may share it, and a method that throws changes nothing.
class KRIG_API Study {
 public:
  /// `options` say where the models compute. Throws InvalidArgument, naming a wrong variable or the
  /// constraints that conflict.
  Study(Space space, StudyOptions study_options, const Options& options = {});
  Study(Study&&) noexcept;
  Study& operator=(Study&&) noexcept;
  ~Study();

  /// The next `count` experiments, at most 1,024. They are pending until they are told. A finite space may
  /// have fewer left; with none it throws Exhausted.
  std::vector<Trial> ask(Index count = 1);
  /// Records the outcomes of a pending trial, with its inputs as they really were, or of a new one. If an
  /// outcome is not finite, the trial failed. Throws InvalidArgument for a missing input or outcome, or a
  /// trial that was told before.
  void tell(const Trial& trial, const std::map<std::string, double>& outcomes);
  /// Ends a pending trial that will not be run, without counting it as failed.
  void withdraw(const Trial& trial);
  /// Appends a trial in any state, such as a row of an earlier campaign.
  void add(const Trial& trial);

  std::vector<Trial> trials() const;
  /// The complete trials that meet the limits and that no other beats in every objective, from the best in
  /// the first objective down. An objective with noise is judged by its model's mean.
  std::vector<Trial> pareto_front() const;
  /// The first of those, or nothing. Throws Unsupported if there are several objectives.
  std::optional<Trial> best() const;
  /// Whether ask() has no point left.
  bool is_exhausted() const;

  const Space& space() const;
  const StudyOptions& options() const;

  /// Writes JSON (docs/studies.md). The file is replaced atomically, so a kill leaves the old one or the new.
  /// These throw FileError.
  void save(const std::filesystem::path& path) const;
  static Study load(const std::filesystem::path& path, const Options& options = {});
  /// The same in memory.
  std::string to_json() const;
  static Study from_json(std::string_view text, const Options& options = {});

 private:
  detail::StudyState& state() const;
  std::unique_ptr<detail::StudyState> state_;
};

}  // namespace krig

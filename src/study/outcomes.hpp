#pragma once

#include "krig/study.hpp"

namespace krig::detail {

// An outcome that a study needs: an objective, one with limits, or both.
struct StudyOutcome {
  bool allows(double value) const { return value >= limits.lower && value <= limits.upper; }

  std::string name;
  double sign = 0;  // +1 to maximise, −1 to minimise, and 0 for no objective
  Bounds limits{};
};
// The objectives come first. Throws InvalidArgument.
KRIG_API std::vector<StudyOutcome> outcomes_of(const StudyOptions& options);

}  // namespace krig::detail

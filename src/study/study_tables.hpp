#pragma once

// A study from tables, for the command and for Python.

#include <array>

#include "krig/study.hpp"
#include "table/cells.hpp"

namespace krig::detail {

struct StudyTables {
  const Cells* trials = nullptr;  // A row without outcomes is pending, and one that says "failed" has failed
  const Cells* candidates = nullptr;
  // The columns to take as inputs, besides the space's variables. With neither, they are those of the
  // candidates, or else of the trials.
  std::vector<std::string> inputs{};
  std::vector<std::string> integers{};
  std::vector<std::string> missing{};  // Codes for a missing value
  bool drop_missing = false;
};

// What follows an outcome's name in the columns of its Estimate. They are never inputs.
inline constexpr std::array<std::string_view, 3> kEstimateSuffixes{"_predicted", "_lower", "_upper"};

// Throws InvalidArgument, with the row and column where there are any.
KRIG_API Study study_from_tables(Space space, const StudyOptions& study_options, const Options& options,
                                 const StudyTables& tables, std::vector<std::string>& warnings);

}  // namespace krig::detail

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/arguments.hpp"
#include "io/plot/ticks.hpp"
#include "krig/space.hpp"
#include "table/table_model.hpp"

namespace krig::cli {

// For each input, the range that --bounds gives it. NAME=VALUE is a range of one value.
// Throws UsageError for a wrong form, and krig::Error for an unknown name or reversed ends.
std::vector<std::optional<detail::Range>> parse_bounds(const std::vector<std::string>& entries,
                                                       const detail::TableModel& model);

// The box that --bounds and --integer give a target of a model. An input that they leave out takes the range
// of the data, which for a category is all its levels.
Box search_box(const detail::TableModel& model, const Arguments& arguments, Index target,
               std::vector<std::string>& warnings);

// Of an input's values. Longitudes on a sphere may pass 180, if that makes it narrower.
detail::Range data_range(const detail::TableModel& model, Index input);
// A longitude as it lies in such a range, and any other value as it is.
double value_in(detail::Range range, double value, const detail::TableModel& model, Index input);

// The points that --grid and --bounds ask for, with the first input varying fastest. Throws UsageError.
Matrix grid_points(const detail::TableModel& model, const Arguments& arguments);

// For a study: NAME=LOW:HIGH, perhaps with :STEP and :log; NAME=VALUE; or NAME=A,B,... Throws UsageError.
std::vector<Variable> parse_variables(const std::vector<std::string>& entries);

// Trimmed.
std::vector<std::string> split(std::string_view text, char separator);

}  // namespace krig::cli

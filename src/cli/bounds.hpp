#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/plot/ticks.hpp"
#include "table/table_model.hpp"

namespace krig::cli {

// For each input, the range that --bounds gives it. NAME=VALUE is a range of one value.
// Throws UsageError for a wrong form, and krig::Error for an unknown name or reversed ends.
std::vector<std::optional<detail::Range>> parse_bounds(const std::vector<std::string>& entries,
                                                       const detail::TableModel& model);

}  // namespace krig::cli

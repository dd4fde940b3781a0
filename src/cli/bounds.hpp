#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/plot/ticks.hpp"
#include "krig/columns.hpp"

namespace krig::cli {

// For each input, the range that --bounds gives it. NAME=VALUE is a range of one value.
// Throws UsageError for a wrong form, and krig::Error for an unknown name or reversed ends.
std::vector<std::optional<detail::Range>> parse_bounds(const std::vector<std::string>& entries,
                                                       const std::vector<Column>& inputs);

// The places of the inputs in lists of names.
std::vector<std::size_t> find_inputs(const std::vector<std::string>& names,
                                     const std::vector<Column>& inputs);

}  // namespace krig::cli

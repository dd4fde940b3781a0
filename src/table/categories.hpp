#pragma once

// A category is a place in Column::levels. These functions alone decide which labels are the same.

#include <optional>
#include <string>
#include <vector>

#include "krig/columns.hpp"
#include "table/cells.hpp"

namespace krig::detail {

// The distinct labels of column j: by value if all are numbers, so that 0, 1, 2, ... are their own codes,
// and otherwise in order of appearance. Warns of labels that look like slips for one another.
std::vector<std::string> levels_of(const Cells& table, const std::vector<std::size_t>& rows, std::size_t j,
                                   std::vector<std::string>& warnings);

// The values of the levels, or none unless all are numbers.
KRIG_API std::optional<std::vector<double>> numbers_of_levels(const std::vector<std::string>& levels);

enum class NewLevels { refuse, add };

// The codes of column j, which lacks no label in these rows. Throws InvalidArgument for a refused label.
std::vector<double> category_codes(const Cells& table, const std::vector<std::size_t>& rows, std::size_t j,
                                   Column& column, NewLevels new_levels, std::vector<std::string>& warnings);

}  // namespace krig::detail

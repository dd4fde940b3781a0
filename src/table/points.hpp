#pragma once

// Points that reach a named model in other forms than a table of rows.

#include <string>
#include <vector>

#include "krig/columns.hpp"
#include "krig/kernel.hpp"
#include "table/dataset.hpp"

namespace krig::detail {

// An array holds the codes of categories. These warn where it seems to hold something else, and where
// labels that the kernel compares are too large for a double to keep apart.
KRIG_API std::vector<std::string> code_warnings(const MatrixRef& x, const Columns& columns,
                                                const std::string& name);
KRIG_API std::vector<std::string> label_warnings(const MatrixRef& x, const Kernel& kernel);

// A box from a table of two rows, its lower and its upper ends, which become the rows of x. A category ranges
// over the labels between its ends. Plain numbers may stand for days, and for the codes of text.
// Throws InvalidArgument.
KRIG_API Dataset box_ends(const Cells& ends, const Columns& columns);

// Throws InvalidArgument if a name or a category has another place in the second model, which `name` names.
KRIG_API void check_same_inputs(const Columns& first, const Columns& second, const std::string& name);

}  // namespace krig::detail

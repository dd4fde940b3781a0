#pragma once

// The kernel for a table. These throw InvalidArgument if it does not suit the columns.

#include <optional>
#include <string>
#include <vector>

#include "krig/columns.hpp"
#include "krig/kernel.hpp"
#include "krig/matrix.hpp"

namespace krig::detail {

// For each input, whether the kernel takes it as labels: by categorical(), or as coregional()'s index.
std::vector<bool> label_inputs(const Kernel& kernel, Index inputs, Index targets);

// Whether it names columns by their places, or has a number for each.
bool counts_columns(const Kernel& kernel);

// Without a given kernel: Matérn-5/2 on the quantities, times categorical() on the categories. A given one
// must take each category as labels, and its other factors are kept off them where they name no dims.
// Either gets a factor coregional() for several targets, or goes into multi_fidelity() if they are
// fidelities. `columns` has no index column.
KRIG_API Kernel table_kernel(const Columns& columns, const std::optional<Kernel>& given,
                             std::vector<std::string>& warnings, bool are_fidelities = false);

// The default kernel, but with these two inputs as longitude and latitude on the Earth. Pass it to
// table_kernel().
KRIG_API Kernel lonlat_kernel(const Columns& columns, const std::vector<std::string>& names);
// Says so if inputs named like a longitude and a latitude go so far round the Earth that a plane will not do.
KRIG_API void warn_of_wide_longitudes(const Columns& columns, const Matrix& x,
                                      std::vector<std::string>& warnings);

}  // namespace krig::detail

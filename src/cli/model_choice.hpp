#pragma once

#include <optional>
#include <vector>

#include "cli/arguments.hpp"
#include "io/table/dataset.hpp"
#include "krig/gp.hpp"

namespace krig::cli {

// The columns that a kernel's categorical(dims=...) terms name.
std::vector<int> categorical_dims(const Kernel& kernel);

// The model that fit's flags ask for, on these data. `kernel` is --kernel, parsed.
GP choose_model(const Arguments& arguments, const std::optional<Kernel>& kernel, const detail::Dataset& data);

}  // namespace krig::cli

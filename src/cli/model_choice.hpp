#pragma once

#include "cli/arguments.hpp"
#include "krig/gp.hpp"
#include "table/dataset.hpp"

namespace krig::cli {

// What fit's flags ask for.
Likelihood choose_likelihood(const Arguments& arguments, const detail::Dataset& data);
GP choose_model(const Arguments& arguments, const Kernel& kernel, const Likelihood& likelihood);

}  // namespace krig::cli

#pragma once

#include "cli/arguments.hpp"
#include "krig/gp.hpp"
#include "table/dataset.hpp"

namespace krig::cli {

// What the flags of `fit` ask for, on these data. They throw UsageError.
detail::ClassRule choose_class_rule(const Arguments& arguments);
Likelihood choose_likelihood(const Arguments& arguments, const detail::Dataset& data);
Mean choose_mean(const Arguments& arguments, const detail::Dataset& data);
GP choose_model(const Arguments& arguments, const Kernel& kernel, const detail::Dataset& data);

}  // namespace krig::cli

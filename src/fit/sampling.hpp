#pragma once

#include "fit/search.hpp"
#include "posterior/composite.hpp"

namespace krig::detail {

// Draws from the hyperparameters' posterior, by chains that start about its mode. A warning is added if they
// mix poorly.
HyperparameterDraws sample_hyperparameters(const SearchTask& task, const Vector& mode, const Options& options,
                                           std::vector<std::string>& warnings);

}  // namespace krig::detail

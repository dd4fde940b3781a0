#pragma once

#include <functional>

#include "krig/gp.hpp"

namespace krig::detail {

// Conditions or fits a model without a transform. A trial is only compared with others.
using Learner = std::function<Posterior(const GP& gp, const MatrixRef& x, const MatrixRef& y, bool is_trial)>;

// Settles the model's transform, if that is left to the data, and learns from the transformed targets.
Posterior through_transform(const GP& gp, const MatrixRef& x, const MatrixRef& y, std::uint64_t seed,
                            const Learner& learn);

}  // namespace krig::detail

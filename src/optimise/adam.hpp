#pragma once

#include "optimise/lbfgsb.hpp"

namespace krig::detail {

// Adam over a box, for a function whose values and gradients are noisy. It takes all of the settings'
// evaluations, with steps that shrink over the second half. It has converged if by then the values had
// stopped falling.
Minimum minimise_by_adam(const Differentiable& function, const Vector& start, const Vector& lower,
                         const Vector& upper, const MinimiserSettings& settings);

}  // namespace krig::detail

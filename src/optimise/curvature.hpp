#pragma once

// The curvature of a fit's loss for each row changes slowly with the number of rows. Measured on a few, it
// lets the search on all of them start with Newton steps.

#include "optimise/lbfgsb.hpp"

namespace krig::detail {

// T with T Tᵀ = H⁻¹, where H is the Hessian of `function` at `point` by differences of its gradient, with no
// eigenvalue below `least`. It is empty if the function is not finite there.
Matrix inverse_root_curvature(const Differentiable& function, const Vector& point, const Vector& upper,
                              double least);

// Minimises over start + T u. It gives up, unconverged, rather than leave the box.
Minimum minimise_along(const Matrix& root, const Differentiable& function, const Vector& start,
                       const Vector& lower, const Vector& upper, MinimiserSettings settings);

}  // namespace krig::detail

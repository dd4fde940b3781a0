#pragma once

#include "inference/method.hpp"

namespace krig::detail {

// fitted(), under FitOptions::try_independent_outputs. Only an exact model of a kernel times coregional() has
// an alternative, and any other is just fitted.
Posterior fitted_or_independent(MethodChoice::Table table, const GP& gp, const MatrixRef& x,
                                const MatrixRef& y, const Options& options, const FitOptions& fit_options);

}  // namespace krig::detail

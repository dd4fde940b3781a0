#pragma once

#include "krig/gp.hpp"

namespace krig::detail {

// GP::fit on checked data: races a few starts on a few hundred rows, and polishes the winner on growing
// subsets.
Posterior fitted(const GP& gp, const MatrixRef& x, const MatrixRef& y, const Options& options,
                 const FitOptions& fit_options);

}  // namespace krig::detail

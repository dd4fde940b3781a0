#pragma once

// GP::condition and GP::fit on checked data, by the methods of a table.

#include "inference/method.hpp"

namespace krig::detail {

// Parameters that are left out are guessed from the data.
Posterior conditioned(MethodChoice::Table table, const GP& gp, const MatrixRef& x, const MatrixRef& y,
                      const Options& options);

// Races a few starts on a few hundred rows, and polishes the winner on growing subsets.
Posterior fitted(MethodChoice::Table table, const GP& gp, const MatrixRef& x, const MatrixRef& y,
                 const Options& options, const FitOptions& fit_options);

}  // namespace krig::detail

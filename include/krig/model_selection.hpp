#pragma once

#include <string>
#include <vector>

#include "krig/gp.hpp"

namespace krig {

struct ModelCandidate {
  std::string name{};    ///< Such as "matern 3/2, rotated"
  std::string kernel{};  ///< As it was fitted, in the text form
  double log_marginal_likelihood = 0;
  Index parameters = 0;  ///< Those that were learned, a trend's coefficients included
  double score = 0;      ///< The log marginal likelihood − ½ parameters × log rows, which is −BIC / 2
};

struct ModelSelection {
  Posterior posterior;  ///< The best candidate's, on all the rows
  Summary summary;
  std::vector<ModelCandidate> candidates;  ///< The best first
  Index compared_rows = 0;                 ///< Many rows are compared on a subset
};

/// Fits a short list of models and keeps the best: four degrees of roughness, sums of two scales, a linear
/// trend, and rotated anisotropy in two or three columns. Shapes and errors are those of GP::fit.
KRIG_API ModelSelection select_model(const MatrixRef& x, const MatrixRef& y, const Options& options = {},
                                     const FitOptions& fit_options = {});
/// The candidates take the place of the first matern() in the kernel of `base`, with its dims and radius. The
/// other factors, the likelihood, the transform and the method stay.
KRIG_API ModelSelection select_model(const GP& base, const MatrixRef& x, const MatrixRef& y,
                                     const Options& options = {}, const FitOptions& fit_options = {});

}  // namespace krig

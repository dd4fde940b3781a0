#pragma once

#include "krig/gp.hpp"
#include "posterior/composite.hpp"

namespace krig::detail {

// Everything that a model file holds.
struct SavedModel {
  GP model;  // With every parameter given, and a mean that is not automatic
  Matrix x{};
  Vector y{};
  Columns columns{};
  // Of this, a file keeps the requested precision and solver, the jitter, fit_rows and evaluations.
  Summary summary{};
  bool fit_converged = true;
  std::vector<std::string> fit_warnings{};
  IterativeOptions iterative{};          // A file keeps all but estimate_likelihood and the communicator
  Vector solve{};                        // LatentPosterior::saved_solve(); may be empty
  std::vector<double> jitter_factors{};  // Empty where every row has the same jitter
  Vector mean_check{};                   // A mean function's values at a few rows; may be empty
  SavedWeights weights{};
  HyperparameterDraws draws{};
};

SavedModel to_saved(const Posterior& posterior);
// Checks the model as GP::condition does. Automatic options take the saved values.
Posterior from_saved(const SavedModel& saved, const Options& options);

}  // namespace krig::detail

#pragma once

#include "krig/exact_gp.hpp"

namespace krig::detail {

// Everything that a model file holds.
struct SavedModel {
  ExactGP model;  // With every parameter given, and a mean that is not automatic
  Matrix x{};
  Vector y{};
  Columns columns{};
  // Of this, a file keeps the requested precision and solver, the jitter, fit_rows and evaluations.
  Summary summary{};
  bool fit_converged = true;
  std::vector<std::string> fit_warnings{};
};

SavedModel to_saved(const Posterior& posterior);
// Checks the model as ExactGP::condition does. Automatic options take the saved values.
Posterior from_saved(const SavedModel& saved, const Options& options);

}  // namespace krig::detail

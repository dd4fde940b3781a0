#pragma once

#include "inference/method.hpp"

namespace krig::detail {

// What a model file keeps of a posterior that is slow to condition, so that its means need no factorisation.
struct SavedWeights {
  Vector alpha{};  // LatentPosterior::mean_weights(); empty if nothing is kept
  Vector trend{};  // With a linear or quadratic mean, its value at each row
  Vector check{};  // The posterior mean at a few rows
  double log_evidence = 0;
  std::vector<std::string> warnings{};  // All of the summary's
  Matrix trend_estimates{};
};

struct PosteriorState;
SavedWeights weights_to_save(const PosteriorState& state);

// A posterior that predicts means from the weights, and is conditioned when anything else is first needed. It
// gives the summary its warnings. Null if the weights are not those of this problem.
LatentPtr restored_posterior(const GP& gp, const Problem& problem, const InferenceMethod& method,
                             const SavedWeights& weights, const Vector& solve, Summary& summary);

// Up to 16 evenly spaced rows.
Matrix some_rows_of(const Matrix& x);

}  // namespace krig::detail

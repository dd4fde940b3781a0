#pragma once

#include "posterior/fantasy/candidate_table.hpp"

namespace krig::detail {

class LatentPosterior;

// Under a likelihood that is not Gaussian, each candidate stands as a Gaussian site: a noise, and a target
// for each sample. These give it the mean that variational inference would, if it were the only new row. The
// samples share the average of their precisions.
class CandidateSites {
 public:
  // Both must outlive it.
  CandidateSites(const LatentPosterior& latent, const CandidateTable& table);

  // Turns the gradient by these targets into that by the table's, and adds what they and the noise owe to the
  // points.
  void pull_back(Matrix& by_targets, const Vector& by_noise, Matrix& by_x) const;

  // Shaped like the table's.
  Matrix targets;
  Vector noise;

 private:
  // For a candidate with these moments: the target of each sample, and then the noise.
  Vector site_of(Index point, double mean, double variance, const Vector& y) const;
  Vector given_targets(Index point) const;

  const LatentPosterior& latent_;
  const CandidateTable& table_;
  Prediction marginals_;
};

}  // namespace krig::detail

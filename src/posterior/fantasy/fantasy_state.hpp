#pragma once

// With Z the candidates, C the parent's covariance and μ its mean, each set keeps
//   R Rᵀ = C(Z, Z) + noise   and   u = R⁻¹(Y − μ_Z).
// docs/fantasies.md derives the predictions and gradients. Matrices of Q rows hold set after set by columns.

#include "posterior/fantasy/candidate_table.hpp"
#include "posterior/fantasy/sites.hpp"
#include "posterior/posterior_state.hpp"
#include "solvers/cholesky/cholesky.hpp"

namespace krig::detail {

struct FantasyState {
  FantasyState(Posterior start, const CandidateTable* earlier, const Candidates& candidates);

  const BoundModel& model() const { return state_of(parent).problem->model; }
  const LatentPosterior& latent() const { return *state_of(parent).latent; }
  // A matrix of Q rows as a batch of the sets.
  View by_set(const View& matrix) const { return matrix.split_cols(table.sets()); }
  // R̃, which has R's row where a target is given and the identity's where it is drawn.
  View system() const { return by_set(table.draws_targets() ? mixed_factor : factor); }

  Posterior parent;
  CandidateTable table;
  std::optional<CandidateSites>
      sites;  // In place of its targets and noise, if the likelihood is not Gaussian
  ProbePtr probe;
  DeviceMatrix factor;        // R: Q × (b·Q)
  DeviceMatrix mixed_factor;  // Empty unless targets are drawn, and likewise is_given
  DeviceMatrix is_given;      // Q × 1
  DeviceMatrix whitened;      // u: Q × (b·s)
  Matrix all_targets;         // Y, in that layout
  Matrix y_samples;
  Vector jitter;

 private:
  void queue_factor(const View& reference, const View& report) const;
  // `values` gets Y less the known mean, if any targets are drawn.
  void queue_whitened(const View& is_drawn, const View& values) const;
  Factorisation report_of(const Matrix& reports, Index set) const;
};

// Unlike Posterior::fantasize, this takes noise_new under any likelihood: the targets are then latent values
// plus that.
Fantasy make_fantasy(const Posterior& parent, const CandidateTable* earlier, const Candidates& candidates);

// Throws Unsupported if float32 cannot tell points this far from the data apart.
void check_reach(const BoundModel& model, std::string_view name, const MatrixRef& x);

// The derivatives of a scalar by a fantasy's arrays, summed over blocks of test points.
class FantasyAdjoint {
 public:
  // `target_weights` are on the latest targets, or empty.
  FantasyAdjoint(const FantasyState& state, const Matrix& target_weights);

  // Carries them back to the candidates.
  void queue_candidates(std::vector<Transfer>& transfers);
  // Once those transfers are downloaded.
  void collect(FantasyGradient& gradient) const;

  DeviceMatrix by_factor;
  DeviceMatrix by_whitened;
  AdjointPtr by_points;

 private:
  void queue_targets() const;
  void queue_covariance(const View& twice) const;

  const FantasyState& state_;
  Backend& backend_;
  bool has_target_weights_;
  DeviceMatrix excess_;  // Starts as the weights on the targets
  DeviceMatrix ones_;    // For each sample
  DeviceMatrix lower_;   // Q × Q: ones below the diagonal, and halves on it
  DeviceMatrix by_means_;
  DeviceMatrix by_noise_;
  Matrix host_targets_;
  Vector host_means_;
  Vector host_noise_;
};

}  // namespace krig::detail

#pragma once

#include "methods/cholesky/dense_step.hpp"

namespace krig::detail {

// Finds the mode of the latent function: it maximises Ψ = Σ log p(y | f) − ½ αᵀf, where f = Kα leaves out the
// prior mean. W is the Fisher information.
class ModeSearch {
 public:
  explicit ModeSearch(const Problem& problem)
      : step(problem), problem_(problem), family_(problem.model.observations.family()) {}

  // Always from f = 0, so that the mode depends on the model and the data alone. Returns false if a
  // factorisation fails, and otherwise leaves chol(K + 1 / W) in the step.
  bool run(double jitter, const ProgressCallback& progress);

  double latent(Index i) const { return prior_mean_(i) + f(i); }
  RowParameters row(Index i) const;
  double log_evidence() const;

  DenseStep step;
  Vector alpha;
  Vector f;
  Vector noise;  // 1 / W
  Factorisation factorisation;
  bool converged = false;

 private:
  double slope(Index i, double latent) const;
  bool is_consistent() const;
  bool refactorise();
  bool climb(double tolerance, const ProgressCallback& progress);
  double step_length(const Vector& along_alpha, const Vector& along_f) const;

  const Problem& problem_;
  const LikelihoodFamily& family_;
  RowParameters shared_;
  Vector prior_mean_;
  double widening_ = 1;  // Of each row's noise, while annealing
  double jitter_ = 0;
};

}  // namespace krig::detail

#pragma once

#include "methods/variational/row_terms.hpp"
#include "methods/variational/site_system.hpp"

namespace krig::detail {

// Maximises the evidence lower bound, E_q log p(y | f) − KL(q ‖ prior). It takes turns between Newton steps
// for the means and natural-gradient steps for the precisions, and halves any step that lowers the bound.
class SiteSearch {
 public:
  // Sites are n × (1 + latents): λ, and then ν = λ × mean + α, which holds the means when the kernel changes.
  // Rows that `start` lacks begin afresh. `tolerance` is on what is left to gain, for each row.
  SiteSearch(const Problem& problem, SiteSystem& system, const Matrix& start, double tolerance);

  // Nothing else counts if it failed. Otherwise the system is factorised at the final precisions.
  bool failed() const { return !std::isfinite(bound_); }
  bool converged() const { return converged_; }
  double bound() const { return bound_; }
  const LatentMeans& means() const { return means_; }
  const Matrix& slopes() const { return expectation_.slopes; }
  const ObservedRows& rows() const { return rows_; }
  Matrix sites() const;
  // For labels: the sum of their log probabilities, each with its own site taken out of q.
  double cavity_log_probability() const;

 private:
  bool begin(const Matrix& start);
  void climb(double tolerance, int most_steps);
  double evaluate();
  // Returns what was left to gain at the last of its steps.
  double improve_means(double tolerance);
  LatentMeans newton_direction(const Matrix& gradient) const;
  Matrix curvature_times(const Matrix& f) const;
  Vector off_zero(const Vector& precisions) const;

  SiteSystem& system_;
  ObservedRows rows_;
  Vector prior_variances_;
  Vector precisions_;
  LatentMeans means_;
  ObservedRows::Expectation expectation_;
  double bound_ = -std::numeric_limits<double>::infinity();
  bool converged_ = false;
  Matrix unmoved_;  // The start, for as long as nothing has changed it
};

}  // namespace krig::detail

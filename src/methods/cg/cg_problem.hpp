#pragma once

#include "core/checks.hpp"
#include "inference/objective.hpp"
#include "inference/same_problem.hpp"
#include "solvers/cg/kernel_system.hpp"

namespace krig::detail {

// A Problem, to which it keeps a reference, as conjugate gradients see it: in float64 whatever its
// precision, which only the products within a solve use.
class CgProblem {
 public:
  CgProblem(const Problem& problem, double jitter);

  const Problem& problem() const { return problem_; }
  const KernelSystem& system() const { return system_; }
  Backend& backend() const { return problem_.backend(); }
  const RowSplit& rows() const { return system_.rows(); }
  const View& features() const { return features_; }
  DeviceMatrix embed(const MatrixRef& x) const;
  // Throws InvalidArgument unless every process has these points.
  void check_same_points(const MatrixRef& x) const { detail::check_same_points(rows(), x); }
  // This process's rows of K(X, points).
  DeviceMatrix cross(const View& points) const;

  // [residual / scale, probes], with the probes only if `normal` has columns.
  DeviceMatrix right_sides(const Vector& residual, double scale, const Matrix& normal) const;
  // The log evidence from the solve of those, with a trend's share of it.
  SampledValue log_evidence(const CgResult& result, double scale, double trend_share) const;

  // Latent variances at most `tolerance` of themselves too large. Throws NotConverged.
  Vector variances(const MatrixRef& x, double tolerance) const;
  // A⁻¹K(X, x), with all rows and in the problem's precision, accurate enough for covariances. Throws
  // NotConverged.
  DeviceMatrix weights_of(const MatrixRef& x) const;

 private:
  // Solves for K(X, x) a block at a time, until excess(state, a lower bound on the variance) is at most 1.
  void solve_for_points(
      const MatrixRef& x, const std::function<double(const CgState&, double)>& excess,
      const std::function<void(Size first, const View& weights, const Vector& variances)>& use) const;

  const Problem& problem_;
  DeviceMatrix widened_;   // Empty if the problem's own features are float64
  DeviceMatrix narrowed_;  // Empty unless they are, and products are to be float32 even so
  View features_;
  KernelSystem system_;
};

// Calls this very callback, whose state a copy would not share; empty if it is.
inline ProgressCallback borrowed(const ProgressCallback& progress) {
  return progress ? ProgressCallback(std::cref(progress)) : nullptr;
}
// For solves whose error fantasies and slopes magnify: the smaller tolerance, with a digit to spare.
double strict_tolerance(const IterativeOptions& options);
// The root mean square of the residual, or 1 if that is 0: the unit that solves work in.
double residual_scale(const Problem& problem);
// The marginal likelihood, estimated from random probes.
EvidencePtr cg_evidence(const Problem& problem);

}  // namespace krig::detail

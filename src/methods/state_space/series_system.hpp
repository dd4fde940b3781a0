#pragma once

#include <optional>

#include "inference/whitened/trend.hpp"
#include "methods/state_space/series_kernel.hpp"

namespace krig::detail {

// Throws Unsupported, with the reason, if the model's kernel has no state-space form.
SeriesKernel series_kernel_of(const BoundModel& model);
// The rows by their times, and otherwise as they stand.
std::vector<Index> order_by_time(const Eigen::Ref<const Vector>& times);
// Reports the progress of a pass over n rows every so often.
void note_pass(std::string_view stage, Index done, Index n);

// The factors L D Lᵀ of recursions.hpp. Everything is in order of time.
struct SeriesFactor {
  Index rows() const { return times.size(); }

  std::vector<Index> order;  // The problem's row at each place
  Vector times;
  Matrix gains;  // states × n
  Vector pivots;
};

// A problem's rows in order of time, filtered in float64. It keeps a reference to the problem, and may be
// solved again when the parameters have changed.
class SeriesSystem {
 public:
  explicit SeriesSystem(const Problem& problem);

  // False if the matrix is singular to rounding. Throws NotPositiveDefinite if a trend is not determined, and
  // Unsupported if the kernel has come to need too many states.
  bool solve(double jitter);

  const Problem& problem() const { return problem_; }
  const SeriesKernel& kernel() const { return kernel_; }
  const SeriesFactor& factor() const { return factor_; }
  // (1 + p) × n: L⁻¹[residual, H], transposed.
  const Matrix& innovations() const { return innovations_; }
  // Null without one. Its directions are in the model's precision.
  const Trend* trend() const { return trend_ ? &*trend_ : nullptr; }
  double log_determinant() const { return log_determinant_; }
  double log_evidence() const { return log_evidence_; }
  // n times the largest ratio of a diagonal entry to its pivot.
  double conditioning() const { return conditioning_; }

  // α, the diagonal of (K + noise)⁻¹ less a trend's part, in the problem's order, and the derivative of
  // log_evidence() by each of the kernel's parameters.
  void smooth(Vector& weights, Vector& precision, Vector& by_kernel) const;

 private:
  template <int States>
  bool filter(double jitter);
  template <int States>
  void smooth_with(const Matrix& innovations, Vector& weights, Vector& precision, Vector& by_kernel) const;

  const Problem& problem_;
  SeriesKernel kernel_;
  SeriesFactor factor_;
  Matrix innovations_;
  std::optional<Trend> trend_;
  double log_determinant_ = 0;
  double log_evidence_ = 0;
  double conditioning_ = 0;
};

}  // namespace krig::detail

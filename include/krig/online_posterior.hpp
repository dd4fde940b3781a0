#pragma once

#include <memory>

#include "krig/export.hpp"
#include "krig/gp.hpp"
#include "krig/matrix.hpp"
#include "krig/posterior.hpp"

namespace krig {

namespace detail {
class Stream;
}

/// A posterior that changes in place, for streams of data. Move-only; const methods may run
/// concurrently. Methods throw as Posterior's do, and one that throws changes nothing.
class KRIG_API OnlinePosterior {
 public:
  /// With window > 0, only that many of the latest rows are kept, in fixed memory.
  /// It solves by Cholesky. Throws Unsupported unless the method is exact.
  explicit OnlinePosterior(const Posterior& start, Index window = 0);
  OnlinePosterior(OnlinePosterior&&) noexcept;
  OnlinePosterior& operator=(OnlinePosterior&&) noexcept;
  ~OnlinePosterior();

  /// Appends q rows in O(n²q). Arguments as for Posterior::update.
  void add(const MatrixRef& x_new, const MatrixRef& y_new);
  void add(const MatrixRef& x_new, const MatrixRef& y_new, const MatrixRef& noise_new);
  /// Removes one row in O(n²); 0 is the oldest. The last remaining row cannot be removed.
  void remove(Index row);
  /// Learns the parameters again on the current rows, starting from the current values.
  Summary refit(const FitOptions& fit_options = {.restarts = false}, const ProgressCallback& progress = {});

  Prediction predict(const MatrixRef& x_test) const;
  Prediction predict_noisy(const MatrixRef& x_test) const;
  double log_marginal_likelihood() const;
  Index rows() const;
  const Summary& summary() const;
  /// An independent copy of the current state, in O(n²).
  Posterior snapshot() const;

 private:
  detail::Stream& stream() const;
  std::unique_ptr<detail::Stream> stream_;
};

}  // namespace krig

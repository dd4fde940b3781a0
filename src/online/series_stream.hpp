#pragma once

#include <optional>

#include "core/lazy.hpp"
#include "inference/whitened/trend.hpp"
#include "methods/state_space/recursions.hpp"
#include "online/stream.hpp"

namespace krig::detail {

// A Kalman filter at the latest time. A row or a prediction from then on takes a time that does not grow with
// the rows; anything else conditions on them all.
class SeriesStream final : public Stream {
 public:
  // `start` is a state-space posterior.
  SeriesStream(const Posterior& start, Size window);

  bool add(const MatrixRef& x_new, const MatrixRef& y_new, const MatrixRef* noise_new) override;
  bool remove(Size /*row*/) override { return false; }
  Prediction predict(const MatrixRef& x) const override;
  double log_evidence() const override;
  Posterior snapshot() const override;

 private:
  // All that is kept of the rows.
  struct Tail {
    Filter<Eigen::Dynamic> filter;
    Matrix root;  // Upper triangular, with the Gram matrix of the whitened [residual, H]
    double log_determinant = 0;
    double largest_ratio = 0;  // Of a diagonal entry to its pivot
  };
  // Adds rows in order of time to a tail. Returns false if one of them is singular to rounding.
  bool absorb(Tail& tail, const MatrixRef& x, const Vector& residual, const Vector& noise, Size total) const;
  std::optional<Trend> trend_of(const Tail& tail) const;

  SeriesKernel kernel_;
  Tail tail_;
  std::optional<Trend> trend_;
  std::unique_ptr<Lazy<Posterior>> posterior_ = std::make_unique<Lazy<Posterior>>();
};

}  // namespace krig::detail

#pragma once

#include "posterior/posterior_state.hpp"

namespace krig::detail {

// The rows of an OnlinePosterior. A derived class keeps what lets it change them in place.
class Stream {
 public:
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  virtual ~Stream() = default;

  // The rows are checked. These return false, and change nothing, if the rows must be conditioned afresh.
  virtual bool add(const MatrixRef& x_new, const MatrixRef& y_new, const MatrixRef* noise_new) = 0;
  virtual bool remove(Size row) = 0;
  // The same changes from scratch.
  Posterior conditioned_with(const MatrixRef& x_new, const MatrixRef& y_new,
                             const MatrixRef* noise_new) const;
  Posterior conditioned_without(Size row) const;

  virtual Prediction predict(const MatrixRef& x) const = 0;
  virtual double log_evidence() const = 0;
  virtual Posterior snapshot() const = 0;

  Size rows() const { return summary_.rows; }
  Size window() const { return window_; }
  const BoundModel& model() const { return model_; }
  const Summary& summary() const { return summary_; }
  const Options& options() const { return options_; }
  // The noise of new observations.
  Vector noise_at(const MatrixRef& x) const;

 protected:
  // `start` has at most `window` rows, unless that is 0.
  Stream(const Posterior& start, Size window);

  // Sets the noise of new rows, and their targets less the prior mean.
  void prepare_rows(const MatrixRef& x_new, const MatrixRef& y_new, const MatrixRef* noise_new);
  // Writes those rows into data_, which has room, from row `first` on.
  void store_rows(Size first, const MatrixRef& x_new, const MatrixRef& y_new, bool has_own_noise);
  Posterior conditioned_on(const Matrix& data, bool has_row_noise) const;

  GP gp_;
  MethodChoice methods_;
  BoundModel model_;
  Options options_;
  Summary summary_;
  Provenance provenance_;
  Size window_;
  bool has_row_noise_;
  Matrix data_;  // [x, y, noise], with room to grow
  Vector new_noise_;
  Vector new_residual_;
};

}  // namespace krig::detail

#pragma once

#include <array>
#include <optional>

#include "methods/cholesky/cholesky_inference.hpp"
#include "posterior/posterior_state.hpp"

namespace krig::detail {

// A Cholesky posterior in buffers with room to grow. Rows are added in place; a removal writes a second
// set of buffers, and nothing is committed until all of a change has worked.
class Stream {
 public:
  // `start` was solved by Cholesky, and has at most `window` rows unless that is 0.
  Stream(const Posterior& start, Size window);

  // The rows are checked. These return false, and change nothing, if the rows must be conditioned afresh.
  bool add(const MatrixRef& x_new, const MatrixRef& y_new, const MatrixRef* noise_new);
  bool remove(Size row);
  // The same changes from scratch.
  Posterior conditioned_with(const MatrixRef& x_new, const MatrixRef& y_new,
                             const MatrixRef* noise_new) const;
  Posterior conditioned_without(Size row) const;

  Size rows() const { return summary_.rows; }
  Size window() const { return window_; }
  const BoundModel& model() const { return model_; }
  const FactorInference& inference() const { return *inferences_[active_]; }
  const Summary& summary() const { return summary_; }
  const Options& options() const { return options_; }
  // The noise of new observations.
  Vector noise_at(const MatrixRef& x) const;
  Posterior snapshot() const;

 private:
  struct Buffers {
    DeviceMatrix features;
    DeviceMatrix factor;  // Zero above the diagonal, to its full capacity
    DeviceMatrix targets;
    DeviceMatrix whitened;

    Size capacity() const { return factor.rows; }
    FactorViews first(Size rows) const { return FactorViews{features, factor, whitened}.first(rows); }
  };
  Buffers new_buffers(Size capacity) const;
  Buffers& spare_buffers(Size capacity);
  void copy_rows(const FactorViews& from, const View& targets, const Buffers& to) const;
  void copy_without(const Buffers& from, Size rows, Size row, const Buffers& to) const;
  Buffers& buffers_for(Size dropped, Size added);
  struct Bordered {
    double trace;
    double conditioning;
  };
  // Empty if the new rows do not factorise.
  std::optional<Bordered> border(const Buffers& buffers, Size kept, const MatrixRef& x_new);
  bool commit(Buffers& buffers, Size rows);
  void erase_data(Size first, Size count, Size rows);
  Posterior conditioned_on(const Matrix& data, bool has_row_noise) const;

  GP gp_;
  BoundModel model_;
  Options options_;
  Summary summary_;
  Provenance provenance_;
  Size window_;
  bool has_row_noise_;
  double mean_diagonal_ = 0;
  Size removals_ = 0;
  Matrix data_;  // [x, y, noise], with room to grow
  Vector new_noise_;
  Vector new_residual_;
  Buffers current_;
  Buffers spare_;
  std::array<std::optional<FactorInference>, 2> inferences_;
  int active_ = 0;
};

}  // namespace krig::detail

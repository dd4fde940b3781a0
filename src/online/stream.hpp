#pragma once

#include <array>
#include <optional>

#include "methods/cholesky/cholesky_posterior.hpp"
#include "posterior/posterior_state.hpp"

namespace krig::detail {

// A Cholesky posterior in buffers with room to grow. Rows are added in place; a removal writes a second
// set of buffers, and nothing is committed until all of a change has worked.
class Stream {
 public:
  // `start` has a Cholesky factor, and has at most `window` rows unless that is 0.
  Stream(const Posterior& start, Size window);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  // Null if it has none.
  static const CholeskyFactor* factor_of(const Posterior& posterior);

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
  const LatentPosterior& latent() const { return *posteriors_[active_]; }
  MethodChoice::Table methods() const { return methods_.table(); }
  const Summary& summary() const { return summary_; }
  const Options& options() const { return options_; }
  // The noise of new observations.
  Vector noise_at(const MatrixRef& x) const;
  Posterior snapshot() const;

 private:
  struct Buffers {
    Buffers(const BoundModel& model, Size capacity);
    Size capacity() const { return factor.capacity(); }

    DeviceMatrix features;
    CholeskyFactor factor;
    DeviceMatrix targets;
    DeviceMatrix whitened;
  };
  Buffers& spare_buffers(Size capacity);
  void copy_rows(const CholeskyFactor& factor, const View& features, const View& targets,
                 const View& whitened, Buffers& to) const;
  void copy_without(const Buffers& from, Size row, Buffers& to) const;
  Buffers& buffers_for(Size dropped, Size added);
  // Makes the buffers the current ones, with any added rows. Returns false if they do not determine a trend.
  bool commit(Buffers& buffers, const BorderedRows* added);
  void erase_data(Size first, Size count, Size rows);
  Posterior conditioned_on(const Matrix& data, bool has_row_noise) const;

  GP gp_;
  MethodChoice methods_;
  const InferenceMethod* method_;
  BoundModel model_;
  Options options_;
  Summary summary_;
  Provenance provenance_;
  Size window_;
  bool has_row_noise_;
  Size removals_ = 0;
  Matrix data_;  // [x, y, noise], with room to grow
  Vector new_noise_;
  Vector jittered_noise_;
  Vector new_residual_;
  Buffers current_;
  Buffers spare_;
  std::array<std::optional<FactorPosterior>, 2> posteriors_;
  int active_ = 0;
};

}  // namespace krig::detail

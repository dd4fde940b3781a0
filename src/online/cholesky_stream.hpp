#pragma once

#include <array>
#include <optional>

#include "methods/cholesky/cholesky_posterior.hpp"
#include "online/stream.hpp"

namespace krig::detail {

// A Cholesky posterior in buffers with room to grow. Rows are added in place; a removal writes a second
// set of buffers, and nothing is committed until all of a change has worked.
class CholeskyStream final : public Stream {
 public:
  // `start` has a Cholesky factor.
  CholeskyStream(const Posterior& start, Size window);
  // Null if it has none.
  static const CholeskyFactor* factor_of(const Posterior& posterior);

  bool add(const MatrixRef& x_new, const MatrixRef& y_new, const MatrixRef* noise_new) override;
  bool remove(Size row) override;
  Prediction predict(const MatrixRef& x) const override;
  double log_evidence() const override { return latent().log_evidence(); }
  Posterior snapshot() const override;

 private:
  const LatentPosterior& latent() const { return *posteriors_[active_]; }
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

  const InferenceMethod* method_;
  Size removals_ = 0;
  Vector jittered_noise_;
  Buffers current_;
  Buffers spare_;
  std::array<std::optional<FactorPosterior>, 2> posteriors_;
  int active_ = 0;
};

}  // namespace krig::detail

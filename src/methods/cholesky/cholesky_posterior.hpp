#pragma once

#include <optional>

#include "core/lazy.hpp"
#include "inference/whitened/whitened_posterior.hpp"
#include "solvers/cholesky/factor.hpp"

namespace krig::detail {

// The posterior of a factor and of arrays that someone else owns.
class FactorPosterior : public WhitenedPosterior {
 public:
  // features: n × feature_count. whitened = L⁻¹[residual, H]: n × (1 + p). The factor is not read until
  // later, so its last rows may be accepted after this is made.
  FactorPosterior(const BoundModel& model, const CholeskyFactor& factor, const View& features,
                  const View& whitened);

  View support() const override { return features_; }
  void whiten(DeviceMatrix& v) const override { factor_.whiten(v); }
  void unwhiten(DeviceMatrix& v) const override { factor_.unwhiten(v); }
  View whitened_weights() const override { return trend_ ? trend_->remainder : whitened_; }
  View weights() const override;
  const Trend* trend() const override { return trend_ ? &*trend_ : nullptr; }
  double log_evidence() const override;

 protected:
  const CholeskyFactor& factor_;
  View features_;
  View whitened_;

 private:
  std::optional<Trend> trend_;
  Lazy<DeviceMatrix> weights_;
  Lazy<double> log_evidence_;
};

// One that owns them.
class CholeskyPosterior : public FactorPosterior {
 public:
  CholeskyPosterior(const Problem& problem, std::unique_ptr<const CholeskyFactor> factor,
                    DeviceMatrix whitened)
      : FactorPosterior(problem.model, *factor, problem.features, whitened),
        own_factor_(std::move(factor)),
        own_whitened_(std::move(whitened)) {}

  LatentPtr extended(const Problem& larger, Summary& summary) const override;
  const FactorisedCovariance* factorisation() const override { return &factor_; }
  View whitened_targets() const override { return whitened_; }

 private:
  std::unique_ptr<const CholeskyFactor> own_factor_;
  DeviceMatrix own_whitened_;
};

// New rows that have been factorised, but not yet accepted.
struct BorderedRows {
  CholeskyFactor::Border border;
  Factorisation corner;
  double conditioning;
  double least_noise;  // Of all the rows

  void accept_into(CholeskyFactor& factor) const noexcept { factor.accept(border, corner, least_noise); }
};

// Borders a factor of n rows with q more, and whitens their targets (q × (1 + p)). `features` and `whitened`
// have n + q rows, and the features are all in place. `noise` includes any jitter. It waits, and returns
// nothing if the rows do not factorise.
std::optional<BorderedRows> border_rows(const DeviceKernel& kernel, CholeskyFactor& factor,
                                        const View& features, const View& whitened, const Vector& noise,
                                        const View& targets);

}  // namespace krig::detail

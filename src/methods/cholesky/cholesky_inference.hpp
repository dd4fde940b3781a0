#pragma once

#include <optional>

#include "core/lazy.hpp"
#include "inference/whitened/trend.hpp"
#include "methods/table.hpp"
#include "solvers/cholesky/cholesky.hpp"

namespace krig::detail {

// The first rows of a Cholesky posterior's arrays, which someone else owns.
struct FactorViews {
  View features;  // n × feature_count
  View factor;    // L, n × n
  View whitened;  // L⁻¹[residual, H], n × (1 + p)

  FactorViews first(Size rows) const {
    return {features.row_range(0, rows), factor.block(0, 0, rows, rows), whitened.row_range(0, rows)};
  }
};

// Borders the factor of the first n − q rows with q more, in place, in O(n²q). Their features are in place
// already, and so are the zeros above. noise: q × 1; targets: q × (1 + p). It waits.
Factorisation border_factor(const DeviceKernel& kernel, const FactorViews& all, const View& noise,
                            const View& targets);

// The posterior of a factor, by triangular solves.
class FactorInference : public Inference {
 public:
  FactorInference(const BoundModel& model, const FactorViews& views);

  View support() const override { return views_.features; }
  void whiten(DeviceMatrix& v) const override { backend_.solve_triangular(views_.factor, v); }
  void unwhiten(DeviceMatrix& v) const override { backend_.solve_triangular(views_.factor.t(), v); }
  View whitened_weights() const override { return trend_ ? trend_->remainder : views_.whitened; }
  View weights() const override;
  const Trend* trend() const override { return trend_ ? &*trend_ : nullptr; }
  double log_evidence() const override;
  const FactorViews& views() const { return views_; }

 protected:
  Backend& backend_;
  FactorViews views_;

 private:
  std::optional<Trend> trend_;
  Lazy<DeviceMatrix> weights_;
  Lazy<double> log_evidence_;
};

// One that owns its arrays. On a GPU it multiplies by L⁻¹ where the conditioning allows.
class CholeskyInference : public FactorInference {
 public:
  // `noise_floor` is the least noise of any row, jitter included.
  CholeskyInference(const Problem& problem, DeviceMatrix factor, DeviceMatrix whitened, double trace,
                    double noise_floor);

  void whiten(DeviceMatrix& v) const override;
  void unwhiten(DeviceMatrix& v) const override;
  InferencePtr extended(const Problem& larger, Summary& summary) const override;
  double trace() const { return trace_; }

 private:
  const DeviceMatrix& inverse() const;
  DeviceMatrix bordered_inverse(const View& larger_factor) const;

  DeviceMatrix factor_;
  DeviceMatrix whitened_;
  double trace_;
  bool uses_inverse_;
  Lazy<DeviceMatrix> inverse_;
};

// Adds a warning if the summary has jitter.
void warn_of_jitter(Summary& summary);
// Rows of unlike size, such as outputs in different units, cost a Cholesky factor no digits. Where `estimate`
// would raise a warning, this judges the pivots of the last rows, whose noise is given, by their own
// diagonal.
double conditioning_of(const DeviceKernel& kernel, const FactorViews& all, const View& noise,
                       double estimate);
// Adds a warning if a matrix of this conditioning leaves few digits, and there is none yet.
void warn_of_conditioning(double conditioning, Real real, Summary& summary);

}  // namespace krig::detail

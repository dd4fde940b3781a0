// The backward pass through WhitenedPosterior::probe() and the moments made from it.

#include "backend/matrices.hpp"
#include "core/checks.hpp"
#include "inference/whitened/whitened_posterior.hpp"

namespace krig::detail {
namespace {

class WhitenedAdjoint final : public ProbeAdjoint {
 public:
  WhitenedAdjoint(const WhitenedPosterior& posterior, const WhitenedProbe& probe)
      : posterior_(posterior),
        probe_(probe),
        kernel_(*posterior.model().kernel),
        backend_(posterior.backend()),
        by_features_(filled(backend_, Real::f64, probe.features.rows, kernel_.feature_count(), 0)) {}

  // The means are K(x, support) α, so their weights join the last contraction as the rank-one term α
  // weightsᵀ.
  void add_means(const View& weights) override { by_means_ = weights; }

  void add_variances(const View& weights) override {
    const double keep = start_by_left();
    backend_.combine(-2, probe_.right(), weights.t(), keep, by_left_);
    if (kernel_.lowered().is_stationary()) return;
    const View points = probe_.features.split_rows(weights.rows);
    kernel_.contract_points(points, points, {weights.split_rows(weights.rows), 2},
                            by_features_.split_rows(weights.rows));
  }

  void add_covariance(const Probe& other_probe, const View& weights) override {
    const WhitenedProbe& other = WhitenedProbe::of(other_probe);
    const Size groups = weights.batch;
    const double keep = start_by_left();
    const View by_left = by_left_.split_cols(groups);
    backend_.gemm(-1, other.right().split_cols(groups), weights, keep, by_left);
    if (other.is_projected) return;
    if (probe_.is_projected) return backend_.gemm(1, other.left.split_cols(groups), weights, 1, by_left);
    kernel_.contract_points(other.features.split_rows(groups), probe_.features.split_rows(groups), {weights},
                            by_features_.split_rows(groups));
  }

  // Back through the trend's rows, through T, and through the kernel.
  void queue_transfers(std::vector<Transfer>& transfers) override {
    Weights weights;
    if (by_left_.data != nullptr) {
      if (const Trend* trend = posterior_.trend()) {
        const Size rows = trend->directions.rows;
        by_trend_ = cloned(backend_, by_left_.row_range(rows, trend->directions.cols));
        by_left_ = cloned(backend_, by_left_.row_range(0, rows));
        backend_.gemm(-1, trend->directions, by_trend_, 1, by_left_);
      }
      posterior_.unwhiten(by_left_);
      weights.dense = by_left_;
    }
    const Converted alpha(backend_, kernel_.real(), by_means_.empty() ? View{} : posterior_.weights());
    if (!by_means_.empty()) {
      weights.u = alpha;
      weights.v = by_means_;
    }
    kernel_.contract_points(posterior_.support(), probe_.features, weights, by_features_);
    by_left_ = {};

    host_features_.resize(by_features_.rows, by_features_.cols);
    host_trend_.resize(by_trend_.rows, by_trend_.cols);
    transfers.insert(transfers.end(),
                     {{by_features_, view_of(host_features_)}, {by_trend_, view_of(host_trend_)}});
  }

  Matrix gradient(const MatrixRef& x, const MatrixRef& by_mean) const override {
    return gradient_by_points(posterior_.model(), posterior_.trend(), x, host_features_, host_trend_,
                              by_mean);
  }

 private:
  // Returns what to multiply by_left_ by before adding to it: 0 the first time, when it is uninitialised.
  double start_by_left() {
    if (by_left_.data != nullptr) return 1;
    by_left_ = DeviceMatrix(backend_, probe_.left.real, probe_.left.rows, probe_.left.cols);
    return 0;
  }

  const WhitenedPosterior& posterior_;
  const WhitenedProbe& probe_;
  const DeviceKernel& kernel_;
  Backend& backend_;
  DeviceMatrix by_features_;  // m × feature_count, float64
  DeviceMatrix by_left_;
  View by_means_;
  DeviceMatrix by_trend_;  // p × m
  Matrix host_features_;
  Matrix host_trend_;
};

}  // namespace

AdjointPtr WhitenedPosterior::new_adjoint(const Probe& probe) const {
  return std::make_unique<WhitenedAdjoint>(*this, WhitenedProbe::of(probe));
}

}  // namespace krig::detail

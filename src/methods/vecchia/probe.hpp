#pragma once

// Covariances and gradients of points that are predicted on their own. The covariance of two such points is
// that of their prediction errors f(x) − bᵀy under the model, so any matrix of them is positive
// semi-definite. Gradients hold the sets fixed. All of it is computed on the host.

#include "inference/latent_posterior.hpp"
#include "methods/vecchia/neighbourhoods.hpp"

namespace krig::detail {

struct VecchiaProbe final : Probe {
  VecchiaProbe(const Neighbourhoods& rows, const MatrixRef& x);
  static const VecchiaProbe& of(const Probe& probe) { return static_cast<const VecchiaProbe&>(probe); }

  LocalPredictions local;
};

// As LatentPosterior::queue_covariance.
void queue_error_covariance(const Neighbourhoods& rows, const LocalPredictions& a, const LocalPredictions& b,
                            const View& out);

class VecchiaAdjoint final : public ProbeAdjoint {
 public:
  VecchiaAdjoint(const Neighbourhoods& rows, const LocalPredictions& own);

  void add_means(const View& weights) override;
  void add_variances(const View& weights) override;
  void add_covariance(const Probe& other, const View& weights) override;
  // For Σ weights_i bᵢᵀ values, where `values` are by place; and for Σ_i ρᵢᵀ weights.
  void add_interpolant(const MatrixRef& values, const Vector& weights);
  void add_trend_part(const Vector& weights) { by_trend_.colwise() += weights; }

  void queue_transfers(std::vector<Transfer>& transfers) override;
  Matrix gradient(const MatrixRef& x, const MatrixRef& by_mean) const override;

 private:
  // by_features_ += Σ_i weights_i ∂k(others_i, the point)/∂its features.
  void add_slopes(Index point, const View& others, const MatrixRef& weights);

  const Neighbourhoods& rows_;
  const LocalPredictions& own_;
  const DeviceKernel& kernel_;
  Matrix by_weights_;   // By b, a column for each point
  Matrix by_cross_;     // By k, likewise
  Matrix by_trend_;     // By ρ, likewise
  Matrix by_features_;  // A row for each point
};

// As LatentPosterior::path_updates. Its first two arguments must outlive the result.
std::unique_ptr<PathUpdates> local_path_updates(const LatentPosterior& posterior, const Neighbourhoods& rows,
                                                const std::function<Matrix(const MatrixRef&)>& prior,
                                                Random& random);

}  // namespace krig::detail

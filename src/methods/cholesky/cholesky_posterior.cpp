#include "methods/cholesky/cholesky_posterior.hpp"

#include "core/checks.hpp"
#include "solvers/cholesky/conditioning.hpp"

namespace krig::detail {

FactorPosterior::FactorPosterior(const BoundModel& model, const CholeskyFactor& factor, const View& features,
                                 const View& whitened)
    : WhitenedPosterior(model), factor_(factor), features_(features), whitened_(whitened) {
  if (whitened.cols > 1) trend_.emplace(model, whitened);
}

View FactorPosterior::weights() const {
  return weights_.get([&] {
    DeviceMatrix alpha = cloned(backend(), whitened_weights());
    backend().solve_triangular(factor_.lower().t(), alpha);
    return alpha;
  });
}

double FactorPosterior::log_evidence() const {
  return log_evidence_.get([&] {
    Vector z(factor_.rows());
    Vector pivots(z.size());
    download(backend(), {{whitened_weights(), view_of(z)},
                         {cloned(backend(), factor_.lower().diagonal().t()), view_of(pivots)}});
    return gaussian_log_evidence(z.squaredNorm(), 2 * pivots.array().log().sum(), z.size()) +
           (trend_ ? trend_->log_evidence_share : 0);
  });
}

LatentPtr CholeskyPosterior::extended(const Problem& larger, Summary& summary) const {
  const Size n = factor_.rows();
  const Size q = larger.rows() - n;
  auto factor = std::make_unique<CholeskyFactor>(factor_.with_capacity(n + q));
  DeviceMatrix whitened(backend(), whitened_.real, n + q, whitened_.cols);
  copy(backend(), whitened_, whitened.row_range(0, n));
  const std::optional<BorderedRows> rows = border_rows(
      larger.kernel(), *factor, larger.features, whitened, larger.noise_with(summary.jitter).tail(q),
      uploaded_targets(larger.model, larger.x.bottomRows(q), larger.residual.tail(q)));
  if (!rows) return nullptr;
  rows->accept_into(*factor);
  warn_of_conditioning(rows->conditioning, whitened.real, summary);
  return std::make_shared<CholeskyPosterior>(larger, std::move(factor), std::move(whitened));
}

std::optional<BorderedRows> border_rows(const DeviceKernel& kernel, CholeskyFactor& factor,
                                        const View& features, const View& whitened, const Vector& noise,
                                        const View& targets) {
  Backend& backend = kernel.backend();
  const Size n = factor.rows();
  const Size q = noise.size();
  const View added = features.row_range(n, q);
  const DeviceMatrix new_noise = uploaded(backend, kernel.real(), view_of(noise));
  // B = L⁻¹ K(X, X_new), and R Rᵀ = K(X_new, X_new) + noise − BᵀB
  const auto fill_corner = [&](const View& corner) { kernel.fill(added, added, corner); };
  CholeskyFactor::Border border =
      factor.queue_border(kernel.matrix(features.row_range(0, n), added), std::cref(fill_corner), new_noise);

  // z_new = R⁻¹ (targets − Bᵀz)
  const View new_whitened = whitened.row_range(n, q);
  copy(backend, targets, new_whitened);
  backend.gemm(-1, border.solved.t(), whitened.row_range(0, n), 1, new_whitened);
  backend.solve_triangular(border.root, new_whitened);

  Factorisation corner;
  download(backend, {{border.report, corner.host()}});
  if (corner.failed()) return std::nullopt;
  const double conditioning = conditioning_of(kernel, added, new_noise, border.root, n + q,
                                              (factor.trace() + corner.trace()) / corner.smallest_pivot());
  return BorderedRows{std::move(border), corner, conditioning,
                      std::min(factor.least_eigenvalue(), noise.minCoeff())};
}

}  // namespace krig::detail

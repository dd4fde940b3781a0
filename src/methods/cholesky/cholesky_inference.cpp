#include "methods/cholesky/cholesky_inference.hpp"

#include <fmt/core.h>

#include "solvers/kernel_operator.hpp"

namespace krig::detail {
namespace {

// W = L⁻¹ is several times faster than solves on a GPU, but its error grows with the conditioning,
// which trace / noise bounds.
bool suits_inverse(const Backend& backend, const View& factor, double trace, double noise_floor) {
  const auto bytes = static_cast<double>(factor.rows * factor.rows * size_of(factor.real));
  return backend.device().kind() == Device::Kind::cuda &&
         trace <= (factor.real == Real::f64 ? 1e8 : 1e6) * noise_floor &&
         3 * bytes < static_cast<double>(backend.total_memory());
}

bool is_badly_conditioned(double conditioning, Real real) {
  return !(conditioning * epsilon_of(real) < 0.01);
}

}  // namespace

double conditioning_of(const DeviceKernel& kernel, const FactorViews& all, const View& noise,
                       double estimate) {
  if (!is_badly_conditioned(estimate, all.factor.real)) return estimate;
  Backend& backend = kernel.backend();
  const Size q = noise.rows;
  const Size n = all.factor.rows - q;
  const DeviceMatrix diagonal(backend, all.factor.real, q);
  kernel.diagonal(all.features.row_range(n, q), diagonal);
  add(backend, 1, noise, diagonal);
  Vector entries(q);
  Vector pivots(q);
  download(backend, {{diagonal, view_of(entries)},
                     {cloned(backend, all.factor.block(n, n, q, q).diagonal().t()), view_of(pivots)}});
  return std::min(estimate,
                  static_cast<double>(n + q) * (entries.array() / pivots.array().square()).maxCoeff());
}

Factorisation border_factor(const DeviceKernel& kernel, const FactorViews& all, const View& noise,
                            const View& targets) {
  Backend& backend = kernel.backend();
  const Size q = noise.rows;
  const Size n = all.factor.rows - q;
  const FactorViews old = all.first(n);
  const View added = all.features.row_range(n, q);
  // B = L⁻¹ K(X, X_new)
  const DeviceMatrix border = kernel.matrix(old.features, added);
  backend.solve_triangular(old.factor, border);
  copy(backend, border.t(), all.factor.block(n, 0, q, n));
  // R Rᵀ = K(X_new, X_new) + noise − BᵀB
  const View corner = all.factor.block(n, n, q, q);
  kernel.fill(added, added, corner);
  add(backend, 1, noise.t(), corner.diagonal());
  const DeviceMatrix reference = cloned(backend, corner.diagonal().t());
  backend.gemm(-1, border.t(), border, 1, corner);
  const DeviceMatrix report(backend, Real::f64, kReportRows);
  backend.cholesky(corner, reference, pivot_tolerance(corner.real, n + q), report);
  // z_new = R⁻¹ (targets − Bᵀz)
  const View whitened = all.whitened.row_range(n, q);
  copy(backend, targets, whitened);
  backend.gemm(-1, border.t(), old.whitened, 1, whitened);
  backend.solve_triangular(corner, whitened);
  Factorisation result;
  download(backend, {{report, result.host()}});
  return result;
}

FactorInference::FactorInference(const BoundModel& model, const FactorViews& views)
    : backend_(model.backend()), views_(views) {
  if (views.whitened.cols > 1) trend_.emplace(model, views.whitened);
}

View FactorInference::weights() const {
  return weights_.get([&] {
    DeviceMatrix alpha = cloned(backend_, whitened_weights());
    backend_.solve_triangular(views_.factor.t(), alpha);
    return alpha;
  });
}

double FactorInference::log_evidence() const {
  return log_evidence_.get([&] {
    Vector z(views_.factor.rows);
    Vector pivots(z.size());
    download(backend_, {{whitened_weights(), view_of(z)},
                        {cloned(backend_, views_.factor.diagonal().t()), view_of(pivots)}});
    return gaussian_log_evidence(z.squaredNorm(), 2 * pivots.array().log().sum(), z.size()) +
           (trend_ ? trend_->log_evidence_share : 0);
  });
}

CholeskyInference::CholeskyInference(const Problem& problem, DeviceMatrix factor, DeviceMatrix whitened,
                                     double trace, double noise_floor)
    : FactorInference(problem.model, {problem.features, factor, whitened}),
      factor_(std::move(factor)),
      whitened_(std::move(whitened)),
      trace_(trace),
      uses_inverse_(suits_inverse(backend_, factor_, trace, noise_floor)) {}

const DeviceMatrix& CholeskyInference::inverse() const {
  return inverse_.get([&] {
    DeviceMatrix result = cloned(backend_, factor_);
    backend_.invert_triangular(result);
    return result;
  });
}

void CholeskyInference::whiten(DeviceMatrix& v) const {
  if (!uses_inverse_) return FactorInference::whiten(v);
  v = triangular_product(backend_, inverse(), v);
}

void CholeskyInference::unwhiten(DeviceMatrix& v) const {
  if (!uses_inverse_) return FactorInference::unwhiten(v);
  v = triangular_product(backend_, inverse().t(), v);
}

// The inverse of [L 0; Bᵀ R] is [W 0; R⁻¹[−BᵀW I]].
DeviceMatrix CholeskyInference::bordered_inverse(const View& larger_factor) const {
  const Size n = factor_.rows;
  const Size q = larger_factor.rows - n;
  DeviceMatrix result(backend_, factor_.real, n + q, n + q);
  copy(backend_, inverse(), result.block(0, 0, n, n));
  set(backend_, result.col_range(n, q), 0);
  set(backend_, result.block(n, n, q, q).diagonal(), 1);
  backend_.gemm(-1, larger_factor.block(n, 0, q, n), inverse(), 0, result.block(n, 0, q, n));
  backend_.solve_triangular(larger_factor.block(n, n, q, q), result.row_range(n, q));
  return result;
}

InferencePtr CholeskyInference::extended(const Problem& larger, Summary& summary) const {
  const Size n = factor_.rows;
  const Size q = larger.rows() - n;
  DeviceMatrix factor(backend_, factor_.real, n + q, n + q);
  DeviceMatrix whitened(backend_, factor_.real, n + q, whitened_.cols);
  copy(backend_, factor_, factor.block(0, 0, n, n));
  set(backend_, factor.block(0, n, n, q), 0);
  copy(backend_, whitened_, whitened.row_range(0, n));
  const Vector noise = larger.noise.tail(q).array() + summary.jitter;
  const DeviceMatrix new_noise = uploaded(backend_, factor.real, view_of(noise));
  const FactorViews all{larger.features, factor, whitened};
  const Factorisation corner =
      border_factor(larger.kernel(), all, new_noise,
                    uploaded_targets(larger.model, larger.x.bottomRows(q), larger.residual.tail(q)));
  if (corner.failed()) return nullptr;
  const double trace = trace_ + corner.trace();
  warn_of_conditioning(conditioning_of(larger.kernel(), all, new_noise, trace / corner.smallest_pivot()),
                       factor.real, summary);
  auto result = std::make_shared<CholeskyInference>(larger, std::move(factor), std::move(whitened), trace,
                                                    larger.noise.minCoeff() + summary.jitter);
  // Made now, since making it from the new factor would cost O(n³).
  if (result->uses_inverse_ && uses_inverse_)
    result->inverse_.get([&] { return bordered_inverse(result->factor_); });
  return result;
}

void warn_of_jitter(Summary& summary) {
  if (summary.jitter == 0) return;
  summary.warnings.push_back(
      fmt::format("the covariance matrix is singular to rounding, so jitter {:.3g} was added to every "
                  "row's noise; look for duplicate rows or too little noise",
                  summary.jitter));
}

void warn_of_conditioning(double conditioning, Real real, Summary& summary) {
  const std::string_view start = "the covariance matrix is badly conditioned";
  if (!is_badly_conditioned(conditioning, real) ||
      std::ranges::any_of(summary.warnings,
                          [&](const std::string& text) { return text.starts_with(start); })) {
    return;
  }
  summary.warnings.push_back(fmt::format("{} (about {:.0e}), so results have few correct digits; add noise{}",
                                         start, conditioning, real == Real::f32 ? " or use float64" : ""));
}

InferencePtr infer_by_cholesky(const Problem& problem, Summary& summary) {
  Backend& backend = problem.backend();
  DeviceMatrix factor(backend, problem.real(), problem.rows(), problem.rows());
  const DeviceMatrix noise = uploaded(backend, problem.real(), view_of(problem.noise));
  const KernelOperator covariance(problem.kernel(), problem.features, noise);
  const Factorisation result = factorise(
      backend, factor, [&](const View& a) { covariance.fill_lower(a); }, "the covariance matrix",
      summary.jitter);
  summary.jitter = result.jitter;
  warn_of_jitter(summary);
  warn_of_conditioning(
      conditioning_of(problem.kernel(), {problem.features, factor, {}}, noise, result.conditioning()),
      problem.real(), summary);
  DeviceMatrix whitened = uploaded_targets(problem.model, problem.x, problem.residual);
  backend.solve_triangular(factor, whitened);
  return std::make_shared<CholeskyInference>(problem, std::move(factor), std::move(whitened), result.trace(),
                                             problem.noise.minCoeff() + result.jitter);
}

}  // namespace krig::detail

// The marginal likelihood and the leave-one-out objective, by Cholesky. With a trend, K⁻¹ stands for
// K⁻¹ − U Uᵀ, where U = L⁻ᵀQ.

#include "backend/tuning.hpp"
#include "core/checks.hpp"
#include "inference/whitened/trend.hpp"
#include "krig/errors.hpp"
#include "methods/cholesky/dense_step.hpp"
#include "solvers/cholesky/factor.hpp"
#include "solvers/kernel_operator.hpp"

namespace krig::detail {
namespace {

class DenseEvidence : public EvidenceFunction {
 public:
  DenseEvidence(const Problem& problem, bool inverts)
      : problem_(problem), backend_(problem.backend()), inverts_(inverts), step_(problem) {}

 protected:
  // Leaves L or W in the step, and sets whitened_ = [z, Q] and solved_ = [α, U].
  bool solve(double jitter) {
    jitter > 0 ? step_.factorise(problem_.noise_with(jitter)) : step_.factorise(problem_.noise);
    return solve_with_factor();
  }
  bool solve_with_factor() {
    if (inverts_) step_.invert();
    whitened_ = step_.times(uploaded_targets(problem_.model, problem_.x, problem_.residual));
    if (whitened_.cols > 1) {
      try {
        const Trend trend(problem_.model, whitened_);
        copy(backend_, trend.remainder, whitened_.col_range(0, 1));
        copy(backend_, trend.directions, whitened_.col_range(1, trend.directions.cols));
        trend_share_ = trend.log_evidence_share;
      } catch (const NotPositiveDefinite&) {
        return false;
      }
    }
    solved_ = step_.transposed_times(whitened_);
    return true;
  }

  const Problem& problem_;
  Backend& backend_;
  const bool inverts_;
  DenseStep step_;
  DeviceMatrix whitened_;
  DeviceMatrix solved_;
  double trend_share_ = 0;
};

// Its derivative by K is ½(ααᵀ − K⁻¹). Solves with L give K⁻¹ for the same arithmetic as inverting it, and
// they leave L as it is and divide evenly among threads. On a GPU they are slow.
class MarginalLikelihood : public DenseEvidence {
 public:
  explicit MarginalLikelihood(const Problem& problem)
      : DenseEvidence(problem, tuning_of(problem.backend()).caches_inverse_factor) {}

  bool evaluate(double jitter, Evidence& out) override { return solve(jitter) && finish(out); }
  bool evaluate_with(const FactorisedCovariance& covariance, double jitter, Evidence& out) override {
    if (covariance.cholesky() == nullptr) return evaluate(jitter, out);
    step_.adopt(covariance.cholesky()->lower());
    if (!solve_with_factor() || !finish(out)) return false;
    out.value -= covariance.log_determinant({}).value / 2;
    return true;
  }

 private:
  bool finish(Evidence& out) {
    step_.contract_with_inverse(solved_, solved_);
    const Size n = problem_.rows();
    z_.resize(n);
    host_solved_.resize(n, solved_.cols);
    out.by_noise.resize(n);
    const Factorisation result =
        step_.finish(&out.by_kernel, {{whitened_.col_range(0, 1), view_of(z_)},
                                      {solved_, view_of(host_solved_)},
                                      {step_.inverse_diagonal(), view_of(out.by_noise)}});
    out.value = gaussian_log_evidence(z_.squaredNorm(), result.log_determinant(), n) + trend_share_;
    out.by_mean = host_solved_.col(0);
    out.by_noise = 0.5 * (host_solved_.rowwise().squaredNorm() - out.by_noise);
    return !result.failed();
  }

  Vector z_;
  Matrix host_solved_;
};

// Σ ½ log a_i − α_i² / (2 a_i), with a = diag(K⁻¹). With b = K⁻¹(α / a) and c = (1 + α² / a) / (2a),
// its derivative by K is ½(b αᵀ + α bᵀ) − K⁻¹ diag(c) K⁻¹.
class LeaveOneOut : public DenseEvidence {
 public:
  explicit LeaveOneOut(const Problem& problem) : DenseEvidence(problem, true) {}

  bool evaluate(double jitter, Evidence& out) override {
    if (!solve(jitter)) return false;
    const Size n = problem_.rows();
    const Real real = problem_.real();
    const DeviceMatrix inverse = step_.transposed_times(step_.matrix());
    const View trend = solved_.col_range(1, solved_.cols - 1);
    if (!trend.empty()) backend_.gemm(-1, trend, trend.t(), 1, inverse);
    Vector alpha(n);
    Vector a(n);
    const Factorisation result = step_.finish(
        nullptr,
        {{solved_.col_range(0, 1), view_of(alpha)}, {cloned(backend_, inverse.diagonal().t()), view_of(a)}});
    if (result.failed() || !(a.minCoeff() > 0)) return false;
    const Vector errors = alpha.cwiseQuotient(a);
    const Vector root_c = ((1 + alpha.array() * errors.array()) / (2 * a.array())).sqrt();
    out.value = gaussian_log_evidence(alpha.dot(errors), -a.array().log().sum(), n);

    const DeviceMatrix b = product(backend_, inverse, uploaded(backend_, real, view_of(errors)));
    multiply_elementwise(backend_, inverse, uploaded(backend_, real, view_of(root_c)), inverse);
    const View weights = step_.matrix();
    backend_.gemm(-1, inverse.t(), inverse, 0, weights);
    backend_.gemm(1, b, solved_.col_range(0, 1).t(), 1, weights);
    KernelOperator(problem_.kernel(), problem_.features).contract({weights}, step_.sums());
    out.by_mean.resize(n);
    out.by_noise.resize(n);
    step_.finish(&out.by_kernel, {{b, view_of(out.by_mean)},
                                  {cloned(backend_, weights.diagonal().t()), view_of(out.by_noise)}});
    return true;
  }
};

}  // namespace

EvidencePtr cholesky_evidence(const Problem& problem) {
  return std::make_unique<MarginalLikelihood>(problem);
}
EvidencePtr leave_one_out_evidence(const Problem& problem) { return std::make_unique<LeaveOneOut>(problem); }

}  // namespace krig::detail

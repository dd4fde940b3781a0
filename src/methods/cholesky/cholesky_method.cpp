// Exact inference from the Cholesky factor of K + noise.

#include "core/checks.hpp"
#include "methods/cholesky/cholesky_posterior.hpp"
#include "methods/cholesky/dense_step.hpp"
#include "methods/table.hpp"
#include "solvers/cholesky/conditioning.hpp"
#include "solvers/kernel_operator.hpp"

namespace krig::detail {
namespace {

class CholeskyMethod final : public InferenceMethod {
 public:
  MethodTraits traits() const override {
    return {.method = Method::exact,
            .solver = Solver::cholesky,
            .is_exact = true,
            .allows_trend = true,
            .stores_dense_factor = true,
            .saves_weights = true};
  }
  std::string why_preferred(const Problem& /*problem*/, Purpose /*purpose*/) const override {
    return "the factor fits in memory, and no other solver is expected to be quicker";
  }

  LatentPtr condition(const Problem& problem, const Vector& /*saved*/, Summary& summary) const override {
    Backend& backend = problem.backend();
    const Size n = problem.rows();
    DeviceMatrix lower(backend, problem.real(), n, n);
    const DeviceMatrix noise(backend, problem.real(), n);
    double least_noise = 0;
    const auto fill = [&](double jitter) {
      const Vector jittered = problem.noise_with(jitter);
      least_noise = jittered.minCoeff();
      backend.upload(view_of(jittered), noise);
      KernelOperator(problem.kernel(), problem.features, noise).fill_lower(lower);
    };
    const Factorisation report = factorise(backend, lower, fill, "the covariance matrix", summary.jitter);
    summary.jitter = report.jitter;
    warn_of_jitter(summary);
    warn_of_conditioning(
        conditioning_of(problem.kernel(), problem.features, noise, lower, n, report.conditioning()),
        problem.real(), summary);

    DeviceMatrix whitened = uploaded_targets(problem.model, problem.x, problem.residual);
    backend.solve_triangular(lower, whitened);
    auto factor = std::make_unique<CholeskyFactor>(backend, std::move(lower), report, least_noise);
    return std::make_shared<CholeskyPosterior>(problem, std::move(factor), std::move(whitened));
  }

  EvidencePtr marginal_likelihood(const Problem& problem) const override {
    return cholesky_evidence(problem);
  }
  EvidencePtr leave_one_out_objective(const Problem& problem) const override {
    return leave_one_out_evidence(problem);
  }
};

}  // namespace

const InferenceMethod& cholesky_method() {
  static const auto* const method = new CholeskyMethod;  // Never destroyed: static objects may use it
  return *method;
}

}  // namespace krig::detail

// Titsias's variational posterior: T = L⁻¹ and M = I − B⁻¹, in the terms of SgprSystem.

#include <fmt/core.h>

#include "backend/matrices.hpp"
#include "inference/inducing_points.hpp"
#include "inference/whitened/whitened_posterior.hpp"
#include "methods/sgpr/sgpr_system.hpp"
#include "methods/table.hpp"
#include "solvers/cholesky/conditioning.hpp"

namespace krig::detail {
namespace {

class SgprPosterior final : public WhitenedPosterior {
 public:
  SgprPosterior(const Problem& problem, SgprSystem system, Summary& summary)
      : WhitenedPosterior(problem.model),
        system_(checked(std::move(system))),
        factor_(backend(), problem.real(), system_.factor()),
        z_(backend(), problem.real(), system_.z()),
        inner_inverse_(in_precision(backend(), problem.real(), system_.inner_inverse())),
        alpha_(cloned(backend(), system_.z())) {
    backend().solve_triangular(system_.factor().t(), alpha_);
    warn_of_conditioning(system_.factorisation().conditioning(), Real::f64, summary);
    if (problem.real() == Real::f32) warn_if_nugget_shows(problem, summary);
  }

  View support() const override { return system_.features(); }
  void whiten(DeviceMatrix& v) const override { backend().solve_triangular(factor_, v); }
  void unwhiten(DeviceMatrix& v) const override { backend().solve_triangular(factor_.t(), v); }
  DeviceMatrix weigh(const View& v) const override {
    DeviceMatrix result = cloned(backend(), v);
    backend().gemm(-1, inner_inverse_, v, 1, result);
    return result;
  }
  View whitened_weights() const override { return z_; }
  View weights() const override { return alpha_; }
  bool is_exact() const override { return false; }
  const Matrix& support_points(const Problem& /*problem*/) const override {
    return InducingPoints::of(model());
  }
  bool projects_observations() const override { return true; }
  double log_evidence() const override { return system_.bound(); }

  LatentPtr extended(const Problem& larger, Summary& summary) const override {
    return std::make_shared<SgprPosterior>(larger, SgprSystem(larger, system_.rows(), system_), summary);
  }
  LatentPtr with_rows(const Problem& added, Summary& summary) const override {
    return std::make_shared<SgprPosterior>(added, SgprSystem(added, 0, system_), summary);
  }

 private:
  // The larger nugget of float32 hides from the inducing points some of what they explain in float64.
  void warn_if_nugget_shows(const Problem& problem, Summary& summary) const {
    constexpr double kLargestShare = 0.1;
    constexpr Index kMostRows = 256;
    const std::string warning =
        "float32 cannot resolve inducing points this close together, so variances are too large; use float64 "
        "(--precision float64)";
    if (std::ranges::count(summary.warnings, warning) > 0) return;
    const Matrix rows =
        problem.x(Eigen::seq(0, problem.rows() - 1, ceil_div(problem.rows(), kMostRows)), Eigen::all);
    const Vector variances = downloaded(backend(), probe(rows, ProbeUse::latent)->variances);
    if (!(system_.variance_from_nugget(rows).array() <= kLargestShare * variances.array().abs()).all())
      summary.warnings.push_back(warning);
  }
  static SgprSystem checked(SgprSystem system) {
    if (system.failed()) throw_unfactorisable("the inducing points' covariance", system.factorisation());
    return system;
  }

  SgprSystem system_;
  Converted factor_;
  Converted z_;
  DeviceMatrix inner_inverse_;
  DeviceMatrix alpha_;
};

class SgprEvidence : public EvidenceFunction {
 public:
  explicit SgprEvidence(const Problem& problem) : problem_(problem) {}

  bool evaluate(double jitter, Evidence& out) override {
    const SgprSystem system(problem_, jitter);
    if (system.failed()) return false;
    out.value = system.bound();
    system.gradient(out);
    return true;
  }

 private:
  const Problem& problem_;
};

class SgprMethod final : public InducingMethod {
 public:
  MethodTraits traits() const override {
    return {.method = Method::sgpr,
            .solver = Solver::cholesky,
            .fits_all_rows = true,
            .has_own_parameters = true,
            .summarises_rows = true,
            .saves_weights = true};
  }
  bool is_asked_by(const GP& gp) const override { return gp.inducing_count() > 0; }

  LatentPtr condition(const Problem& problem, const Vector& /*saved*/, Summary& summary) const override {
    SgprSystem system(problem, summary.jitter, problem.options.progress);
    if (system.has_raised_nugget()) {
      summary.warnings.push_back(fmt::format(
          "the inducing points' covariance is singular to rounding, so its diagonal was raised by "
          "a share of {:.0e}",
          system.nugget()));
    }
    return std::make_shared<SgprPosterior>(problem, std::move(system), summary);
  }

  EvidencePtr marginal_likelihood(const Problem& problem) const override {
    return std::make_unique<SgprEvidence>(problem);
  }
};

}  // namespace

const InferenceMethod& sgpr_method() {
  static const auto* const method = new SgprMethod;  // Never destroyed: static objects may use it
  return *method;
}

}  // namespace krig::detail

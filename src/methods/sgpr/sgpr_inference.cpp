// Titsias's variational posterior: T = L⁻¹ and M = I − B⁻¹, in the terms of SgprSystem.

#include <fmt/core.h>

#include "backend/matrices.hpp"
#include "methods/cholesky/cholesky_inference.hpp"
#include "methods/sgpr/sgpr_system.hpp"

namespace krig::detail {
namespace {

class SgprInference : public Inference {
 public:
  SgprInference(const Problem& problem, SgprSystem system, Summary& summary)
      : backend_(problem.backend()),
        system_(checked(std::move(system))),
        factor_(backend_, problem.real(), system_.factor()),
        z_(backend_, problem.real(), system_.z()),
        inner_inverse_(in_precision(backend_, problem.real(), system_.inner_inverse())),
        alpha_(cloned(backend_, system_.z())) {
    backend_.solve_triangular(system_.factor().t(), alpha_);
    warn_of_conditioning(system_.factorisation().conditioning(), Real::f64, summary);
  }

  View support() const override { return system_.features(); }
  void whiten(DeviceMatrix& v) const override { backend_.solve_triangular(factor_, v); }
  void unwhiten(DeviceMatrix& v) const override { backend_.solve_triangular(factor_.t(), v); }
  DeviceMatrix weigh(const View& v) const override {
    DeviceMatrix result = cloned(backend_, v);
    backend_.gemm(-1, inner_inverse_, v, 1, result);
    return result;
  }
  View whitened_weights() const override { return z_; }
  View weights() const override { return alpha_; }
  double log_evidence() const override { return system_.bound(); }

  InferencePtr extended(const Problem& larger, Summary& summary) const override {
    return std::make_shared<SgprInference>(larger, SgprSystem(larger, system_), summary);
  }

 private:
  static SgprSystem checked(SgprSystem system) {
    if (system.failed()) throw_unfactorisable("the inducing points' covariance", system.factorisation());
    return system;
  }

  Backend& backend_;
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

}  // namespace

InferencePtr infer_by_sgpr(const Problem& problem, Summary& summary) {
  SgprSystem system(problem, summary.jitter, problem.options.progress);
  if (system.has_raised_nugget()) {
    summary.warnings.push_back(
        fmt::format("the inducing points' covariance is singular to rounding, so its diagonal was raised by "
                    "a share of {:.0e}",
                    system.nugget()));
  }
  return std::make_shared<SgprInference>(problem, std::move(system), summary);
}

EvidencePtr sgpr_evidence(const Problem& problem) { return std::make_unique<SgprEvidence>(problem); }

}  // namespace krig::detail

// Laplace's approximation. At the mode f = Kα it is an exact GP whose rows have noise 1 / W and targets
// f + α / W, where W is the Fisher information. Here f leaves out the prior mean.

#include "core/checks.hpp"
#include "methods/cholesky/cholesky_posterior.hpp"
#include "methods/laplace/mode_search.hpp"
#include "methods/table.hpp"

namespace krig::detail {
namespace {

class LaplaceEvidence : public EvidenceFunction {
 public:
  explicit LaplaceEvidence(const Problem& problem) : problem_(problem), mode_(problem) {}

  bool evaluate(double jitter, Evidence& out) override {
    if (!mode_.run(jitter, {}) || !mode_.converged) return false;
    Backend& backend = problem_.backend();
    const LikelihoodFamily& family = problem_.model.observations.family();
    const Size n = problem_.rows();
    DenseStep& step = mode_.step;
    out.value = mode_.log_evidence();
    step.invert();
    Vector variance(n);
    download(backend, {{step.inverse_diagonal(), view_of(variance)}});
    variance = mode_.noise.array() * (1 - mode_.noise.array() * variance.array());
    // The mode moves with the parameters, which adds bᵀ ∂K α, with b = (K + 1 / W)⁻¹ (∂ log Z / ∂f) / W.
    Vector b(n);
    for (Index i = 0; i < n; ++i) b(i) = -0.5 * variance(i) * family.information_log_slope(mode_.latent(i));
    download(backend,
             {{step.transposed_times(step.times(uploaded(backend, Real::f64, view_of(b)))), view_of(b)}});
    out.by_mean = mode_.alpha + b;
    Matrix columns(n, 3);
    columns << out.by_mean, b, -b;
    const DeviceMatrix u = uploaded(backend, Real::f64, view_of(columns));
    // (α + b)(α + b)ᵀ − b bᵀ
    const DeviceMatrix v = cloned(backend, u.col_range(0, 2));
    copy(backend, u.col_range(2, 1), v.col_range(1, 1));
    step.contract_with_inverse(u.col_range(0, 2), v);
    step.finish(&out.by_kernel);
    if (problem_.model.observations.size() > 0) add_likelihood_gradient(variance, out);
    return true;
  }

 private:
  void add_likelihood_gradient(const Vector& variance, Evidence& out) const {
    const ObservationModel& observations = problem_.model.observations;
    out.by_noise.resize(observations.noise_count() > 0 ? variance.size() : 0);
    out.by_likelihood = Vector::Zero(observations.size());
    for (Index i = 0; i < variance.size(); ++i) {
      const auto [by_noise, by_own] =
          observations.family().by_parameters(problem_.y(i), mode_.latent(i), variance(i), mode_.row(i));
      if (observations.noise_count() > 0) out.by_noise(i) = by_noise;
      if (observations.size() > observations.noise_count()) out.by_likelihood.tail(1)(0) += by_own;
    }
  }

  const Problem& problem_;
  ModeSearch mode_;
};

class LaplacePosterior final : public CholeskyPosterior {
 public:
  LaplacePosterior(const Problem& problem, ModeSearch& mode, DeviceMatrix whitened)
      : CholeskyPosterior(problem,
                          std::make_unique<CholeskyFactor>(problem.backend(), std::move(mode.step.storage()),
                                                           mode.factorisation, mode.noise.minCoeff()),
                          std::move(whitened)),
        log_evidence_(mode.log_evidence()) {}

  double log_evidence() const override { return log_evidence_; }
  // The factor has 1 / W in place of a noise, and new rows move the mode.
  bool is_exact() const override { return false; }
  const FactorisedCovariance* factorisation() const override { return nullptr; }
  LatentPtr extended(const Problem& /*larger*/, Summary& /*summary*/) const override { return nullptr; }

 private:
  double log_evidence_;
};

// Among zeros the true posterior falls steeply above its mode. A normal one does not, and exp(f) magnifies
// its tail.
void warn_of_tail(const Problem& problem, const LatentPosterior& posterior, Summary& summary) {
  constexpr Index kMostRows = 256;
  constexpr double kLargestFactor = 10;
  const Matrix rows =
      problem.x(Eigen::seq(0, problem.rows() - 1, ceil_div(problem.rows(), kMostRows)), Eigen::all);
  Vector means(rows.rows());
  Vector variances(rows.rows());
  posterior.marginals(rows, means, &variances);
  if (std::exp(variances.maxCoeff() / 2) <= kLargestFactor) return;
  summary.warnings.emplace_back(
      "the tail of Laplace's approximation dominates the expected count at some rows, which is then far too "
      "large; use variational inference (VariationalGP, --method variational)");
}

class LaplaceMethod final : public InferenceMethod {
 public:
  MethodTraits traits() const override {
    return {.method = Method::laplace,
            .solver = Solver::cholesky,
            .stores_dense_factor = true,
            .why_float64 = "Laplace's approximation runs in float64",
            .saves_weights = true,
            .factorisations = 6};
  }
  bool is_asked_by(const GP& gp) const override {
    const bool is_default = gp.likelihood().kind() == Likelihood::Kind::bernoulli;
    return gp.requested_method().value_or(is_default ? Method::laplace : Method::exact) == Method::laplace;
  }

  LatentPtr condition(const Problem& problem, const Vector& /*saved*/, Summary& summary) const override {
    ModeSearch mode(problem);
    if (!mode.run(0, problem.options.progress)) {
      if (mode.factorisation.failed())
        throw_unfactorisable("the matrix of Laplace's approximation", mode.factorisation);
      throw InvalidArgument("the search for the mode overflowed; lower the kernel's variance or the mean");
    }
    if (!mode.converged) {
      summary.converged = false;
      summary.warnings.emplace_back("the search for the mode did not converge");
    }
    // z = Lᵀα
    DeviceMatrix whitened = triangular_product(problem.backend(), mode.step.matrix().t(),
                                               uploaded(problem.backend(), Real::f64, view_of(mode.alpha)));
    auto posterior = std::make_shared<LaplacePosterior>(problem, mode, std::move(whitened));
    if (problem.model.observations.kind() == Likelihood::Kind::poisson)
      warn_of_tail(problem, *posterior, summary);
    return posterior;
  }

  EvidencePtr marginal_likelihood(const Problem& problem) const override {
    return std::make_unique<LaplaceEvidence>(problem);
  }
};

}  // namespace

const InferenceMethod& laplace_method() {
  static const auto* const method = new LaplaceMethod;  // Never destroyed: static objects may use it
  return *method;
}

}  // namespace krig::detail

// Variational inference, on all rows or through inducing points (SVGP).

#include "backend/matrices.hpp"
#include "inference/whitened/whitened_posterior.hpp"
#include "methods/table.hpp"
#include "methods/variational/dense_sites.hpp"
#include "methods/variational/minibatches.hpp"
#include "methods/variational/site_search.hpp"
#include "methods/variational/sparse_sites.hpp"

namespace krig::detail {
namespace {

// What may be left to gain of the bound, for each row. Moments are off by about its root. The likelihoods of
// several classes are integrated less finely, and a pass through inducing points is long.
double search_tolerance(const Problem& problem) {
  return problem.model.observations.latents() > 1 || problem.model.own ? 1e-10 : 1e-16;
}
// A fit needs fewer digits of its gradient.
double step_tolerance(const Problem& problem) {
  return problem.model.observations.latents() > 1 ? 1e-6 : 1e-8;
}

LatentPtr variational_posterior(const Problem& problem, const Matrix& start, Summary& summary);

class VariationalPosterior final : public WhitenedPosterior {
 public:
  VariationalPosterior(const Problem& problem, SiteSystem& system, const SiteSearch& search)
      : WhitenedPosterior(problem.model),
        sites_(search.sites()),
        bound_(search.bound()),
        factors_(system.factors(search.means())),
        whitened_weights_(cloned(backend(), weights())) {
    backend().solve_triangular(factors_.inverse_root.t(), whitened_weights_);
  }

  View support() const override { return factors_.features; }
  void whiten(DeviceMatrix& v) const override { v = triangular_product(backend(), factors_.inverse_root, v); }
  void unwhiten(DeviceMatrix& v) const override {
    v = triangular_product(backend(), factors_.inverse_root.t(), v);
  }
  DeviceMatrix weigh(const View& v) const override {
    if (widening().empty()) return {};
    DeviceMatrix result = cloned(backend(), v);
    backend().gemm(-1, widening(), product(backend(), widening().t(), v), 1, result);
    return result;
  }
  View widening() const override { return factors_.widening; }
  View whitened_weights() const override { return whitened_weights_; }
  View weights() const override { return factors_.weights.col_range(0, 1); }
  bool is_exact() const override { return false; }
  const Matrix& support_points(const Problem& problem) const override {
    return model().own ? InducingPoints::of(model()) : problem.x;
  }
  bool projects_observations() const override { return model().own != nullptr; }
  double log_evidence() const override { return bound_; }

  Matrix class_means(const MatrixRef& x) const override {
    Matrix means(x.rows(), factors_.weights.cols);
    kernel_means(*model().kernel, support(), factors_.weights, x, view_of(means));
    return means;
  }
  Vector saved_solve() const override { return sites_.reshaped(); }
  LatentPtr extended(const Problem& larger, Summary& summary) const override {
    return variational_posterior(larger, sites_, summary);
  }

 private:
  Matrix sites_;
  double bound_;
  SiteFactors factors_;
  DeviceMatrix whitened_weights_;
};

LatentPtr variational_posterior(const Problem& problem, const Matrix& start, Summary& summary) {
  if (Index row = 0; problem.model.observations.is_gaussian() && problem.noise.minCoeff(&row) <= 0)
    throw InvalidArgument("inducing points need noise above 0, but row " + std::to_string(row) + " has none");
  std::unique_ptr<SiteSystem> system;
  if (problem.model.own) {
    system = std::make_unique<SparseSites>(problem);
  } else {
    system = std::make_unique<DenseSites>(problem);
  }
  const SiteSearch search(problem, *system, start, search_tolerance(problem));
  if (search.failed()) {
    throw NotPositiveDefinite(
        "the variational bound cannot be computed: it overflows, or its matrix is singular to rounding; "
        "lower the kernel's variance or the mean, or raise the noise",
        0, 0);
  }
  const std::string warning = "the search for the best variational posterior did not converge";
  if (!search.converged() && std::ranges::count(summary.warnings, warning) == 0) {
    summary.converged = false;
    summary.warnings.push_back(warning);
  }
  return std::make_shared<VariationalPosterior>(problem, *system, search);
}

Matrix saved_sites(const Problem& problem, const Vector& saved) {
  const Index columns = 1 + problem.model.observations.latents();
  if (saved.size() != problem.rows() * columns || !saved.allFinite()) return {};
  return saved.reshaped(problem.rows(), columns);
}

// Each search starts from the best sites so far, so that a wild trial step spoils nothing.
class DenseBound final : public EvidenceFunction {
 public:
  DenseBound(const Problem& problem, double tolerance)
      : problem_(problem), tolerance_(tolerance), system_(problem) {}

  bool evaluate(double /*jitter*/, Evidence& out) override {
    const SiteSearch& search = search_.emplace(problem_, system_, sites_, tolerance_);
    if (search.failed() || !search.converged()) return false;
    constexpr double kLargestLagForRow = 0.05;
    if (search.bound() > best_ - kLargestLagForRow * static_cast<double>(problem_.rows()))
      sites_ = search.sites();
    best_ = std::max(best_, out.value = search.bound());
    out.by_kernel = system_.kernel_gradient(search.means().alpha);
    search.rows().differentiate(search.means().f, system_.variances, search.means().alpha, 1, out);
    return true;
  }
  // With several classes, a Gaussian fits the posterior worst where the latent functions bend most.
  double held_out_score() const override {
    return problem_.model.observations.latents() > 1 ? search_->cavity_log_probability()
                                                     : EvidenceFunction::held_out_score();
  }

 private:
  const Problem& problem_;
  double tolerance_;
  DenseSites system_;
  std::optional<SiteSearch> search_;
  Matrix sites_;
  double best_ = -std::numeric_limits<double>::infinity();
};

constexpr std::string_view kWhyFloat64 = "variational inference runs in float64";

class VariationalMethod final : public InferenceMethod {
 public:
  MethodTraits traits() const override {
    return {.method = Method::variational,
            .solver = Solver::cholesky,
            .stores_dense_factor = true,
            .why_float64 = kWhyFloat64,
            .saves_weights = true,
            .factorisations = 20};
  }
  bool is_asked_by(const GP& gp) const override { return !gp.likelihood().is_gaussian(); }
  LatentPtr condition(const Problem& problem, const Vector& saved, Summary& summary) const override {
    return variational_posterior(problem, saved_sites(problem, saved), summary);
  }
  EvidencePtr marginal_likelihood(const Problem& problem) const override {
    return std::make_unique<DenseBound>(problem, search_tolerance(problem));
  }
  EvidencePtr steps_of_fit(const Problem& problem, Size /*batch_size*/) const override {
    return std::make_unique<DenseBound>(problem, step_tolerance(problem));
  }
};

class SvgpMethod final : public InducingMethod {
 public:
  MethodTraits traits() const override {
    return {.method = Method::variational,
            .solver = Solver::cholesky,
            .fits_all_rows = true,
            .has_own_parameters = true,
            .why_float64 = kWhyFloat64,
            .saves_weights = true,
            .factorisations = 10,
            .takes_minibatches = true};
  }
  bool is_asked_by(const GP& gp) const override {
    return gp.inducing_count() > 0 && gp.requested_method() == Method::variational;
  }
  LatentPtr condition(const Problem& problem, const Vector& saved, Summary& summary) const override {
    return variational_posterior(problem, saved_sites(problem, saved), summary);
  }
  EvidencePtr marginal_likelihood(const Problem& problem) const override {
    return sparse_bound(problem, search_tolerance(problem));
  }
  EvidencePtr steps_of_fit(const Problem& problem, Size batch_size) const override {
    return minibatch_bound(problem, batch_size);
  }
};

}  // namespace

const InferenceMethod& variational_method() {
  static const auto* const method = new VariationalMethod;  // Never destroyed: static objects may use it
  return *method;
}

const InferenceMethod& svgp_method() {
  static const auto* const method = new SvgpMethod;  // Likewise
  return *method;
}

}  // namespace krig::detail

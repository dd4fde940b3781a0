// The posterior by conjugate gradients: α is solved for once, and each variance takes a solve of its own.

#include <fmt/core.h>

#include "backend/matrices.hpp"
#include "backend/tuning.hpp"
#include "inference/whitened/whitened_posterior.hpp"
#include "methods/cg/cg_solution.hpp"
#include "methods/cg/variance_cache.hpp"
#include "methods/table.hpp"

namespace krig::detail {
namespace {

class CgPosterior : public WhitenedPosterior {
 public:
  // The summary without what the solve added to it, and with.
  struct Summaries {
    Summary before;
    Summary after;
  };

  CgPosterior(std::shared_ptr<const CgProblem> cg, CgSolution solution, Summaries summaries,
              std::unique_ptr<VarianceCache> cache = {})
      : WhitenedPosterior(cg->problem().model),
        cg_(std::move(cg)),
        solution_(std::move(solution)),
        summaries_(std::move(summaries)),
        cache_(std::move(cache)),
        solved_(cg_->backend(), Real::f64, solution_.alpha.size(), 1 + solution_.trend.solved.cols()) {
    Backend& backend = cg_->backend();
    const Real real = cg_->problem().real();
    const View alpha = solved_.col_range(0, 1);
    backend.upload(view_of(solution_.alpha), alpha);
    if (solved_.cols > 1) {
      Trend& trend = trend_.emplace(solution_.trend.absorbing(cg_->problem(), alpha));
      copy(backend, trend.directions, solved_.col_range(1, trend.directions.cols));
      trend.directions = in_precision(backend, real, std::move(trend.directions));
    }
    narrow_alpha_ = converted(backend, real, alpha);
  }

  View support() const override { return cg_->problem().features; }
  View whitened_weights() const override { return narrow_alpha_; }
  View weights() const override { return solved_.col_range(0, 1); }
  const Trend* trend() const override { return trend_ ? &*trend_ : nullptr; }

  // For leave-one-out and sample paths. Each column is solved to a share of its own size in A's norm.
  DeviceMatrix weigh(const View& v) const override {
    return together([&] {
      const KernelSystem& system = cg_->system();
      const DeviceMatrix x(cg_->backend(), Real::f64, cg_->rows().count(), v.cols);
      const double tolerance = system.options().tolerance;
      const auto goal = [&](Size, const CgState& state) {
        return error_ratio(state.error, tolerance * tolerance * state.energy);
      };
      system.solve(converted(cg_->backend(), Real::f64, cg_->rows().share_of(v)), x, {goal})
          .require("the leave-one-out variances");
      DeviceMatrix storage;
      return converted(cg_->backend(), v.real, cg_->rows().gather(x, storage));
    });
  }

  DeviceMatrix weigh_points(const MatrixRef& x, const View& /*v*/) const override {
    return together([&] {
      cg_->check_same_points(x);
      return cache_ ? cache_->weights_of(x) : cg_->weights_of(x);
    });
  }

  void marginals(const MatrixRef& x, Vector& mean, Vector* variance) const override {
    if (variance != nullptr) {
      *variance = together([&] {
        cg_->check_same_points(x);
        return cache_ ? cache_->variances(x) : cg_->variances(x, cg_->system().options().variance_tolerance);
      });
    }
    const View solved = variance != nullptr ? View(solved_) : weights();
    const Size chunk = (Size{1} << 16) / solved.cols;
    for (Size first = 0; first < x.rows(); first += chunk) {
      const MatrixRef points = x.middleRows(first, std::min(chunk, x.rows() - first));
      const DeviceMatrix out(cg_->backend(), Real::f64, points.rows(), solved.cols);
      cg_->problem().kernel().product(cg_->embed(points), cg_->features(), solved, out);
      const Matrix sums = downloaded(cg_->backend(), out);
      mean.segment(first, sums.rows()) = sums.col(0);
      if (variance == nullptr || !trend_) continue;
      // |R⁻¹h − Qᵀk|²
      const Matrix own =
          cg_->problem().model.mean.basis(points).lazyProduct(trend_->inverse_root.transpose());
      variance->segment(first, sums.rows()) += (own - sums.rightCols(own.cols())).rowwise().squaredNorm();
    }
  }

  double log_evidence() const override { return evidence().value; }
  double log_evidence_error() const override { return evidence().error; }

  LatentPtr extended(const Problem& larger, Summary& summary) const override {
    summary = summaries_.before;
    summary.rows = larger.rows();
    return make(larger, {}, &solution_, summary);
  }

  LatentPtr with_variance_cache(double tolerance, const ProgressCallback& progress,
                                Summary& summary) const override {
    auto cache = together([&] { return std::make_unique<VarianceCache>(*cg_, tolerance, progress); });
    summary = summaries_.after;
    summary.iterative.variance_cache_rank = cache->rank();
    summary.iterative.variance_cache_error = cache->error();
    if (cache->error() > tolerance) {
      summary.converged = false;
      summary.warnings.push_back(
          fmt::format("the variance cache stopped at rank {} with variances up to {:.2g}% too large, since "
                      "memory or rounding allows no more",
                      cache->rank(), 100 * cache->error()));
    }
    return std::make_shared<CgPosterior>(cg_, solution_, summaries_, std::move(cache));
  }

  const FactorisedCovariance* factorisation() const override { return &cg_->system(); }
  Vector saved_solve() const override { return solution_.saved(); }

  static LatentPtr make(const Problem& problem, const Vector& saved, const CgSolution* earlier,
                        Summary& summary);

 private:
  template <class F>
  std::invoke_result_t<F> together(F&& work) const {
    return detail::together(cg_->system().options().communicator, work);
  }

  const SampledValue& evidence() const {
    if (solution_.evidence) return *solution_.evidence;
    return evidence_.get([&] { return together([&] { return estimate_evidence(*cg_, solution_); }); });
  }

  std::shared_ptr<const CgProblem> cg_;
  CgSolution solution_;
  Summaries summaries_;
  std::unique_ptr<VarianceCache> cache_;
  DeviceMatrix solved_;         // [α, Q], float64
  DeviceMatrix narrow_alpha_;   // In the problem's precision
  std::optional<Trend> trend_;  // Likewise
  Lazy<SampledValue> evidence_;
};

LatentPtr CgPosterior::make(const Problem& problem, const Vector& saved, const CgSolution* earlier,
                            Summary& summary) {
  const IterativeOptions& options = problem.options.iterative;
  return detail::together(options.communicator, [&] {
    check_same_problem(problem);
    const Summary before = summary;
    summary.jitter = std::max(summary.jitter, noise_floor_jitter(problem));
    if (summary.jitter > 0) {
      summary.warnings.push_back(
          fmt::format("conjugate gradients need more noise, so jitter {:.3g} was added to every row's noise",
                      summary.jitter));
    }
    auto cg = std::make_shared<CgProblem>(problem, summary.jitter);
    CgSolution solution = find_solution(*cg, saved, earlier, summary);
    summary.iterative = solution.summary;
    summary.iterative.float32_products = cg->system().float32_matrix() != nullptr;
    summary.iterative.processes = cg->rows().processes();
    if (solution.evidence) summary.iterative.log_likelihood_error = solution.evidence->error;
    return std::make_shared<CgPosterior>(std::move(cg), std::move(solution), Summaries{before, summary});
  });
}

class CgMethod final : public InferenceMethod {
 public:
  MethodTraits traits() const override {
    return {.method = Method::exact,
            .solver = Solver::cg,
            .is_exact = true,
            .allows_trend = true,
            .is_iterative = true};
  }

  // Cholesky's variances cost no solves and its time does not depend on the noise, so it is kept for as long
  // as it fits in memory, unless it is slow and the noise leaves the iteration short.
  std::string why_preferred(const Problem& problem, Purpose purpose) const override {
    constexpr Size kLeastSplitRows = 8192;
    constexpr double kLeastNoiseShare = 1e-4;
    if (purpose == Purpose::restore) return "the model file holds a solve by conjugate gradients";
    // Processes must choose alike, whatever their devices.
    const auto& communicator = problem.options.iterative.communicator;
    if (communicator && communicator->size() > 1)
      return problem.rows() > kLeastSplitRows ? "the rows are shared among several processes" : "";
    const Workload work{problem.rows(), problem.real(), purpose == Purpose::fit};
    const CostModel cost = CostModel::for_planning(problem.backend(), work);
    if (!cost.has_room_for_factor(work)) return "a Cholesky factor would not fit in the free memory";
    if (!cost.is_cg_quicker(work) ||
        problem.least_scaled_noise() <= kLeastNoiseShare * mean_prior_variance(problem))
      return "";
    return "Cholesky is estimated to be slower, and there is enough noise for the iteration to be short";
  }

  LatentPtr condition(const Problem& problem, const Vector& saved, Summary& summary) const override {
    return CgPosterior::make(problem, saved, nullptr, summary);
  }
  EvidencePtr marginal_likelihood(const Problem& problem) const override { return cg_evidence(problem); }
};

}  // namespace

const InferenceMethod& cg_method() {
  static const auto* const method = new CgMethod;  // Never destroyed: static objects may use it
  return *method;
}

}  // namespace krig::detail

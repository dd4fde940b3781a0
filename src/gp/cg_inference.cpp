// The posterior by conjugate gradients: α is solved for once, and each variance takes a solve of its own.

#include <fmt/core.h>

#include "core/statistics.hpp"
#include "gp/methods.hpp"
#include "gp/variance_cache.hpp"

namespace krig::detail {
namespace {

struct CgSolution {
  Vector alpha;
  IterativeSummary summary{};
  std::optional<Estimate> evidence{};
};

// A saved solve is these numbers, then α. A negative error says that there is no evidence.
enum SavedEntry : Index {
  kIterations,
  kRank,
  kResidual,
  kMeanError,
  kEvidence,
  kEvidenceError,
  kSavedEntries
};

// The error of the mean at a is k_aᵀ(α − α̂), and k_aᵀA⁻¹k_a is at most a's prior variance.
class MeanGoal {
 public:
  explicit MeanGoal(const CgProblem& cg)
      : scale(residual_scale(cg.problem())), options_(cg.system().options()), rows_(cg.problem().rows()) {
    const double spread = spread_of(cg.problem().y);
    unit = spread > 0 ? std::min(spread, scale) : scale;
    factor_ = std::sqrt(cg.system().prior().maxCoeff()) * (scale / unit);
  }

  double mean_error(const CgState& state) const { return factor_ * std::sqrt(state.error); }
  double miss(const CgState& state) const {
    return std::pow(shortfall(mean_error(state), std::sqrt(state.squared / static_cast<double>(rows_))), 2);
  }
  double shortfall(double mean_error, double residual) const {
    return options_.residual_tolerance > 0 ? residual / options_.residual_tolerance
                                           : mean_error / options_.tolerance;
  }

  double scale;  // Of the right-hand side
  double unit;   // Of the tolerance

 private:
  const IterativeOptions& options_;
  Size rows_;
  double factor_;
};

// The norm that rounding alone can give the residual of α.
double rounding_residual(const CgProblem& cg, const Vector& alpha) {
  const Vector& prior = cg.system().prior();
  return 32 * epsilon_of(Real::f64) * std::sqrt(prior.sum()) * std::sqrt(prior.maxCoeff()) *
         alpha.stableNorm();
}

void warn_unconverged(const std::string& failure, double mean_error, Summary& summary) {
  summary.converged = false;
  summary.warnings.push_back(
      fmt::format("{}; means may be off by up to {:.2g} of the targets' spread", failure, mean_error));
}

// From a guess at α, which may be shorter or empty.
CgSolution solve_targets(const CgProblem& cg, const Vector& guess, bool with_evidence, Summary& summary) {
  const KernelSystem& system = cg.system();
  const ProgressCallback progress = borrowed(cg.problem().options.progress);
  const MeanGoal goal(cg);
  const Size rank = system.preconditioner({.progress = progress}).rank();
  const DeviceMatrix b = cg.right_sides(goal.scale, with_evidence ? system.draw_probes() : Matrix());
  const DeviceMatrix x(cg.backend(), Real::f64, b.rows, b.cols);
  Vector start = Vector::Zero(cg.rows().total());
  start.head(guess.size()) = guess / goal.scale;
  cg.backend().upload(cg.rows().share_of(view_of(start)), x.col_range(0, 1));
  const CgResult result = system.solve(
      b, x,
      {.goal = [&](Size j,
                   const CgState& state) { return j == 0 ? goal.miss(state) : system.probe_miss(state); },
       .warm_columns = guess.size() > 0 ? 1 : 0,
       .lanczos_columns = b.cols - 1,
       .progress = progress});

  const CgState& state = result.columns[0].state;
  CgSolution solution{goal.scale * cg.rows().gather_to_host(x.col_range(0, 1)),
                      {.iterations = result.iterations,
                       .preconditioner_rank = rank,
                       .residual = result.residual(0),
                       .mean_error = goal.mean_error(state)}};
  check_result(solution.alpha);
  if (with_evidence) solution.evidence = cg.log_evidence(result, goal.scale);
  if (result.converged()) return solution;
  // Where rounding alone hides the rest of the error, the answer is as good as Cholesky's.
  const double least_noise = cg.problem().noise.minCoeff() + summary.jitter;
  const bool is_exact = !result.hit_limit && goal.scale * std::sqrt(state.error * least_noise) <=
                                                 rounding_residual(cg, solution.alpha);
  const std::string what = result.columns[0].miss > 1 ? "the mean" : "the log likelihood";
  if (!is_exact && !system.options().allow_unconverged) result.require(what);
  warn_unconverged(result.failure(what), solution.summary.mean_error, summary);
  return solution;
}

// The saved solve if it belongs to this problem, which the residual of some rows shows.
std::optional<CgSolution> restored(const CgProblem& cg, const Vector& saved) {
  const Problem& problem = cg.problem();
  const Size n = problem.rows();
  if (saved.size() != kSavedEntries + n || !saved.allFinite()) return {};
  if (saved.head(kEvidence).minCoeff() < 0 || saved.head(kResidual).maxCoeff() > 1e15) return {};
  CgSolution solution{saved.tail(n),
                      {.iterations = static_cast<Size>(saved(kIterations)),
                       .preconditioner_rank = static_cast<Size>(saved(kRank)),
                       .residual = saved(kResidual),
                       .mean_error = saved(kMeanError)}};
  if (saved(kEvidenceError) >= 0) solution.evidence = {saved(kEvidence), saved(kEvidenceError)};

  Vector fitted(std::min(n, std::max<Size>(512, (Size{1} << 26) / n)));
  const DeviceMatrix out(cg.backend(), Real::f64, fitted.size());
  cg.system().whole().multiply_rows(0, uploaded(cg.backend(), Real::f64, view_of(solution.alpha)), out);
  download(cg.backend(), {{out, view_of(fitted)}});
  const double allowed =
      2 * saved(kResidual) * problem.residual.stableNorm() + rounding_residual(cg, solution.alpha);
  const bool fits = (problem.residual.head(fitted.size()) - fitted).stableNorm() <= allowed;
  if (cg.rows().least(fits ? 1 : 0) == 0) return {};
  return solution;
}

class CgInference : public Inference {
 public:
  // The summary without what the solve added to it, and with.
  struct Summaries {
    Summary before;
    Summary after;
  };

  CgInference(std::shared_ptr<const CgProblem> cg, CgSolution solution, Summaries summaries,
              std::unique_ptr<VarianceCache> cache = {})
      : cg_(std::move(cg)),
        solution_(std::move(solution)),
        summaries_(std::move(summaries)),
        cache_(std::move(cache)),
        alpha_(uploaded(cg_->backend(), Real::f64, view_of(solution_.alpha))),
        narrow_alpha_(converted(cg_->backend(), cg_->problem().real(), alpha_)) {}

  View support() const override { return cg_->problem().features; }
  View whitened_weights() const override { return narrow_alpha_; }
  View weights() const override { return alpha_; }

  // Its columns are unit vectors, whose solutions are wanted to a share of their own entries.
  DeviceMatrix weigh(const View& v) const override {
    return together([&] {
      const KernelSystem& system = cg_->system();
      const DeviceMatrix x(cg_->backend(), Real::f64, cg_->rows().count(), v.cols);
      const double tolerance = system.options().tolerance;
      const auto goal = [&](Size, const CgState& state) {
        return miss_ratio(state.error, tolerance * tolerance * state.energy);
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

  bool predict(const MatrixRef& x, Vector& mean, Vector* variance) const override {
    constexpr Size kChunk = 1 << 16;
    for (Size first = 0; first < x.rows(); first += kChunk) {
      const DeviceMatrix out(cg_->backend(), Real::f64, std::min(kChunk, x.rows() - first));
      cg_->problem().kernel().product(cg_->embed(x.middleRows(first, out.rows)), cg_->features(), alpha_,
                                      out);
      download(cg_->backend(), {{out, view_of(mean).row_range(first, out.rows)}});
    }
    if (variance == nullptr) return true;
    const double tolerance = cg_->system().options().variance_tolerance;
    *variance = together([&] {
      cg_->check_same_points(x);
      return cache_ ? cache_->variances(x) : cg_->variances(x, tolerance);
    });
    return true;
  }

  double log_evidence() const override { return evidence().value; }
  double log_evidence_error() const override { return evidence().error; }

  InferencePtr extended(const Problem& larger, Summary& summary) const override {
    summary = summaries_.before;
    summary.rows = larger.rows();
    return make(larger, solution_.alpha, {}, summary);
  }

  InferencePtr with_variance_cache(double tolerance, const ProgressCallback& progress,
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
    return std::make_shared<CgInference>(cg_, solution_, summaries_, std::move(cache));
  }

  Vector saved_solve() const override {
    const IterativeSummary& summary = solution_.summary;
    const Estimate evidence = solution_.evidence.value_or(Estimate{0, -1});
    Vector saved(kSavedEntries + solution_.alpha.size());
    saved << static_cast<double>(summary.iterations), static_cast<double>(summary.preconditioner_rank),
        summary.residual, summary.mean_error, evidence.value, evidence.error, solution_.alpha;
    return saved;
  }

  static InferencePtr make(const Problem& problem, Vector guess, const Vector& saved, Summary& summary);

 private:
  template <class F>
  std::invoke_result_t<F> together(F&& work) const {
    return detail::together(cg_->system().options().communicator, work);
  }

  const Estimate& evidence() const {
    if (solution_.evidence) return *solution_.evidence;
    return evidence_.get([&] {
      return together([&] {
        const double scale = residual_scale(cg_->problem());
        const DeviceMatrix b = cg_->right_sides(scale, cg_->system().draw_probes());
        const DeviceMatrix x(cg_->backend(), Real::f64, b.rows, b.cols);
        cg_->backend().combine(1 / scale, cg_->rows().share_of(alpha_), {}, 0, x.col_range(0, 1));
        const auto goal = [&](Size j, const CgState& state) {
          return j == 0 ? 0 : cg_->system().probe_miss(state);
        };
        const CgResult result =
            cg_->system().solve(b, x, {.goal = goal, .warm_columns = 1, .lanczos_columns = b.cols - 1});
        result.require("the log likelihood");
        return cg_->log_evidence(result, scale);
      });
    });
  }

  std::shared_ptr<const CgProblem> cg_;
  CgSolution solution_;
  Summaries summaries_;
  std::unique_ptr<VarianceCache> cache_;
  DeviceMatrix alpha_;
  DeviceMatrix narrow_alpha_;  // In the problem's precision
  Lazy<Estimate> evidence_;
};

void warn_of_float32(const CgProblem& cg, const Vector& alpha, Summary& summary) {
  if (cg.problem().real() != Real::f32) return;
  const double error =
      epsilon_of(Real::f32) * cg.system().prior().maxCoeff() * alpha.stableNorm() / MeanGoal(cg).unit;
  if (error <= cg.system().options().tolerance) return;
  summary.warnings.push_back(
      fmt::format("float32 may move the means of joint predictions, gradients and fantasies by {:.1g} of the "
                  "targets' spread; "
                  "predict() is not affected; add noise or use float64",
                  error));
}

InferencePtr CgInference::make(const Problem& problem, Vector guess, const Vector& saved, Summary& summary) {
  const IterativeOptions& options = problem.options.iterative;
  return detail::together(options.communicator, [&] {
    check_same_problem(problem);
    const Summary before = summary;
    summary.jitter = std::max(summary.jitter, cg_jitter(problem));
    if (summary.jitter > 0) {
      summary.warnings.push_back(
          fmt::format("conjugate gradients need more noise, so jitter {:.3g} was added to every row's noise",
                      summary.jitter));
    }
    auto cg = std::make_shared<CgProblem>(problem, summary.jitter);
    std::optional<CgSolution> solution = restored(*cg, saved);
    if (solution && MeanGoal(*cg).shortfall(solution->summary.mean_error, solution->summary.residual) > 1) {
      if (options.allow_unconverged) {
        warn_unconverged(fmt::format("the saved solve did not converge: its relative residual is {:.2g}",
                                     solution->summary.residual),
                         solution->summary.mean_error, summary);
      } else {
        guess = std::move(solution->alpha);
        solution.reset();
      }
    }
    if (solution && options.estimate_likelihood && !solution->evidence) {
      guess = std::move(solution->alpha);
      solution.reset();
    }
    if (!solution) solution = solve_targets(*cg, guess, options.estimate_likelihood, summary);
    warn_of_float32(*cg, solution->alpha, summary);
    summary.iterative = solution->summary;
    summary.iterative.processes = cg->rows().processes();
    if (solution->evidence) summary.iterative.log_likelihood_error = solution->evidence->error;
    return std::make_shared<CgInference>(std::move(cg), std::move(*solution), Summaries{before, summary});
  });
}

}  // namespace

InferencePtr infer_by_cg(const Problem& problem, const Vector& saved, Summary& summary) {
  return CgInference::make(problem, {}, saved, summary);
}

// Cholesky's variances cost no solves and its time does not depend on the noise, so it is taken for as long
// as it fits in memory, unless the rows are many and the noise leaves the iteration short.
bool prefers_cg(const Problem& problem, bool for_fit) {
  constexpr Size kSplitRows = 8192;
  const Size n = problem.rows();
  // Processes must choose alike, whatever their devices.
  const auto& communicator = problem.options.iterative.communicator;
  if (communicator && communicator->size() > 1) return n > kSplitRows;

  const Backend& backend = problem.backend();
  const bool on_gpu = backend.device().kind() == Device::Kind::cuda;
  const double bytes = (for_fit ? 1.35 : 1.1) * static_cast<double>(size_of(problem.real())) *
                       static_cast<double>(n) * static_cast<double>(n);
  // Asking what is free would slow the updates of small models.
  if (bytes > 1e8 && bytes > (on_gpu ? 0.9 : 0.7) * static_cast<double>(backend.available_memory()))
    return true;
  const Size crossover = on_gpu ? (for_fit ? 49152 : 131072) : (for_fit ? 16384 : 32768);
  return n > crossover && problem.noise.minCoeff() > 1e-4 * mean_prior_variance(problem);
}

}  // namespace krig::detail

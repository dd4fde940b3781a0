#include "methods/cg/cg_solution.hpp"

#include <fmt/core.h>

#include "core/statistics.hpp"
#include "krig/errors.hpp"

namespace krig::detail {
namespace {

// A saved solve is these numbers, then α, and for a trend its error and U. A negative error of the evidence
// says that there is none.
enum SavedEntry : Index {
  kIterations,
  kRank,
  kResidual,
  kMeanError,
  kEvidence,
  kEvidenceError,
  kSavedEntries
};

// The error of the mean at a is k_aᵀ(α − α̂), and k_aᵀA⁻¹k_a is at most a's prior variance. A trend adds
// its own variance to that.
class MeanGoal {
 public:
  MeanGoal(const CgProblem& cg, const CgTrend& trend)
      : scale(residual_scale(cg.problem())), options_(cg.system().options()), rows_(cg.problem().rows()) {
    const double spread = spread_of(cg.problem().y);
    unit = spread > 0 ? std::min(spread, scale) : scale;
    factor_ = std::sqrt(cg.system().prior().maxCoeff() + trend.largest_variance) * (scale / unit);
  }

  double mean_error(const CgState& state) const { return factor_ * std::sqrt(state.error); }
  double excess(const CgState& state) const {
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

void warn_of_trend(const std::string& failure, double error, Summary& summary) {
  summary.converged = false;
  summary.warnings.push_back(
      fmt::format("{}; variances may be off by up to {:.2g} of themselves", failure, 2 * error));
}

CgTrend checked_trend(const CgProblem& cg, const Matrix& guess, Summary& summary) {
  const IterativeOptions& options = cg.system().options();
  const std::string what = "the mean's coefficients";
  CgResult shortfall;
  CgTrend trend = solve_trend(cg, guess, strict_tolerance(options), shortfall);
  if (shortfall.hit_limit && !options.allow_unconverged) shortfall.require(what);
  if (trend.error > strict_tolerance(options) && !shortfall.converged())
    warn_of_trend(shortfall.failure(what), trend.error, summary);
  return trend;
}

CgSolution solve_targets(const CgProblem& cg, const CgSolution* earlier, Summary& summary) {
  const KernelSystem& system = cg.system();
  const bool with_evidence = system.options().estimate_likelihood;
  const ProgressCallback progress = borrowed(cg.problem().options.progress);
  const Size rank = system.preconditioner({.progress = progress}).rank();
  CgTrend trend = checked_trend(cg, earlier != nullptr ? earlier->trend.solved : Matrix(), summary);
  const MeanGoal goal(cg, trend);
  const DeviceMatrix b =
      cg.right_sides(trend.residual, goal.scale, with_evidence ? system.draw_probes() : Matrix());
  const DeviceMatrix x(cg.backend(), Real::f64, b.rows, b.cols);
  Vector start = Vector::Zero(cg.rows().total());
  if (earlier != nullptr) start.head(earlier->alpha.size()) = earlier->alpha / goal.scale;
  cg.backend().upload(cg.rows().share_of(view_of(start)), x.col_range(0, 1));
  const CgResult result =
      system.solve(b, x,
                   {.goal =
                        [&](Size j, const CgState& state) {
                          return j == 0 ? goal.excess(state) : CgSolver::probe_error_ratio(state);
                        },
                    .warm_columns = earlier != nullptr ? 1 : 0,
                    .lanczos_columns = b.cols - 1,
                    .progress = progress});

  const CgState& state = result.columns[0].state;
  CgSolution solution{std::move(trend),
                      goal.scale * cg.rows().gather_to_host(x.col_range(0, 1)),
                      {.iterations = result.iterations,
                       .preconditioner_rank = rank,
                       .residual = result.residual(0),
                       .mean_error = goal.mean_error(state)}};
  check_result(solution.alpha);
  if (with_evidence)
    solution.evidence = cg.log_evidence(result, goal.scale, solution.trend.log_evidence_share);
  if (result.converged()) return solution;
  // Where rounding alone hides the rest of the error, the answer is as good as Cholesky's.
  const double least_noise = cg.problem().noise_with(summary.jitter).minCoeff();
  const bool is_exact = !result.hit_limit && goal.scale * std::sqrt(state.error * least_noise) <=
                                                 rounding_residual(cg, solution.alpha);
  const std::string what = result.columns[0].excess > 1 ? "the mean" : "the log likelihood";
  if (!is_exact && !system.options().allow_unconverged) result.require(what);
  warn_unconverged(result.failure(what), solution.summary.mean_error, summary);
  return solution;
}

std::optional<CgTrend> restored_trend(const Problem& problem, const Vector& saved) {
  const Size n = problem.rows();
  const Size p = problem.model.mean.basis_size();
  if (saved.size() != kSavedEntries + n + (p > 0 ? 1 + n * p : 0) || !saved.allFinite()) return {};
  try {
    return CgTrend(problem, saved.tail(n * p).reshaped(n, p), p > 0 ? saved(kSavedEntries + n) : 0);
  } catch (const NotPositiveDefinite&) {
    return {};
  }
}

// The saved solve if it belongs to this problem, which the residual of some rows shows.
std::optional<CgSolution> restored(const CgProblem& cg, const Vector& saved) {
  const Problem& problem = cg.problem();
  const Size n = problem.rows();
  std::optional<CgTrend> trend = restored_trend(problem, saved);
  if (cg.rows().least(trend ? 1 : 0) == 0 || !trend) return {};
  if (saved.head(kEvidence).minCoeff() < 0 || saved.head(kResidual).maxCoeff() > 1e15) return {};
  CgSolution solution{std::move(*trend),
                      saved.segment(kSavedEntries, n),
                      {.iterations = static_cast<Size>(saved(kIterations)),
                       .preconditioner_rank = static_cast<Size>(saved(kRank)),
                       .residual = saved(kResidual),
                       .mean_error = saved(kMeanError)}};
  if (saved(kEvidenceError) >= 0) solution.evidence = {saved(kEvidence), saved(kEvidenceError)};

  Vector fitted(std::min(n, std::max<Size>(512, (Size{1} << 26) / n)));
  const DeviceMatrix out(cg.backend(), Real::f64, fitted.size());
  cg.system().whole().multiply_rows(0, uploaded(cg.backend(), Real::f64, view_of(solution.alpha)), out);
  download(cg.backend(), {{out, view_of(fitted)}});
  const Vector& residual = solution.trend.residual;
  const double allowed = 2 * saved(kResidual) * residual.stableNorm() + rounding_residual(cg, solution.alpha);
  const bool fits = (residual.head(fitted.size()) - fitted).stableNorm() <= allowed;
  if (cg.rows().least(fits ? 1 : 0) == 0) return {};
  return solution;
}

// Whether a restored solution will do. One that missed a tolerance does where that is allowed, with a
// warning.
bool serves(const CgProblem& cg, const CgSolution& solution, Summary& summary) {
  const IterativeOptions& options = cg.system().options();
  if (options.estimate_likelihood && !solution.evidence) return false;
  const IterativeSummary& reached = solution.summary;
  const bool misses_mean = MeanGoal(cg, solution.trend).shortfall(reached.mean_error, reached.residual) > 1;
  const bool misses_trend = solution.trend.error > strict_tolerance(options);
  if (!options.allow_unconverged) return !misses_mean && !misses_trend;
  const std::string failure = "the saved solve did not converge";
  if (misses_trend) warn_of_trend(failure, solution.trend.error, summary);
  if (misses_mean) {
    warn_unconverged(fmt::format("{}: its relative residual is {:.2g}", failure, reached.residual),
                     reached.mean_error, summary);
  }
  return true;
}

void warn_of_float32(const CgProblem& cg, const CgSolution& solution, Summary& summary) {
  if (cg.problem().real() != Real::f32) return;
  const double error = epsilon_of(Real::f32) * cg.system().prior().maxCoeff() * solution.alpha.stableNorm() /
                       MeanGoal(cg, solution.trend).unit;
  if (error <= cg.system().options().tolerance) return;
  summary.warnings.push_back(fmt::format(
      "float32 may move the means of joint predictions, gradients and fantasies by {:.1g} of the "
      "targets' spread; predict() is not affected; add noise or use float64 (--precision float64)",
      error));
}

}  // namespace

Vector CgSolution::saved() const {
  const SampledValue estimate = evidence.value_or(SampledValue{0, -1});
  const Size of_trend = trend.solved.size() > 0 ? 1 + trend.solved.size() : 0;
  Vector result(kSavedEntries + alpha.size() + of_trend);
  result.head(kSavedEntries + alpha.size()) << static_cast<double>(summary.iterations),
      static_cast<double>(summary.preconditioner_rank), summary.residual, summary.mean_error, estimate.value,
      estimate.error, alpha;
  if (of_trend > 0) result.tail(of_trend) << trend.error, trend.solved.reshaped();
  return result;
}

CgSolution find_solution(const CgProblem& cg, const Vector& saved, const CgSolution* earlier,
                         Summary& summary) {
  std::optional<CgSolution> found = restored(cg, saved);
  CgSolution solution = found && serves(cg, *found, summary)
                            ? std::move(*found)
                            : solve_targets(cg, found ? &*found : earlier, summary);
  warn_of_float32(cg, solution, summary);
  return solution;
}

SampledValue estimate_evidence(const CgProblem& cg, const CgSolution& solution) {
  const double scale = residual_scale(cg.problem());
  const DeviceMatrix b = cg.right_sides(solution.trend.residual, scale, cg.system().draw_probes());
  const DeviceMatrix x(cg.backend(), Real::f64, b.rows, b.cols);
  cg.backend().upload(cg.rows().share_of(view_of(Vector(solution.alpha / scale))), x.col_range(0, 1));
  const auto goal = [&](Size j, const CgState& state) {
    return j == 0 ? 0 : CgSolver::probe_error_ratio(state);
  };
  const CgResult result =
      cg.system().solve(b, x, {.goal = goal, .warm_columns = 1, .lanczos_columns = b.cols - 1});
  result.require("the log likelihood");
  return cg.log_evidence(result, scale, solution.trend.log_evidence_share);
}

}  // namespace krig::detail

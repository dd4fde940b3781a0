#include "inference/estimates.hpp"

#include <fmt/core.h>

#include "core/progress.hpp"

namespace krig::detail {
namespace {

constexpr double kPatience = 60;

std::string about(double seconds) {
  if (seconds < 90) return fmt::format("about {:.0f} s", std::max(seconds, 1.0));
  if (seconds < 90 * 60) return fmt::format("about {:.0f} minutes", seconds / 60);
  return fmt::format("about {:.0f} hours", seconds / 3600);
}

CostModel cost_of(const Problem& problem) {
  return {problem.backend().device().kind(), problem.backend().rates(),
          std::numeric_limits<double>::infinity()};
}

// Grids, and the predictions of filters, are quick at any size that fits in memory.
bool is_always_quick(const MethodTraits& traits) { return traits.needs_structure || traits.is_filter; }

double solve_seconds(const GP& gp, const Problem& problem, const InferenceMethod& method, Size rows,
                     bool is_fit) {
  const MethodTraits traits = method.traits();
  if (traits.is_filter) {
    // For each row and pair of states. A fit is about 30 steps, of three such passes each.
    constexpr double kFilterSeconds = 3e-9;
    return (is_fit ? 90 : 1) * kFilterSeconds * static_cast<double>(rows) *
           std::pow(method.states(problem), 2);
  }
  if (is_always_quick(traits)) return 0;
  const CostModel cost = cost_of(problem);
  const Workload work = method.workload(gp, {rows, problem.real(), is_fit, 0, traits.solver}, false);
  // Adam takes about ten times the steps, on few rows each.
  if (is_fit && traits.takes_minibatches)
    return 10 * cost.fit_seconds(method.workload(
                    gp, {std::min(rows, FitOptions().batch_size), problem.real(), true}, false));
  // A step of a fit costs three factorisations.
  if (is_fit) return cost.fit_seconds(work) * (2 + traits.factorisations) / 3;
  return cost.solve_seconds(work) * traits.factorisations;
}

std::string quicker_method(const GP& gp, const Problem& problem, const InferenceMethod& method, bool is_fit) {
  if (method.traits().is_filter)
    return "matern(nu=0.5) * cosine() for each cycle has far fewer states than periodic(), and would be "
           "quicker";
  if (gp.vecchia()) return "fewer neighbours would be quicker";
  if (gp.inducing_count() > 0) return "fewer inducing points would be quicker";
  if (!gp.likelihood().is_gaussian())
    return "inducing points (VariationalGP, --inducing 500) would be quicker";
  if (problem.x.cols() == 1) {
    return "the state-space solver (--solver state-space) is exact and far quicker, for sums and products of "
           "matern, periodic, cosine and linear kernels";
  }
  const CostModel cost = cost_of(problem);
  const double seconds =
      cost.seconds({.rows = problem.rows(), .is_fit = is_fit, .neighbours = VecchiaOptions().neighbours});
  return "Vecchia's approximation (VecchiaGP, --neighbours 30) would take " + about(seconds);
}

void announce(const Problem& problem, double seconds, const std::string& work, const std::string& advice) {
  report_at_once(problem.options.progress,
                 {.stage = "estimating",
                  .seconds = seconds,
                  .advice = fmt::format("{} will take {}; {}", work, about(seconds), advice)});
}

}  // namespace

void announce_conditioning(const GP& gp, const Problem& problem, const InferenceMethod& method) {
  const double seconds = solve_seconds(gp, problem, method, problem.rows(), false);
  if (seconds <= kPatience) return;
  // Work that has no room is refused, not announced.
  if (method.traits().stores_dense_factor)
    DeviceMatrix(problem.backend(), problem.real(), problem.rows(), problem.rows());
  announce(problem, seconds, fmt::format("conditioning on {} rows", problem.rows()),
           quicker_method(gp, problem, method, false));
}

void announce_fit(const GP& gp, const Problem& problem, const InferenceMethod& stepper, Size rows,
                  const InferenceMethod& solver) {
  const double seconds = solve_seconds(gp, problem, stepper, rows, true) +
                         solve_seconds(gp, problem, solver, problem.rows(), false);
  if (seconds <= kPatience) return;
  announce(problem, seconds, fmt::format("fitting {} rows", problem.rows()),
           quicker_method(gp, problem, stepper, true));
}

void announce_variances(const GP& gp, const Problem& problem, const InferenceMethod& method, Size points,
                        std::string_view doing) {
  const MethodTraits traits = method.traits();
  if (is_always_quick(traits)) return;
  const Workload work = method.workload(gp, {problem.rows(), problem.real(), false, 0, traits.solver}, true);
  const double seconds = cost_of(problem).variance_seconds(work, points);
  if (seconds <= kPatience) return;
  announce(problem, seconds, fmt::format("{} {} points", doing, points),
           gp.vecchia()          ? "fewer prediction neighbours would be quicker"
           : traits.is_iterative ? "means alone (predict_mean, --mean-only) are far quicker, and so is a "
                                   "variance cache (--cg-variance-cache)"
                                 : "means alone (predict_mean, --mean-only) are far quicker");
}

}  // namespace krig::detail

#include "posterior/saved_model.hpp"

#include "krig/errors.hpp"
#include "methods/table.hpp"
#include "posterior/posterior_state.hpp"

namespace krig::detail {

SavedModel to_saved(const Posterior& posterior) {
  const PosteriorState& state = state_of(posterior);
  return {.model = state.model,
          .x = posterior.x(),
          .y = posterior.y(),
          .columns = state.provenance.columns,
          .summary = state.summary,
          .fit_converged = state.provenance.fit_converged,
          .fit_warnings = state.provenance.fit_warnings,
          .iterative = state.problem->options.iterative,
          .solve = state.latent->saved_solve()};
}

Posterior from_saved(const SavedModel& saved, const Options& options) {
  check_data(saved.model, saved.x, saved.y, options);
  if (!is_complete(saved.model)) throw InvalidArgument("the saved model leaves a parameter out");
  Options chosen = options;
  if (chosen.precision == Precision::automatic) chosen.precision = saved.summary.requested_precision;
  if (chosen.solver == Solver::automatic) chosen.solver = saved.summary.requested_solver;
  const auto restore = [&](auto... members) {
    const IterativeOptions defaults;
    ((chosen.iterative.*members =
          (options.iterative.*members == defaults.*members ? saved.iterative : options.iterative).*members),
     ...);
  };
  restore(&IterativeOptions::tolerance, &IterativeOptions::variance_tolerance,
          &IterativeOptions::residual_tolerance, &IterativeOptions::max_iterations,
          &IterativeOptions::preconditioner_rank, &IterativeOptions::probes,
          &IterativeOptions::allow_unconverged);
  // A tolerance that is asked for now replaces the saved way to stop.
  if (options.iterative.tolerance != IterativeOptions().tolerance) {
    chosen.iterative.residual_tolerance = options.iterative.residual_tolerance;
  }
  // Another precision needs its own jitter.
  const double jitter = chosen.precision == saved.summary.requested_precision ? saved.summary.jitter : 0;
  return condition_on(built_in_methods(), saved.model, saved.x, saved.y, chosen,
                      {saved.columns, saved.summary.fit_rows, saved.summary.evaluations, saved.fit_converged,
                       saved.fit_warnings},
                      {jitter, saved.solve});
}

}  // namespace krig::detail

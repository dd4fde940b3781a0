#include "posterior/saved_model.hpp"

#include "krig/errors.hpp"
#include "methods/table.hpp"
#include "posterior/posterior_state.hpp"

namespace krig::detail {
namespace {

// A file holds only a mean function's name. These tell whether it still names the same function.
Vector mean_fingerprint(const GP& gp, const Matrix& x, const Vector& y) {
  if (gp.mean().kind() != Mean::Kind::function) return {};
  const Matrix rows = some_rows_of(x);
  Vector values(rows.rows());
  MeanModel(gp.mean(), InputLayout(gp.kernel(), x.cols()), x, y).evaluate(rows, values);
  return values;
}

void check_mean_function(const SavedModel& saved) {
  if (saved.mean_check.size() == 0) return;
  const Vector now = mean_fingerprint(saved.model, saved.x, saved.y);
  if (now.size() == saved.mean_check.size() && now.isApprox(saved.mean_check, 1e-6)) return;
  throw Unsupported("the mean function registered as '" + saved.model.mean().name() +
                    "' is not the one that the model was saved with; register that one first");
}

}  // namespace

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
          .solve = state.latent->saved_solve(),
          .jitter_factors =
              state.summary.jitter > 0 ? state.problem->model.jitter_factors : std::vector<double>(),
          .mean_check = mean_fingerprint(state.model, posterior.x(), posterior.y()),
          .weights = weights_to_save(state),
          .draws = draws_of(state)};
}

Posterior from_saved(const SavedModel& saved, const Options& options) {
  check_data(saved.model, saved.x, saved.y, options);
  if (!is_complete(saved.model) || !is_settled(saved.model.transform()))
    throw InvalidArgument("the saved model leaves a parameter out");
  check_mean_function(saved);
  const std::vector<double>& factors = saved.jitter_factors;
  if (!factors.empty() &&
      (std::ssize(factors) != InputLayout(saved.model.kernel(), saved.x.cols()).groups() ||
       !(std::ranges::min(factors) > 0))) {
    throw InvalidArgument("the saved model's jitter does not go with its outputs");
  }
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
  // Another precision needs its own jitter and weights.
  const bool is_as_saved = chosen.precision == saved.summary.requested_precision;
  const Transform& transform = saved.model.transform();
  const Posterior estimate = condition_on(built_in_methods(), saved.model.with_transform(Transform::none()),
                                          saved.x, TargetTransform(transform).forward("y", saved.y), chosen,
                                          {saved.columns, saved.summary.fit_rows, saved.summary.evaluations,
                                           saved.fit_converged, saved.fit_warnings},
                                          {is_as_saved ? saved.summary.jitter : 0, saved.solve, factors,
                                           is_as_saved ? saved.weights : SavedWeights()});
  return with_transform(with_mixture(estimate, saved.draws), transform, saved.y);
}

}  // namespace krig::detail

// Makes posteriors: from all their rows, or from another and a few more.

#include "posterior/posterior_state.hpp"

#include <fmt/core.h>

#include "inference/estimates.hpp"
#include "krig/errors.hpp"
#include "solvers/cg/cg_solver.hpp"

namespace krig::detail {

Posterior posterior_of(PosteriorState state) {
  if (const MeanModel& mean = state.problem->model.mean; mean.basis_size() > 0) {
    const std::vector<std::string> names = mean.raw_names(state.provenance.columns);
    const Matrix estimates = state.latent->trend_estimates();
    state.summary.trend.clear();
    for (Index k = 0; k < estimates.rows(); ++k)
      state.summary.trend.push_back({names[k], estimates(k, 0), estimates(k, 1)});
  }
  return Access::wrap<Posterior>(std::make_shared<const PosteriorState>(std::move(state)));
}

void check_data(const GP& gp, const MatrixRef& x, const MatrixRef& y, const Options& options) {
  if (x.rows() == 0) throw InvalidArgument("x has no rows");
  if (options.threads < 0) throw InvalidArgument("threads must be at least 0");
  check_iterative_options(options.iterative);
  const InputLayout layout(gp.kernel(), x.cols());
  check_finite("x", x);
  layout.check_indices("x", view_of(x));
  layout.check_latitudes("x", view_of(x));
  check_exposure(gp.mean(), "x", x);
  check_targets(gp.likelihood(), "y", y, x.rows());
  if (gp.likelihood().is_per_row()) check_shape("noise", gp.likelihood().row_noise(), x.rows(), 1);
  if (const std::optional<VecchiaOptions>& vecchia = gp.vecchia()) {
    if (std::ssize(vecchia->order) > x.rows())
      throw InvalidArgument(fmt::format("order has {} rows, but x has {}", vecchia->order.size(), x.rows()));
    if (x.rows() >= std::numeric_limits<std::int32_t>::max())
      throw InvalidArgument("Vecchia's approximation takes fewer than 2^31 rows");
  }
}

Posterior condition_on(MethodChoice::Table table, const GP& gp, Matrix x, Vector y, const Options& options,
                       Provenance provenance, const WarmStart& start) {
  Summary summary{.jitter = start.jitter,
                  .fit_rows = provenance.fit_rows,
                  .evaluations = provenance.evaluations,
                  .converged = provenance.fit_converged,
                  .warnings = provenance.fit_warnings};
  const MethodChoice methods(table, gp);
  const Purpose purpose = start.solve.size() > 0 ? Purpose::restore : Purpose::condition;
  const std::shared_ptr<Problem> problem =
      methods.make_problem(gp, std::move(x), std::move(y), options, purpose, summary);
  if (start.jitter > 0) problem->model.jitter_factors = start.jitter_factors;
  const InferenceMethod& method = methods.choose(*problem, purpose, &summary.solver_reason);
  summary.method = method.traits().method;
  summary.solver = method.traits().solver;
  LatentPtr latent = start.weights.alpha.size() > 0
                         ? restored_posterior(gp, *problem, method, start.weights, start.solve, summary)
                         : nullptr;
  if (!latent) {
    // Linear steps are put off until they are needed, and announced then.
    if (purpose != Purpose::restore && !start.is_announced && !method.traits().steps_are_linear)
      announce_conditioning(gp, *problem, method);
    latent = method.condition(*problem, start.solve, summary);
  }
  problem->options.progress = nullptr;
  return posterior_of(
      {gp, methods, &method, problem, std::move(latent), std::move(summary), std::move(provenance)});
}

void check_has_default_noise(const BoundModel& model) {
  if (model.observations.needs_row_noise()) {
    throw InvalidArgument("the model has a noise for each row, so new rows need noise_new");
  }
}

void check_new_rows(const BoundModel& model, const MatrixRef& x_new, const MatrixRef& y_new,
                    const MatrixRef* noise_new) {
  model.check_points("x_new", x_new);
  check_targets(model.observations.given(), "y_new", y_new, x_new.rows());
  if (noise_new == nullptr) return check_has_default_noise(model);
  if (model.observations.kind() != Likelihood::Kind::gaussian) {
    throw Unsupported("only a GaussianLikelihood takes noise_new");
  }
  check_variances("noise_new", *noise_new, x_new.rows());
}

GP with_row_noise(const GP& gp, const MatrixRef& noise) {
  const Value default_noise = gp.likelihood().needs_row_noise() ? Value() : gp.likelihood().noise();
  return Access::with_likelihood(gp, GaussianLikelihood::per_row(noise, default_noise));
}

namespace {

// In time that does not grow with the earlier rows.
Posterior with_summarised_rows(PosteriorState state, const MatrixRef& x_new, const MatrixRef& y_new) {
  const auto added =
      std::make_shared<const Problem>(state.problem->model, x_new, y_new, Vector(), state.problem->options);
  state.summary.rows += added->rows();
  state.latent = state.latent->with_rows(*added, state.summary);
  state.history = std::make_shared<RowHistory>(state.history.get(), state.problem, added);
  state.problem = added;
  return posterior_of(std::move(state));
}

}  // namespace

Posterior updated(const PosteriorState& state, const MatrixRef& x_new, const MatrixRef& y_new,
                  const MatrixRef* noise_new) {
  const BoundModel& bound = state.problem->model;
  check_new_rows(bound, x_new, y_new, noise_new);
  if (x_new.rows() == 0) return posterior_of(state);
  const bool keeps_binding = !bound.must_rebind_for(x_new) && bound.mean.dropped_monomials() == 0;
  const bool has_row_noise = noise_new != nullptr || bound.observations.is_per_row();
  if (state.method->traits().summarises_rows && keeps_binding && !has_row_noise)
    return with_summarised_rows(state, x_new, y_new);

  const Problem& old = state.all_rows();
  Matrix x = stacked(old.x, x_new);
  Vector y = stacked(old.y, y_new);
  GP gp = state.model;
  if (noise_new != nullptr) {
    gp = with_row_noise(gp, stacked(old.noise, *noise_new));
  } else if (gp.likelihood().is_per_row()) {
    gp = with_row_noise(gp, stacked(old.noise, old.model.observations.noise(x_new)));
  }
  Options options = old.options;
  // New rows seldom complete a grid.
  if (state.method->traits().needs_structure) options.solver = Solver::automatic;

  if (keeps_binding) {
    BoundModel model = old.model;
    model.observations = ObservationModel(gp.likelihood(), model.layout());
    const auto larger =
        std::make_shared<const Problem>(std::move(model), x, y, gp.likelihood().row_noise(), options);
    Summary summary = state.summary;
    summary.rows = larger->rows();
    const bool outgrows_factor = state.method->traits().stores_dense_factor &&
                                 state.methods.choose(*larger, Purpose::condition).traits().is_iterative;
    if (LatentPtr latent = outgrows_factor ? nullptr : state.latent->extended(*larger, summary)) {
      return posterior_of({std::move(gp), state.methods, state.method, larger, std::move(latent),
                           std::move(summary), state.provenance});
    }
  }
  return condition_on(state.methods.table(), gp, std::move(x), std::move(y), options, state.provenance);
}

}  // namespace krig::detail

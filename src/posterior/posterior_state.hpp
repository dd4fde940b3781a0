#pragma once

#include <memory>

#include "core/access.hpp"
#include "core/checks.hpp"
#include "core/memory_error.hpp"
#include "inference/method.hpp"
#include "krig/posterior.hpp"
#include "posterior/restored.hpp"
#include "posterior/row_history.hpp"
#include "solvers/communicator.hpp"

namespace krig::detail {

// What a posterior hands on to its updates and its files, beside the model and the data.
struct Provenance {
  Columns columns{};
  std::int64_t fit_rows = 0;
  std::int64_t evaluations = 0;
  bool fit_converged = true;
  std::vector<std::string> fit_warnings{};
};

// Posteriors at draws of the hyperparameters.
struct Mixture {
  std::vector<Posterior> members;
  Vector weights;
};

// All but the last three members are those of one posterior at a point estimate, on the transformed targets.
struct PosteriorState {
  GP model;
  MethodChoice methods;
  const InferenceMethod* method;           // The one of those that made `latent`
  std::shared_ptr<const Problem> problem;  // With a history, it has only the latest rows
  LatentPtr latent;
  Summary summary;
  Provenance provenance;
  std::shared_ptr<const RowHistory> history{};  // Only after an update by a method that summarises_rows
  std::shared_ptr<const Mixture> mixture{};
  std::shared_ptr<const Vector> untransformed_y{};  // Only under a transform, which `model` then has
  double log_jacobian = 0;

  bool is_composite() const { return mixture || untransformed_y; }
  const Problem& all_rows() const { return history ? history->joined() : *problem; }
};

inline const PosteriorState& state_of(const Posterior& posterior) { return *Access::state(posterior); }
// It fills in the summary's trend.
Posterior posterior_of(PosteriorState state);

// guarded(), for an entry point that every process of the options' communicator calls.
template <class F>
auto guarded_together(const Options& options, F&& work) {
  return together(options.iterative.communicator, [&] { return guarded(work); });
}

// Throws InvalidArgument unless x, y and the options suit the model.
void check_data(const GP& gp, const MatrixRef& x, const MatrixRef& y, const Options& options);

// What conditioning may start from: the least jitter to use, and a saved solve.
struct WarmStart {
  double jitter = 0;
  Vector solve{};
  std::vector<double> jitter_factors{};  // Those that go with that jitter
  SavedWeights weights{};
  bool is_announced = false;  // Whether an estimate of the time has been given
};

// The posterior of a model with every parameter given and no transform, on checked data, by one of the
// table's methods.
Posterior condition_on(MethodChoice::Table table, const GP& gp, Matrix x, Vector y, const Options& options,
                       Provenance provenance = {}, const WarmStart& start = {});

// Checks rows that are to be added. noise_new is null if they bring none.
void check_new_rows(const BoundModel& model, const MatrixRef& x_new, const MatrixRef& y_new,
                    const MatrixRef* noise_new);
// Throws InvalidArgument if the model has no noise for rows that bring none.
void check_has_default_noise(const BoundModel& model);
// The model, which has a GaussianLikelihood, with a known noise for each row.
GP with_row_noise(const GP& gp, const MatrixRef& noise);

Posterior updated(const PosteriorState& state, const MatrixRef& x_new, const MatrixRef& y_new,
                  const MatrixRef* noise_new);

}  // namespace krig::detail

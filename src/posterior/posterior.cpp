#include "krig/posterior.hpp"

#include <fmt/core.h>

#include "core/memory_error.hpp"
#include "distributions/gaussian_factor.hpp"
#include "inference/estimates.hpp"
#include "posterior/classification.hpp"
#include "posterior/observed.hpp"
#include "posterior/posterior_state.hpp"
#include "posterior/predictions.hpp"

namespace krig {

using detail::guarded;
using detail::MomentsWanted;
using detail::PosteriorState;

namespace {

// Runs a prediction of the latent function, once the points are checked.
template <class F>
auto predicting(const PosteriorState& state, const MatrixRef& x_test, F predict) {
  return guarded([&] {
    require_one_latent(state, "single latent function");
    state.problem->model.check_points("x_test", x_test);
    return predict();
  });
}

Gaussian gaussian_of(const PosteriorState& state, const detail::JointPrediction& joint) {
  const detail::BoundModel& model = state.problem->model;
  const double rounding = std::sqrt(detail::epsilon_of(model.real())) * joint.prior_variances.sum();
  const Gaussian result(joint.mean, joint.covariance,
                        {.device = state.summary.device, .threads = state.problem->options.threads},
                        rounding);
  return model.layout().groups() > 1 ? detail::with_prior_variances(result, joint.prior_variances) : result;
}

detail::JointPrediction joint_of(const PosteriorState& state, const MatrixRef& x_test) {
  require_no_transform(state, "joint distribution");
  return predicting(state, x_test, [&] { return mixed_joint(state, x_test); });
}

// Of the transformed targets' latent function, at one value of the hyperparameters.
Matrix plain_draws(const PosteriorState& state, const MatrixRef& x, Index count, std::uint64_t seed) {
  detail::Random random(seed);
  std::optional<Matrix> draws = state.latent->simulate(x, count, random);
  if (!draws) return gaussian_of(state, detail::predict_joint(*state.latent, x)).sample(count, seed);
  return draws->colwise() + state.latent->known_mean(x);
}

Matrix mixed_draws(const PosteriorState& state, const MatrixRef& x, Index count, std::uint64_t seed) {
  const std::vector components = components_of(state);
  detail::Random random(seed);
  const std::vector chosen = choose_components(components, count, random);
  Matrix draws(x.rows(), count);
  for (std::size_t k = 0; k < components.size(); ++k) {
    const Index share = std::ranges::count(chosen, k);
    if (share == 0) continue;
    const Matrix own = plain_draws(components[k].state, x, share, detail::mixed_bits(seed) + k);
    for (Index j = 0, taken = 0; j < count; ++j) {
      if (chosen[j] == k) draws.col(j) = own.col(taken++);
    }
  }
  return draws;
}

}  // namespace

Vector Posterior::predict_mean(const MatrixRef& x_test) const {
  return predicting(*state_, x_test, [&] {
    return state_->is_composite() ? composite_moments(*state_, x_test, MomentsWanted::means).mean
                                  : detail::predict_mean(*state_->latent, x_test);
  });
}

Prediction Posterior::predict(const MatrixRef& x_test) const {
  return predicting(*state_, x_test, [&] {
    announce_variances(model(), *state_->problem, *state_->method, x_test.rows(), "predicting");
    if (!state_->is_composite()) return predict_marginals(*state_->latent, x_test);
    PredictionWithGradient moments = composite_moments(*state_, x_test, MomentsWanted::variances);
    return Prediction{std::move(moments.mean), std::move(moments.variance)};
  });
}

Prediction Posterior::predict_term(const MatrixRef& x_test, Index term) const {
  require_no_transform(*state_, "terms");
  if (const int terms = detail::root_of(kernel())->terms; term < 0 || term >= terms)
    throw InvalidArgument(fmt::format("term is {}, but the kernel has terms 0 to {}", term, terms - 1));
  return predicting(*state_, x_test, [&] {
    // A mixture's moments are summed one member at a time, about the mean so far.
    Prediction sums{Vector::Zero(x_test.rows()), Vector::Zero(x_test.rows())};
    double total = 0;
    for (const auto& [part, weight] : components_of(*state_)) {
      if (x_test.rows() == 0) break;
      const Prediction own =
          part.latent->term_marginals(part.problem->kernel().lowered().only_terms(term), x_test, true);
      const Vector offset = own.mean - sums.mean;
      sums.variance += weight * (own.variance + (total / (total + weight) * offset).cwiseProduct(offset));
      total += weight;
      sums.mean += weight / total * offset;
    }
    detail::check_result(sums.mean);
    detail::check_result(sums.variance);
    return Prediction{sums.mean, sums.variance.cwiseMax(0)};
  });
}

PredictionWithGradient Posterior::predict_with_gradient(const MatrixRef& x_test) const {
  return predicting(*state_, x_test, [&] {
    return state_->is_composite() ? composite_moments(*state_, x_test, MomentsWanted::gradients)
                                  : detail::predict_with_gradient(*state_->latent, x_test);
  });
}

Prediction Posterior::predict_noisy(const MatrixRef& x_test) const {
  return guarded([&] { return detail::Observed(*this, x_test, nullptr).moments(); });
}

Prediction Posterior::predict_noisy(const MatrixRef& x_test, const MatrixRef& noise) const {
  return guarded([&] { return detail::Observed(*this, x_test, &noise).moments(); });
}

Interval Posterior::predict_interval(const MatrixRef& x_test, double level) const {
  return guarded([&] { return detail::Observed(*this, x_test, nullptr).interval(level); });
}

Interval Posterior::predict_interval(const MatrixRef& x_test, const MatrixRef& noise, double level) const {
  return guarded([&] { return detail::Observed(*this, x_test, &noise).interval(level); });
}

Vector Posterior::predict_median(const MatrixRef& x_test) const {
  return guarded([&] { return detail::Observed(*this, x_test, nullptr).quantiles(0.5); });
}

Matrix Posterior::predict_probabilities(const MatrixRef& x_test) const {
  return guarded([&] { return detail::class_probabilities(*this, x_test); });
}

Vector Posterior::log_predictive_density(const MatrixRef& x_test, const MatrixRef& y_test) const {
  return guarded([&] {
    if (likelihood().is_multiclass()) return detail::class_log_densities(*this, x_test, y_test);
    return detail::Observed(*this, x_test, nullptr).log_densities(y_test);
  });
}

Gaussian Posterior::predict_joint(const MatrixRef& x_test) const {
  return guarded([&] { return gaussian_of(*state_, joint_of(*state_, x_test)); });
}

Gaussian Posterior::predict_joint_noisy(const MatrixRef& x_test) const {
  return predicting(*state_, x_test, [&] {
    Vector noise = Vector::Zero(x_test.rows());
    for (const auto& [part, weight] : components_of(*state_))
      noise += weight * part.problem->model.observations.noise(x_test);
    return predict_joint_noisy(x_test, noise);
  });
}

Gaussian Posterior::predict_joint_noisy(const MatrixRef& x_test, const MatrixRef& noise) const {
  if (!likelihood().is_gaussian()) {
    throw Unsupported("observations are jointly Gaussian only under Gaussian noise; use predict_joint()");
  }
  detail::check_variances("noise", noise, x_test.rows());
  return guarded([&] {
    detail::JointPrediction joint = joint_of(*state_, x_test);
    joint.covariance.diagonal() += noise.col(0);
    return gaussian_of(*state_, joint);
  });
}

Matrix Posterior::sample(const MatrixRef& x_test, Index count, std::uint64_t seed) const {
  if (count < 0) throw InvalidArgument(fmt::format("count is {}, but cannot be negative", count));
  return predicting(*state_, x_test, [&] {
    if (x_test.rows() == 0) return Matrix(0, count);
    Matrix draws = (state_->mixture ? mixed_draws : plain_draws)(*state_, x_test, count, seed);
    const detail::TargetTransform transform(model().transform());
    for (double& draw : draws.reshaped()) draw = transform.inverse(draw);
    detail::check_result(draws);
    return draws;
  });
}

Prediction Posterior::leave_one_out() const {
  return guarded([&] { return detail::Observed::left_out(*this).moments(); });
}

Posterior Posterior::with_variance_cache(double tolerance, const ProgressCallback& progress) const {
  if (!(tolerance > 0 && tolerance < 1)) {
    throw InvalidArgument(fmt::format("tolerance must lie between 0 and 1, but is {}", tolerance));
  }
  return guarded([&] {
    return detail::changed(*this, [&](const Posterior& part) {
      PosteriorState state = *part.state_;
      state.latent = state.latent->with_variance_cache(tolerance, progress, state.summary);
      return state.latent ? detail::posterior_of(std::move(state)) : part;
    });
  });
}

Posterior Posterior::with_joint_prediction() const {
  return guarded([&] {
    return detail::changed(*this, [](const Posterior& part) {
      PosteriorState state = *part.state_;
      state.latent = state.latent->with_joint_prediction();
      return state.latent ? detail::posterior_of(std::move(state)) : part;
    });
  });
}

Posterior Posterior::with_prediction_neighbours(Index count) const {
  std::optional<VecchiaOptions> options = model().vecchia();
  if (!options) throw Unsupported("only Vecchia's approximation has prediction neighbours");
  options->prediction_neighbours = count;
  return detail::guarded_together(state_->problem->options, [&] {
    return detail::changed(*this, [&](const Posterior& part) {
      const PosteriorState& state = *part.state_;
      return condition_on(state.methods.table(),
                          VecchiaGP(part.kernel(), part.likelihood(), *options, part.mean()), part.x(),
                          part.y(), state.problem->options, state.provenance,
                          {.jitter = state.summary.jitter,
                           .solve = state.latent->saved_solve(),
                           .jitter_factors = state.problem->model.jitter_factors,
                           .is_announced = true});
    });
  });
}

Posterior Posterior::transformed() const {
  return guarded([&] { return detail::without_transform(*this); });
}

std::vector<Posterior> Posterior::members() const {
  return guarded([&] {
    std::vector<Posterior> result = state_->mixture ? state_->mixture->members : std::vector{transformed()};
    for (Posterior& member : result)
      member = detail::with_transform(member, model().transform(), y()).with_columns(columns());
    return result;
  });
}

Vector Posterior::member_weights() const {
  return state_->mixture ? state_->mixture->weights : Vector(Vector::Ones(1));
}

double Posterior::log_marginal_likelihood() const {
  return guarded(
      [&] { return detail::checked_result(state_->latent->log_evidence() + state_->log_jacobian); });
}

double Posterior::log_marginal_likelihood_error() const {
  return guarded([&] { return state_->latent->log_evidence_error(); });
}

Posterior Posterior::update(const MatrixRef& x_new, const MatrixRef& y_new) const {
  return detail::guarded_together(state_->problem->options,
                                  [&] { return detail::updated_whole(*this, x_new, y_new, nullptr); });
}

Posterior Posterior::update(const MatrixRef& x_new, const MatrixRef& y_new,
                            const MatrixRef& noise_new) const {
  return detail::guarded_together(state_->problem->options,
                                  [&] { return detail::updated_whole(*this, x_new, y_new, &noise_new); });
}

const GP& Posterior::model() const { return state_->model; }
const Kernel& Posterior::kernel() const { return model().kernel(); }
const Likelihood& Posterior::likelihood() const { return model().likelihood(); }
const Mean& Posterior::mean() const { return model().mean(); }
const Matrix& Posterior::x() const {
  return guarded([&]() -> const Matrix& { return state_->all_rows().x; });
}
const Vector& Posterior::y() const {
  if (state_->untransformed_y) return *state_->untransformed_y;
  return guarded([&]() -> const Vector& { return state_->all_rows().y; });
}
const Summary& Posterior::summary() const { return state_->summary; }
const Columns& Posterior::columns() const { return state_->provenance.columns; }

Parameters Posterior::parameters() const {
  const detail::Problem& problem = *state_->problem;
  return guarded(
      [&] { return problem.model.with_row_noise_entries(problem.model.named_parameters(), problem.noise); });
}

Posterior Posterior::with_columns(Columns columns) const {
  const Index inputs = state_->problem->model.columns();
  if (!columns.inputs.empty() && std::ssize(columns.inputs) != inputs)
    throw InvalidArgument(
        fmt::format("columns names {} inputs, but x has {}", columns.inputs.size(), inputs));
  if (const Index classes = likelihood().classes();
      classes > 0 && !columns.classes.empty() && std::ssize(columns.classes) != classes)
    throw InvalidArgument(
        fmt::format("columns names {} classes, but the likelihood has {}", columns.classes.size(), classes));
  PosteriorState state = *state_;
  state.provenance.columns = std::move(columns);
  return detail::posterior_of(std::move(state));
}

}  // namespace krig

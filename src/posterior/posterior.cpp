#include "krig/posterior.hpp"
#include "inference/estimates.hpp"

#include <fmt/core.h>

#include "core/memory_error.hpp"
#include "distributions/gaussian_factor.hpp"
#include "posterior/observed.hpp"
#include "posterior/posterior_state.hpp"
#include "posterior/predictions.hpp"

namespace krig {

using detail::guarded;
using detail::PosteriorState;

namespace {

// Runs predict(latent posterior, x_test), once the points are checked.
template <class F>
auto predicting(const PosteriorState& state, const MatrixRef& x_test, F predict) {
  return guarded([&] {
    state.problem->model.check_points("x_test", x_test);
    return predict(*state.latent, x_test);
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

}  // namespace

Vector Posterior::predict_mean(const MatrixRef& x_test) const {
  return predicting(*state_, x_test, detail::predict_mean);
}

Prediction Posterior::predict(const MatrixRef& x_test) const {
  return predicting(*state_, x_test, [&](const detail::LatentPosterior& latent, const MatrixRef& x) {
    announce_variances(model(), *state_->problem, *state_->method, x.rows(), "predicting");
    return predict_marginals(latent, x);
  });
}

PredictionWithGradient Posterior::predict_with_gradient(const MatrixRef& x_test) const {
  return predicting(*state_, x_test, detail::predict_with_gradient);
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

Vector Posterior::log_predictive_density(const MatrixRef& x_test, const MatrixRef& y_test) const {
  return guarded([&] { return detail::Observed(*this, x_test, nullptr).log_densities(y_test); });
}

Gaussian Posterior::predict_joint(const MatrixRef& x_test) const {
  return guarded([&] { return gaussian_of(*state_, predicting(*state_, x_test, detail::predict_joint)); });
}

Gaussian Posterior::predict_joint_noisy(const MatrixRef& x_test) const {
  const detail::BoundModel& model = state_->problem->model;
  return guarded([&] {
    model.check_points("x_test", x_test);
    return predict_joint_noisy(x_test, model.observations.noise(x_test));
  });
}

Gaussian Posterior::predict_joint_noisy(const MatrixRef& x_test, const MatrixRef& noise) const {
  if (!likelihood().is_gaussian()) {
    throw Unsupported("observations are jointly Gaussian only under Gaussian noise; use predict_joint()");
  }
  detail::check_variances("noise", noise, x_test.rows());
  return guarded([&] {
    detail::JointPrediction joint = predicting(*state_, x_test, detail::predict_joint);
    joint.covariance.diagonal() += noise.col(0);
    return gaussian_of(*state_, joint);
  });
}

Matrix Posterior::sample(const MatrixRef& x_test, Index count, std::uint64_t seed) const {
  if (count < 0) throw InvalidArgument(fmt::format("count is {}, but cannot be negative", count));
  return predicting(*state_, x_test, [&](const detail::LatentPosterior& latent, const MatrixRef& x) {
    if (x.rows() == 0) return Matrix(0, count);
    detail::Random random(seed);
    std::optional<Matrix> draws = latent.simulate(x, count, random);
    if (!draws) return predict_joint(x).sample(count, seed);
    draws->colwise() += latent.known_mean(x);
    detail::check_result(*draws);
    return std::move(*draws);
  });
}

// With a = diag(K⁻¹), row i is predicted as y_i − α_i / a_i, with variance 1 / a_i.
Prediction Posterior::leave_one_out() const {
  if (const detail::MethodTraits traits = state_->method->traits();
      !traits.is_exact && !traits.approximates_leave_one_out) {
    throw Unsupported("leave-one-out needs exact inference, not " + to_string(summary().method));
  }
  return guarded([&] {
    const detail::Problem& problem = state_->all_rows();
    announce_variances(model(), problem, *state_->method, problem.rows(), "leaving out");
    Vector alpha(problem.rows());
    Vector precision;
    state_->latent->weights_and_precision(alpha, precision);
    if (problem.rows() <= problem.model.mean.basis_size() || !(precision.minCoeff() > 0)) {
      throw InvalidArgument("leave-one-out needs the other rows to determine the mean's coefficients");
    }
    return Prediction{problem.y - alpha.cwiseQuotient(precision), precision.cwiseInverse()};
  });
}

Posterior Posterior::with_variance_cache(double tolerance, const ProgressCallback& progress) const {
  if (!(tolerance > 0 && tolerance < 1)) {
    throw InvalidArgument(fmt::format("tolerance must lie between 0 and 1, but is {}", tolerance));
  }
  return guarded([&] {
    PosteriorState state = *state_;
    state.latent = state.latent->with_variance_cache(tolerance, progress, state.summary);
    return state.latent ? detail::posterior_of(std::move(state)) : *this;
  });
}

Posterior Posterior::with_joint_prediction() const {
  return guarded([&] {
    PosteriorState state = *state_;
    state.latent = state.latent->with_joint_prediction();
    return state.latent ? detail::posterior_of(std::move(state)) : *this;
  });
}

Posterior Posterior::with_prediction_neighbours(Index count) const {
  std::optional<VecchiaOptions> options = model().vecchia();
  if (!options) throw Unsupported("only Vecchia's approximation has prediction neighbours");
  options->prediction_neighbours = count;
  const detail::Problem& problem = *state_->problem;
  return detail::guarded_together(problem.options, [&] {
    return condition_on(state_->methods.table(), VecchiaGP(kernel(), likelihood(), *options, mean()),
                        problem.x, problem.y, problem.options, state_->provenance,
                        {.jitter = summary().jitter,
                         .solve = state_->latent->saved_solve(),
                         .jitter_factors = problem.model.jitter_factors,
                         .is_announced = true});
  });
}

double Posterior::log_marginal_likelihood() const {
  return guarded([&] { return detail::checked_result(state_->latent->log_evidence()); });
}

double Posterior::log_marginal_likelihood_error() const {
  return guarded([&] { return state_->latent->log_evidence_error(); });
}

Parameters Posterior::log_marginal_likelihood_gradient() const {
  return detail::guarded_together(state_->problem->options, [&] {
    const detail::Problem& problem = state_->all_rows();
    detail::Evidence evidence;
    if (!state_->method->marginal_likelihood(problem)->evaluate(summary().jitter, evidence)) {
      throw NotConverged(
          "the gradient cannot be computed: the covariance matrix is too close to singular; add noise");
    }
    Vector gradient(problem.model.parameter_count());
    gather_gradient(problem, evidence, detail::span_of(gradient));
    detail::check_result(gradient);
    Parameters named = problem.model.named_parameters();
    for (Index i = 0; i < gradient.size(); ++i) named[i].value = gradient(i);
    return problem.model.with_row_noise_entries(named, evidence.by_noise);
  });
}

Posterior Posterior::update(const MatrixRef& x_new, const MatrixRef& y_new) const {
  return detail::guarded_together(state_->problem->options,
                                  [&] { return updated(*state_, x_new, y_new, nullptr); });
}

Posterior Posterior::update(const MatrixRef& x_new, const MatrixRef& y_new,
                            const MatrixRef& noise_new) const {
  return detail::guarded_together(state_->problem->options,
                                  [&] { return updated(*state_, x_new, y_new, &noise_new); });
}

const GP& Posterior::model() const { return state_->model; }
const Kernel& Posterior::kernel() const { return model().kernel(); }
const Likelihood& Posterior::likelihood() const { return model().likelihood(); }
const Mean& Posterior::mean() const { return model().mean(); }
const Matrix& Posterior::x() const {
  return guarded([&]() -> const Matrix& { return state_->all_rows().x; });
}
const Vector& Posterior::y() const {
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
  PosteriorState state = *state_;
  state.provenance.columns = std::move(columns);
  return detail::posterior_of(std::move(state));
}

}  // namespace krig

#include "krig/posterior.hpp"

#include <fmt/core.h>

#include "core/memory_error.hpp"
#include "posterior/observed.hpp"
#include "posterior/posterior_state.hpp"

namespace krig {

using detail::guarded;
using detail::PosteriorState;

namespace {

// Runs `work` with a predictor, once the points are checked.
template <class F>
auto predicting(const PosteriorState& state, const MatrixRef& x_test, F work) {
  return guarded([&] {
    state.problem->model.check_points("x_test", x_test);
    return work(state.predictor());
  });
}

Options joint_options(const PosteriorState& state) {
  return {.device = state.summary.device, .threads = state.problem->options.threads};
}

// Per-row noise takes the place of the likelihood's one parameter.
Parameters with_row_entries(Parameters all, const detail::Problem& problem, const Vector& by_row) {
  const detail::ObservationModel& observations = problem.model.observations;
  if (!observations.is_per_row()) return all;
  Parameters rows;
  detail::append_parameters("noise", fixed(std::vector(by_row.begin(), by_row.end())), rows);
  const auto first = all.begin() + problem.kernel().lowered().parameter_count();
  all.insert(all.erase(first, first + observations.noise_count()), rows.begin(), rows.end());
  return all;
}

}  // namespace

Vector Posterior::predict_mean(const MatrixRef& x_test) const {
  return predicting(*state_, x_test,
                    [&](const detail::Predictor& predictor) { return predictor.mean(x_test); });
}

Prediction Posterior::predict(const MatrixRef& x_test) const {
  return predicting(*state_, x_test,
                    [&](const detail::Predictor& predictor) { return predictor.marginals(x_test); });
}

PredictionWithGradient Posterior::predict_with_gradient(const MatrixRef& x_test) const {
  return predicting(*state_, x_test, [&](const detail::Predictor& predictor) {
    return predictor.marginals_with_gradient(x_test);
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

Vector Posterior::log_predictive_density(const MatrixRef& x_test, const MatrixRef& y_test) const {
  return guarded([&] { return detail::Observed(*this, x_test, nullptr).log_densities(y_test); });
}

Gaussian Posterior::predict_joint(const MatrixRef& x_test) const {
  return predicting(*state_, x_test, [&](const detail::Predictor& predictor) {
    Vector mean;
    const auto [covariance, rounding] = predictor.covariance(x_test, mean);
    return Gaussian(mean, covariance, joint_options(*state_), rounding);
  });
}

Gaussian Posterior::predict_joint_noisy(const MatrixRef& x_test) const {
  return predicting(*state_, x_test, [&](const detail::Predictor&) {
    return predict_joint_noisy(x_test, state_->problem->model.observations.noise(x_test));
  });
}

Gaussian Posterior::predict_joint_noisy(const MatrixRef& x_test, const MatrixRef& noise) const {
  if (!likelihood().is_gaussian()) {
    throw Unsupported("observations are jointly Gaussian only under Gaussian noise; use predict_joint()");
  }
  detail::check_variances("noise", noise, x_test.rows());
  return predicting(*state_, x_test, [&](const detail::Predictor& predictor) {
    Vector mean;
    auto [covariance, rounding] = predictor.covariance(x_test, mean);
    covariance.diagonal() += noise.col(0);
    return Gaussian(mean, covariance, joint_options(*state_), rounding);
  });
}

// With a = diag(K⁻¹), row i is predicted as y_i − α_i / a_i, with variance 1 / a_i.
Prediction Posterior::leave_one_out() const {
  if (summary().method != Method::exact) {
    throw Unsupported("leave-one-out needs exact inference, not " + to_string(summary().method));
  }
  return guarded([&] {
    const detail::Problem& problem = *state_->problem;
    Vector alpha(problem.rows());
    Vector precision;
    if (!state_->inference->weights_and_precision(alpha, precision)) {
      precision = state_->predictor().precision_diagonal();
      detail::download(problem.backend(), {{state_->inference->weights(), detail::view_of(alpha)}});
    }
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
    if (!state.uncached) state.uncached = state.inference;
    state.inference = state.uncached->with_variance_cache(tolerance, progress, state.summary);
    return state.inference ? detail::posterior_of(std::move(state)) : *this;
  });
}

double Posterior::log_marginal_likelihood() const {
  return guarded([&] { return detail::checked_result(state_->inference->log_evidence()); });
}

double Posterior::log_marginal_likelihood_error() const {
  return guarded([&] { return state_->inference->log_evidence_error(); });
}

Parameters Posterior::log_marginal_likelihood_gradient() const {
  return guarded([&] {
    const detail::Problem& problem = *state_->problem;
    detail::Evidence evidence;
    if (!evidence_function(problem, summary().solver, Objective::marginal_likelihood)
             ->evaluate(summary().jitter, evidence)) {
      throw NotConverged(
          "the gradient cannot be computed: the covariance matrix is too close to singular; add noise");
    }
    Vector gradient(problem.model.parameter_count());
    gather_gradient(problem, evidence, detail::span_of(gradient));
    detail::check_result(gradient);
    Parameters named = problem.model.named_parameters();
    for (Index i = 0; i < gradient.size(); ++i) named[i].value = gradient(i);
    return with_row_entries(std::move(named), problem, evidence.by_noise);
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
const Matrix& Posterior::x() const { return state_->problem->x; }
const Vector& Posterior::y() const { return state_->problem->y; }
const Summary& Posterior::summary() const { return state_->summary; }
const Columns& Posterior::columns() const { return state_->provenance.columns; }

Parameters Posterior::parameters() const {
  const detail::Problem& problem = *state_->problem;
  return guarded([&] { return with_row_entries(problem.model.named_parameters(), problem, problem.noise); });
}

Posterior Posterior::with_columns(Columns columns) const {
  if (!columns.inputs.empty() && std::ssize(columns.inputs) != x().cols()) {
    throw InvalidArgument(
        fmt::format("columns names {} inputs, but x has {}", columns.inputs.size(), x().cols()));
  }
  PosteriorState state = *state_;
  state.provenance.columns = std::move(columns);
  return detail::posterior_of(std::move(state));
}

}  // namespace krig

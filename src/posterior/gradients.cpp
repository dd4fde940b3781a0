// Gradients of the log marginal likelihood.

#include "backend/matrices.hpp"
#include "core/progress.hpp"
#include "inference/whitened/trend.hpp"
#include "posterior/composite.hpp"

namespace krig {
namespace detail {
namespace {

// With A = K + noise, the derivative by A is ½(ααᵀ − A⁻¹). A row stands on both sides of K, so its features
// get twice that, a panel of A⁻¹ at a time.
DataGradient data_gradient_of(const PosteriorState& state, const FactorisedCovariance& covariance) {
  const Problem& problem = *state.problem;
  Backend& backend = problem.backend();
  const Size n = problem.rows();
  const DeviceMatrix alpha =
      covariance.solve(uploaded(backend, problem.real(), view_of(problem.residual)), {});
  const DeviceMatrix by_features = filled(backend, Real::f64, n, problem.features.cols, 0);
  const DeviceMatrix diagonal(backend, problem.real(), n);
  const Size width = state.latent->chunk_size();
  for (Size first = 0; first < n; first += width) {
    note_progress("differentiating", first, n);
    const Size count = std::min(width, n - first);
    const DeviceMatrix units = filled(backend, problem.real(), n, count, 0);
    set(backend, units.row_range(first, count).diagonal(), 1);
    const DeviceMatrix panel = covariance.solve(units, {});
    copy(backend, panel.row_range(first, count).diagonal().t(), diagonal.row_range(first, count));
    problem.kernel().contract_points(problem.features, problem.features.row_range(first, count),
                                     {panel, -1, alpha, alpha.row_range(first, count)},
                                     by_features.row_range(first, count));
  }
  const Vector weights = downloaded(backend, alpha);
  return {
      gradient_by_points(problem.model, nullptr, problem.x, downloaded(backend, by_features), {}, weights),
      -weights, 0.5 * (weights.cwiseAbs2() - downloaded(backend, diagonal))};
}

}  // namespace
}  // namespace detail

Parameters Posterior::log_marginal_likelihood_gradient() const {
  return detail::guarded_together(state_->problem->options, [&] {
    const detail::Problem& problem = state_->all_rows();
    const detail::EvidencePtr objective = state_->method->marginal_likelihood(problem);
    const detail::FactorisedCovariance* covariance =
        state_->method->traits().is_exact ? state_->latent->factorisation() : nullptr;
    detail::Evidence evidence;
    if (!(covariance != nullptr ? objective->evaluate_with(*covariance, summary().jitter, evidence)
                                : objective->evaluate(summary().jitter, evidence))) {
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

DataGradient Posterior::log_marginal_likelihood_data_gradient() const {
  require_plain(*state_, "gradient by the data");
  return detail::guarded([&] {
    const detail::FactorisedCovariance* covariance =
        state_->method->traits().is_exact ? state_->latent->factorisation() : nullptr;
    if (covariance == nullptr || !summary().trend.empty() ||
        likelihood().kind() != Likelihood::Kind::gaussian) {
      throw Unsupported(
          "the gradient by the data needs exact inference in one process, a GaussianLikelihood, and no "
          "linear or quadratic mean");
    }
    return detail::data_gradient_of(*state_, *covariance);
  });
}

}  // namespace krig

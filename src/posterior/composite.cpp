#include "posterior/composite.hpp"

#include <fmt/core.h>

#include <utility>

#include "core/progress.hpp"
#include "kernels/parameter_values.hpp"

namespace krig::detail {
namespace {

// `estimate` as the mixture, with the warnings that its members and its weights call for.
Posterior mixed(const Posterior& estimate, Mixture mixture, double r_hat, double effective_samples) {
  PosteriorState state = state_of(estimate);
  Summary& summary = state.summary;
  summary.hyperparameter_samples = mixture.weights.size();
  summary.r_hat = r_hat;
  summary.effective_samples = effective_samples;
  const auto warn = [&](std::string_view start, const std::string& rest) {
    std::erase_if(summary.warnings, [&](const std::string& text) { return text.starts_with(start); });
    if (!rest.empty()) summary.warnings.push_back(std::string(start) + rest);
  };
  const auto troubled = std::ranges::find_if(mixture.members, [&](const Posterior& member) {
    return member.summary().jitter > summary.jitter || !member.summary().converged;
  });
  const bool is_troubled = troubled != mixture.members.end() && !troubled->summary().warnings.empty();
  warn("at a draw of the hyperparameters, ", is_troubled ? troubled->summary().warnings.back() : "");
  constexpr double kLeastShare = 0.2;
  const double effective = 1 / mixture.weights.squaredNorm();
  warn("the new rows leave ",
       effective >= kLeastShare * static_cast<double>(mixture.weights.size())
           ? ""
           : fmt::format("about {:.0f} of the draws of the hyperparameters with any weight; fit again",
                         effective));
  state.mixture = std::make_shared<const Mixture>(std::move(mixture));
  return posterior_of(std::move(state));
}

Posterior estimate_of(const Posterior& posterior) {
  PosteriorState state = state_of(posterior);
  state.mixture = nullptr;
  return posterior_of(std::move(state));
}

// By Bayes's rule, each member's weight grows with the evidence that a change adds.
Posterior changed_mixture(const Posterior& posterior,
                          const std::function<Posterior(const Posterior&)>& change, bool reweighs) {
  const PosteriorState& state = state_of(posterior);
  if (!state.mixture) return change(posterior);
  const Posterior estimate = change(estimate_of(posterior));
  Mixture mixture = *state.mixture;
  Vector gains = Vector::Zero(mixture.weights.size());
  for (Index k = 0; k < gains.size(); ++k) {
    const Posterior before = std::exchange(mixture.members[k], change(mixture.members[k]));
    if (reweighs) gains(k) = mixture.members[k].log_marginal_likelihood() - before.log_marginal_likelihood();
  }
  if (reweighs) {
    gains.array() += mixture.weights.array().log();
    mixture.weights = (gains.array() - gains.maxCoeff()).exp().max(1e-300);
    mixture.weights /= mixture.weights.sum();
  }
  return mixed(estimate, std::move(mixture), state.summary.r_hat, state.summary.effective_samples);
}

}  // namespace

std::vector<Component> components_of(const PosteriorState& state) {
  if (!state.mixture) return {{state, 1}};
  std::vector<Component> components;
  components.reserve(state.mixture->members.size());
  for (const Posterior& member : state.mixture->members)
    components.push_back({state_of(member), state.mixture->weights(std::ssize(components))});
  return components;
}

Posterior with_transform(const Posterior& transformed, const Transform& transform, Vector y) {
  if (transform.kind() == Transform::Kind::none) return transformed;
  PosteriorState state = state_of(transformed);
  state.model = state.model.with_transform(transform);
  const TargetTransform function(transform);
  for (const double target : y) state.log_jacobian += function.log_slope(target);
  state.untransformed_y = std::make_shared<const Vector>(std::move(y));
  return posterior_of(std::move(state));
}

Posterior without_transform(const Posterior& posterior) {
  if (!state_of(posterior).untransformed_y) return posterior;
  PosteriorState state = state_of(posterior);
  state.model = state.model.with_transform(Transform::none());
  state.untransformed_y = nullptr;
  state.log_jacobian = 0;
  return posterior_of(std::move(state));
}

Posterior with_mixture(const Posterior& estimate, const HyperparameterDraws& draws) {
  if (draws.values.size() == 0) return estimate;
  const PosteriorState& state = state_of(estimate);
  const Problem& rows = state.all_rows();
  if (draws.values.rows() != rows.model.parameter_count() || draws.weights.size() != draws.values.cols() ||
      !(draws.weights.minCoeff() > 0) || !(std::abs(draws.weights.sum() - 1) < 1e-9)) {
    throw InvalidArgument("the draws of the hyperparameters do not go with the model");
  }
  Summary unused;
  const auto scratch =
      state.methods.make_problem(state.model, rows.x, rows.y, rows.options, Purpose::condition, unused);
  Mixture mixture{{}, draws.weights};
  for (Index k = 0; k < draws.values.cols(); ++k) {
    note_progress("conditioning on the draws", k, draws.values.cols());
    scratch->model.set_parameters(std::span(draws.values.col(k).data(), draws.values.rows()));
    mixture.members.push_back(condition_on(
        state.methods.table(), scratch->model.gp(), rows.x, rows.y, rows.options, {},
        {.jitter = state.summary.jitter, .jitter_factors = rows.model.jitter_factors, .is_announced = true}));
  }
  return mixed(estimate, std::move(mixture), draws.r_hat, draws.effective_samples);
}

HyperparameterDraws draws_of(const PosteriorState& state) {
  if (!state.mixture) return {};
  const Mixture& mixture = *state.mixture;
  Matrix values(state.problem->model.parameter_count(), mixture.weights.size());
  for (Index k = 0; k < values.cols(); ++k)
    values.col(k) = values_of(state_of(mixture.members[k]).problem->model.named_parameters());
  return {std::move(values), mixture.weights, state.summary.r_hat, state.summary.effective_samples};
}

Posterior changed(const Posterior& posterior, const std::function<Posterior(const Posterior&)>& change) {
  if (!state_of(posterior).is_composite()) return change(posterior);
  return with_transform(changed_mixture(without_transform(posterior), change, /*reweighs=*/false),
                        posterior.model().transform(), posterior.y());
}

Posterior updated_whole(const Posterior& posterior, const MatrixRef& x_new, const MatrixRef& y_new,
                        const MatrixRef* noise_new) {
  const PosteriorState& state = state_of(posterior);
  if (!state.is_composite()) return updated(state, x_new, y_new, noise_new);
  if (noise_new != nullptr) require_no_transform(state, "noise for each new row");
  check_new_rows(state.problem->model, x_new, y_new, noise_new);
  const Vector z_new = TargetTransform(state.model.transform()).forward("y_new", y_new);
  const auto add = [&](const Posterior& part) { return updated(state_of(part), x_new, z_new, noise_new); };
  return with_transform(changed_mixture(without_transform(posterior), add, /*reweighs=*/true),
                        state.model.transform(), stacked(posterior.y(), y_new));
}

void require_one_latent(const PosteriorState& state, std::string_view what) {
  if (!state.model.likelihood().is_multiclass()) return;
  throw Unsupported(fmt::format("a model of several classes has no {}; use predict_probabilities()", what));
}

void require_no_transform(const PosteriorState& state, std::string_view what) {
  require_one_latent(state, what);
  if (!state.untransformed_y) return;
  throw Unsupported(
      fmt::format("a posterior with a transform is not Gaussian, and has no {}; use transformed()", what));
}

void require_plain(const PosteriorState& state, std::string_view what) {
  require_no_transform(state, what);
  if (state.mixture)
    throw Unsupported(fmt::format("a mixture over hyperparameters has no {}; use its members()", what));
}

// Sums run about the first component's mean, which keeps the digits of a spread that is small beside it.
PredictionWithGradient composite_moments(const PosteriorState& state, const MatrixRef& x,
                                         MomentsWanted wanted) {
  const TargetTransform transform(state.model.transform());
  const Index m = x.rows();
  const Index columns = wanted == MomentsWanted::gradients ? x.cols() : 0;
  PredictionWithGradient sums{Vector::Zero(m), Vector::Zero(m), Matrix::Zero(m, columns),
                              Matrix::Zero(m, columns)};
  Vector centre;
  for (const auto& [part, weight] : components_of(state)) {
    PredictionWithGradient own{{}, Vector::Zero(m), Matrix(m, 0), Matrix(m, 0)};
    if (wanted == MomentsWanted::gradients) {
      own = predict_with_gradient(*part.latent, x);
    } else if (wanted == MomentsWanted::variances || !transform.is_identity()) {
      const Prediction marginals = predict_marginals(*part.latent, x);
      own.mean = marginals.mean;
      own.variance = marginals.variance;
    } else {
      own.mean = predict_mean(*part.latent, x);
    }
    const bool is_first = centre.size() == 0;
    centre.resize(m);
    for (Index i = 0; i < m; ++i) {
      const TargetTransform::Moments at = transform.moments(own.mean(i), own.variance(i));
      if (is_first) centre(i) = at.mean;
      const double offset = at.mean - centre(i);
      sums.mean(i) += weight * offset;
      sums.variance(i) += weight * (at.variance + offset * offset);
      for (Index j = 0; j < columns; ++j) {
        const auto chain = [&](std::pair<double, double> slopes) {
          return slopes.first * own.mean_gradient(i, j) + slopes.second * own.variance_gradient(i, j);
        };
        sums.mean_gradient(i, j) += weight * chain(at.mean_slopes);
        sums.variance_gradient(i, j) +=
            weight * (chain(at.variance_slopes) + 2 * offset * chain(at.mean_slopes));
      }
    }
  }
  sums.variance = (sums.variance - sums.mean.cwiseAbs2()).cwiseMax(0);
  sums.variance_gradient -= 2 * sums.mean.asDiagonal() * sums.mean_gradient;
  sums.mean += centre;
  check_result(sums.mean);
  if (wanted != MomentsWanted::means) check_result(sums.variance);
  return sums;
}

JointPrediction mixed_joint(const PosteriorState& state, const MatrixRef& x) {
  if (!state.mixture) return predict_joint(*state.latent, x);
  const Index m = x.rows();
  JointPrediction sums{composite_moments(state, x, MomentsWanted::means).mean, Matrix::Zero(m, m),
                       Vector::Zero(m)};
  for (const auto& [part, weight] : components_of(state)) {
    const JointPrediction own = predict_joint(*part.latent, x);
    const Vector offset = own.mean - sums.mean;
    sums.covariance += weight * (own.covariance + offset.lazyProduct(offset.transpose()));
    sums.prior_variances += weight * own.prior_variances;
  }
  return sums;
}

std::vector<std::size_t> choose_components(const std::vector<Component>& components, Index count,
                                           Random& random) {
  std::vector<std::size_t> chosen(count);
  for (std::size_t& k : chosen) {
    for (double rest = random.uniform(); k + 1 < components.size() && rest > components[k].weight; ++k)
      rest -= components[k].weight;
  }
  return chosen;
}

}  // namespace krig::detail

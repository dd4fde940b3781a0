#pragma once

// Posteriors that are built on others: mixtures over hyperparameters, and those of transformed targets.

#include "model/target_transform.hpp"
#include "posterior/posterior_state.hpp"
#include "posterior/predictions.hpp"

namespace krig::detail {

// A posterior at one value of the hyperparameters. Its `latent` and `problem` are of the transformed targets.
struct Component {
  const PosteriorState& state;
  double weight;
};
std::vector<Component> components_of(const PosteriorState& state);

// `transformed`, which has no transform and was conditioned on transform(y), in the units of y.
Posterior with_transform(const Posterior& transformed, const Transform& transform, Vector y);
Posterior without_transform(const Posterior& posterior);

// Draws of all the parameters, a draw to a column, with what the summary says of their chains.
struct HyperparameterDraws {
  Matrix values{};
  Vector weights{};
  double r_hat = 0;
  double effective_samples = 0;
};
// `estimate` is no composite. Throws InvalidArgument if the draws do not suit it.
Posterior with_mixture(const Posterior& estimate, const HyperparameterDraws& draws);
HyperparameterDraws draws_of(const PosteriorState& state);

// The same composite of change(each posterior that it is built on).
Posterior changed(const Posterior& posterior, const std::function<Posterior(const Posterior&)>& change);
// As Posterior::update, for any posterior.
Posterior updated_whole(const Posterior& posterior, const MatrixRef& x_new, const MatrixRef& y_new,
                        const MatrixRef* noise_new);

// Each throws Unsupported, naming what is wanted and the remedy: for several classes; also for a transform;
// and also for a mixture.
void require_one_latent(const PosteriorState& state, std::string_view what);
void require_no_transform(const PosteriorState& state, std::string_view what);
void require_plain(const PosteriorState& state, std::string_view what);

// Points are checked by the caller. Members of the result that are not wanted are empty.
enum class MomentsWanted { means, variances, gradients };
PredictionWithGradient composite_moments(const PosteriorState& state, const MatrixRef& x,
                                         MomentsWanted wanted);
// The mean and covariance of a mixture, or of a plain posterior.
JointPrediction mixed_joint(const PosteriorState& state, const MatrixRef& x);
// For each of `count` draws, a component at random by weight. More draws extend fewer.
std::vector<std::size_t> choose_components(const std::vector<Component>& components, Index count,
                                           Random& random);

}  // namespace krig::detail

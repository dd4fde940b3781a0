#pragma once

// Joint prediction: the test points follow the training rows, and each is given its nearest among those and
// the earlier test points. So what is known at the edge of a gap is handed on into it.
// Means leave out known_mean().

#include "core/random.hpp"
#include "methods/vecchia/neighbourhoods.hpp"

namespace krig::detail {

// Earlier test points count as noisy observations. `variance` is null if not wanted.
void joint_marginals(const Neighbourhoods& rows, const MatrixRef& x, Vector& mean, Vector* variance);

// Observations less their noise need not have a valid covariance, so the two below take their correlations
// from earlier test points that count as latent values. Their means are joint_marginals()'. Its variances are
// joint_marginals()' too.
void joint_moments(const Neighbourhoods& rows, const MatrixRef& x, Vector& mean, Matrix& covariance);
// Sequential simulation: m × count draws of the latent function.
Matrix simulate_jointly(const Neighbourhoods& rows, const MatrixRef& x, Index count, Random& random);

}  // namespace krig::detail

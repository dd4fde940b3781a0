#include "krig/gp.hpp"

#include <fmt/core.h>

#include "fit/fit.hpp"
#include "fit/independent_outputs.hpp"
#include "fit/leftovers.hpp"
#include "fit/transforms.hpp"
#include "methods/table.hpp"
#include "posterior/posterior_state.hpp"

namespace krig {
namespace {

Likelihood gaussian_only(Likelihood likelihood, const std::string& model) {
  if (likelihood.is_gaussian()) return likelihood;
  throw InvalidArgument(model + " needs Gaussian noise; use GP for other likelihoods");
}

Index checked_count(Index inducing_count) {
  if (inducing_count < 1) throw InvalidArgument("there must be at least 1 inducing point");
  return inducing_count;
}

Index count_of(const MatrixRef& inducing_points) {
  detail::check_finite("inducing_points", inducing_points);
  return inducing_points.cols() > 0 ? inducing_points.rows() : 0;
}

// A subset may not suit the solver that was asked for.
Options for_trials(const Options& options) {
  return {.device = options.device, .threads = options.threads, .seed = options.seed};
}

// The model as the methods take it, once the data are checked.
GP model_for(const GP& gp, const MatrixRef& x, const MatrixRef& y, const Options& options) {
  detail::check_data(gp, x, y, options);
  const Likelihood& likelihood = gp.likelihood();
  if (const std::optional<int> column = gp.mean().exposure()) {
    if (likelihood.kind() != Likelihood::Kind::poisson &&
        likelihood.kind() != Likelihood::Kind::negative_binomial)
      throw InvalidArgument("an exposure needs counts: the Poisson or the negative binomial likelihood");
    return detail::Access::with_kernel(gp, detail::without_column(gp.kernel(), x.cols(), *column));
  }
  if (!likelihood.is_multiclass()) return gp;
  const Mean::Kind mean = gp.mean().kind();
  if (mean != Mean::Kind::automatic && mean != Mean::Kind::zero && mean != Mean::Kind::constant)
    throw Unsupported(
        "a mean that all classes share changes no probability; add linear() to the kernel instead");
  return detail::Access::with_mean(gp, Mean::zero());
}

}  // namespace

GP GP::with_transform(Transform transform) const {
  if (transform.kind() != Transform::Kind::none && (!likelihood_.is_gaussian() || likelihood_.is_per_row()))
    throw InvalidArgument("a transform needs Gaussian noise that is not given for each row");
  GP gp = *this;
  gp.transform_ = std::move(transform);
  return gp;
}

LaplaceGP::LaplaceGP(Kernel kernel, Likelihood likelihood, Mean mean)
    : GP(std::move(kernel), std::move(likelihood), std::move(mean)) {
  if (likelihood_.is_gaussian() || !detail::family_of(likelihood_).suits_laplace())
    throw InvalidArgument("Laplace's approximation needs the Student-t, Bernoulli or Poisson likelihood");
  method_ = Method::laplace;
}

VariationalGP::VariationalGP(Kernel kernel, Likelihood likelihood, Mean mean)
    : GP(std::move(kernel), std::move(likelihood), std::move(mean)) {
  method_ = Method::variational;
}

VariationalGP::VariationalGP(Kernel kernel, Likelihood likelihood, Index inducing_count, Mean mean)
    : VariationalGP(std::move(kernel), std::move(likelihood), std::move(mean)) {
  inducing_count_ = checked_count(inducing_count);
}

VariationalGP::VariationalGP(Kernel kernel, Likelihood likelihood, const MatrixRef& inducing_points,
                             Mean mean)
    : VariationalGP(std::move(kernel), std::move(likelihood), count_of(inducing_points), std::move(mean)) {
  inducing_points_ = inducing_points;
}

ExactGP::ExactGP(Kernel kernel, Likelihood likelihood, Mean mean)
    : GP(std::move(kernel), gaussian_only(std::move(likelihood), "ExactGP"), std::move(mean)) {}

SparseGP::SparseGP(Kernel kernel, Likelihood likelihood, Index inducing_count, Mean mean)
    : GP(std::move(kernel), gaussian_only(std::move(likelihood), "SparseGP"), std::move(mean)) {
  inducing_count_ = checked_count(inducing_count);
}

SparseGP::SparseGP(Kernel kernel, Likelihood likelihood, const MatrixRef& inducing_points, Mean mean)
    : SparseGP(std::move(kernel), std::move(likelihood), count_of(inducing_points), std::move(mean)) {
  inducing_points_ = inducing_points;
}

VecchiaGP::VecchiaGP(Kernel kernel, Likelihood likelihood, VecchiaOptions options, Mean mean)
    : GP(std::move(kernel), gaussian_only(std::move(likelihood), "VecchiaGP"), std::move(mean)) {
  constexpr Index kMostNeighbours = 2000;
  const auto check = [](const char* name, Index count, Index most) {
    if (count < 1 || count > most)
      throw InvalidArgument(fmt::format("{} must be from 1 to {}, but is {}", name, most, count));
  };
  check("neighbours", options.neighbours, kMostNeighbours);
  if (options.prediction_neighbours == 0) options.prediction_neighbours = 2 * options.neighbours;
  check("prediction_neighbours", options.prediction_neighbours, 2 * kMostNeighbours);
  std::vector<bool> is_placed(options.order.size());
  for (const Index row : options.order) {
    if (row < 0 || row >= std::ssize(is_placed) || is_placed[row]) {
      throw InvalidArgument(fmt::format("order must hold each row from 0 to {} once, but has {}{}",
                                        is_placed.size() - 1, row,
                                        row < 0 || row >= std::ssize(is_placed) ? "" : " twice"));
    }
    is_placed[row] = true;
  }
  vecchia_ = std::move(options);
}

Posterior GP::condition(const MatrixRef& x, const MatrixRef& y, const Options& options) const {
  const auto learn = [&](const GP& gp, const MatrixRef& points, const MatrixRef& targets, bool is_trial) {
    return detail::conditioned(detail::built_in_methods(), gp, points, targets,
                               is_trial ? for_trials(options) : options);
  };
  return detail::guarded_together(options, [&] {
    return detail::through_transform(model_for(*this, x, y, options), x, y, options.seed, std::cref(learn));
  });
}

Fit GP::fit(const MatrixRef& x, const MatrixRef& y, const Options& options,
            const FitOptions& fit_options) const {
  const auto learn = [&](const GP& gp, const MatrixRef& points, const MatrixRef& targets, bool is_trial) {
    const detail::MethodChoice::Table table = detail::built_in_methods();
    if (is_trial)
      return detail::fitted(table, gp, points, targets, for_trials(options),
                            {.default_priors = fit_options.default_priors});
    return (fit_options.try_independent_outputs ? detail::fitted_or_independent : detail::fitted)(
        table, gp, points, targets, options, fit_options);
  };
  return detail::guarded_together(options, [&] {
    Posterior posterior =
        detail::through_transform(model_for(*this, x, y, options), x, y, options.seed, std::cref(learn));
    if (fit_options.restarts) posterior = detail::with_leftover_warnings(posterior);
    return Fit{posterior, posterior.summary()};
  });
}

}  // namespace krig

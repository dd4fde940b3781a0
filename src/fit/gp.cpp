#include "krig/gp.hpp"

#include <fmt/core.h>

#include "fit/fit.hpp"
#include "methods/table.hpp"
#include "posterior/posterior_state.hpp"

namespace krig {
namespace {

Likelihood gaussian_only(Likelihood likelihood, const std::string& model) {
  if (likelihood.is_gaussian()) return likelihood;
  throw InvalidArgument(model + " needs Gaussian noise; use GP for other likelihoods");
}

}  // namespace

ExactGP::ExactGP(Kernel kernel, Likelihood likelihood, Mean mean)
    : GP(std::move(kernel), gaussian_only(std::move(likelihood), "ExactGP"), std::move(mean)) {}

SparseGP::SparseGP(Kernel kernel, Likelihood likelihood, Index inducing_count, Mean mean)
    : GP(std::move(kernel), gaussian_only(std::move(likelihood), "SparseGP"), std::move(mean)) {
  if (inducing_count < 1) throw InvalidArgument("there must be at least 1 inducing point");
  inducing_count_ = inducing_count;
}

SparseGP::SparseGP(Kernel kernel, Likelihood likelihood, const MatrixRef& inducing_points, Mean mean)
    : SparseGP(std::move(kernel), std::move(likelihood),
               inducing_points.cols() > 0 ? inducing_points.rows() : 0, std::move(mean)) {
  detail::check_finite("inducing_points", inducing_points);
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
  return detail::guarded_together(options, [&] {
    detail::check_data(*this, x, y, options);
    return detail::conditioned(detail::built_in_methods(), *this, x, y, options);
  });
}

Fit GP::fit(const MatrixRef& x, const MatrixRef& y, const Options& options,
            const FitOptions& fit_options) const {
  return detail::guarded_together(options, [&] {
    detail::check_data(*this, x, y, options);
    const Posterior posterior = detail::fitted(detail::built_in_methods(), *this, x, y, options, fit_options);
    return Fit{posterior, posterior.summary()};
  });
}

}  // namespace krig

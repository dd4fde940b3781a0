#include "krig/gp.hpp"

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

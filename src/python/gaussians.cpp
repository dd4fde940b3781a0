#include "functions.hpp"

namespace krig::python {

void add_gaussians(Functions& f) {
  f.add("gaussian",
        +[](const MatrixRef& mean, const MatrixRef& covariance, const Options& options, double rounding) {
          return Gaussian(mean, covariance, options, rounding);
        },
        {"mean", "covariance", "options", "rounding"});
  f.add("gaussian_from_samples", Gaussian::from_samples, {"samples", "options"});
  f.add("gaussian_size", &Gaussian::size);
  f.add("gaussian_mean", &Gaussian::mean);
  f.add("gaussian_covariance", &Gaussian::covariance);
  f.add("gaussian_variance", &Gaussian::variance);
  f.add("gaussian_rounding", &Gaussian::rounding);
  f.add("gaussian_rank", &Gaussian::rank);
  f.add("gaussian_marginal", &Gaussian::marginal, {"indices"});
  f.add("gaussian_sample", &Gaussian::sample, {"count", "seed"});
  f.add("gaussian_log_density", &Gaussian::log_density, {"points"});
  f.add("kl_divergence", kl_divergence, {"p", "q"});
  f.add("wasserstein2", wasserstein2, {"p", "q"});
  f.add("wasserstein2_loss", wasserstein2_loss, {"p", "q"});
  f.add("gradient_by_samples", gradient_by_samples, {"samples", "loss", "options"});
  f.add("symmetric_sqrt", symmetric_sqrt, {"matrix", "options"});
  f.add("nearest_positive_semidefinite", nearest_positive_semidefinite, {"matrix", "options"});
}

}  // namespace krig::python

#pragma once

#include "krig/export.hpp"
#include "krig/kernel.hpp"
#include "krig/likelihood.hpp"
#include "krig/matrix.hpp"
#include "krig/mean.hpp"
#include "krig/options.hpp"
#include "krig/posterior.hpp"
#include "krig/summary.hpp"

namespace krig {

struct FitOptions {
  bool priors = true;  ///< Weak priors scaled to the data; false is plain maximum likelihood
  /// Also start from values taken from the data. False continues from the given parameters alone.
  bool restarts = true;
  double tolerance = 1e-5;    ///< The relative gain of an iteration at which the optimiser stops
  int max_evaluations = 400;  ///< For each start; reaching it clears Summary::converged
};

struct Fit {
  Posterior posterior;
  Summary summary;
};

/// A Gaussian-process prior with a Gaussian likelihood. Immutable.
class KRIG_API ExactGP {
 public:
  /// The default is a Matérn-5/2 kernel with all its parameters and the noise left to the data.
  explicit ExactGP(Kernel kernel = matern(), GaussianLikelihood likelihood = GaussianLikelihood(),
                   Mean mean = Mean::automatic())
      : kernel_(std::move(kernel)), likelihood_(std::move(likelihood)), mean_(std::move(mean)) {}

  const Kernel& kernel() const { return kernel_; }
  const GaussianLikelihood& likelihood() const { return likelihood_; }
  const Mean& mean() const { return mean_; }

  /// The posterior with the parameters as given; those left out are guessed from the data.
  /// x: n × d; y: n × 1. Throws InvalidArgument, NotPositiveDefinite, OutOfMemory or DeviceError.
  Posterior condition(const MatrixRef& x, const MatrixRef& y, const Options& options = {}) const;

  /// Learns every parameter that is not fixed, and a variance for each term of the kernel that has none.
  /// Shapes and errors as for condition(), and Cancelled.
  Fit fit(const MatrixRef& x, const MatrixRef& y, const Options& options = {},
          const FitOptions& fit_options = {}) const;

 private:
  Kernel kernel_;
  GaussianLikelihood likelihood_;
  Mean mean_;
};

}  // namespace krig

#pragma once

#include <cstdint>
#include <memory>
#include <optional>

namespace krig {

/// Processes that share one computation; krig/mpi.hpp makes one.
class Communicator;

/// For conjugate gradients. The tolerances bound the error of the answer, up to rounding. With
/// Precision::float32 only the products are float32; float64 ones check and refine what they give.
struct IterativeOptions {
  /// The largest error of a mean, as a share of the targets' standard deviation; and of a covariance, as
  /// a share of the product of its two standard deviations.
  double tolerance = 1e-3;
  /// The largest error of a variance, as a share of it. Without a trend it errs only upwards.
  double variance_tolerance = 1e-2;
  /// If positive, conditioning stops at this relative residual instead of at `tolerance`.
  double residual_tolerance = 0;
  std::int64_t max_iterations = 2000;  ///< For each solve
  /// Left out, it is chosen from the rows and the memory: at most a quarter of the rows.
  std::optional<std::int64_t> preconditioner_rank{};
  int probes = 16;  ///< Random vectors behind the log likelihood and its gradient; at least 2
  /// Estimate the log likelihood while conditioning, as a fit does, rather than on first use.
  bool estimate_likelihood = false;
  /// Conditioning that misses its tolerance warns and clears Summary::converged instead of throwing
  /// NotConverged. A later solve, such as one for variances, throws either way.
  bool allow_unconverged = false;
  /// Splits the rows of the products and of the preconditioner over these processes.
  std::shared_ptr<Communicator> communicator{};
};

/// What conjugate gradients reached.
struct IterativeSummary {
  std::int64_t iterations = 0;
  std::int64_t preconditioner_rank = 0;
  double residual = 0;    ///< |y − mean − (K + noise) α| / |y − mean|, from a float64 product
  double mean_error = 0;  ///< A bound on the error of a mean, as a share of the targets' standard deviation
  /// The standard error of the log marginal likelihood, if that was estimated while conditioning.
  std::optional<double> log_likelihood_error{};
  std::int64_t variance_cache_rank = 0;  ///< 0 without Posterior::with_variance_cache
  /// The cache's largest error at the points it was checked on, as a share of the variance.
  double variance_cache_error = 0;
  int processes = 1;  ///< How many shared the rows
  /// Whether the iteration's products were float32. Float64 ones then checked and refined the answer.
  bool float32_products = false;
};

}  // namespace krig

#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "krig/export.hpp"
#include "krig/kernel.hpp"
#include "krig/likelihood.hpp"
#include "krig/matrix.hpp"
#include "krig/mean.hpp"
#include "krig/options.hpp"
#include "krig/posterior.hpp"
#include "krig/prior.hpp"
#include "krig/summary.hpp"
#include "krig/transform.hpp"

namespace krig {

namespace detail {
struct Access;
}

/// What a fit maximises. `leave_one_out` is the sum of log p(y_i | the other rows), for exact models.
enum class Objective { marginal_likelihood, leave_one_out };

struct FitOptions {
  Objective objective = Objective::marginal_likelihood;
  bool default_priors = true;  ///< Weak priors scaled to the data; false is plain maximum likelihood
  /// By parameter name, in place of the defaults. "rbf.lengthscale" also covers "rbf.lengthscale[1]".
  std::map<std::string, Prior> priors{};
  std::map<std::string, Bounds> bounds{};
  /// Also start from values taken from the data. False continues from the given parameters alone.
  bool restarts = true;
  bool all_rows = false;      ///< Finish on all rows, however long that takes
  double tolerance = 1e-5;    ///< The optimiser stops when iterations gain less than this for each row
  int max_evaluations = 400;  ///< For each start; reaching it clears Summary::converged
  /// If positive, the posterior is a mixture over this many draws of the hyperparameters, at most 4,096.
  Index hyperparameter_samples = 0;
  Index batch_size = 1024;  ///< The rows in a step of a VariationalGP with inducing points
  /// For a kernel times coregional(): also fits each output alone, and keeps that unless sharing serves all.
  bool try_independent_outputs = false;
};

/// For Vecchia's approximation. Distances are in columns divided by their lengthscales.
struct VecchiaOptions {
  Index neighbours = 30;            ///< The nearest earlier rows that each row is given; at most 2,000
  Index prediction_neighbours = 0;  ///< Those of a test point, at most 4,000; 0 is twice `neighbours`
  /// order[k] is the row placed k-th, and rows beyond its length follow in turn. Empty is maximin order.
  std::vector<Index> order{};
};

struct Fit {
  Posterior posterior;
  Summary summary;
};

/// A Gaussian-process prior and a likelihood. Immutable. Inference is exact under Gaussian noise, by
/// Laplace's approximation for a BernoulliLikelihood, and variational otherwise.
class KRIG_API GP {
 public:
  /// The default is a scaled Matérn-5/2 kernel with all its parameters and the noise left to the data.
  explicit GP(Kernel kernel = Value() * matern(), Likelihood likelihood = GaussianLikelihood(),
              Mean mean = Mean::automatic())
      : kernel_(std::move(kernel)), likelihood_(std::move(likelihood)), mean_(std::move(mean)) {}

  const Kernel& kernel() const { return kernel_; }
  const Likelihood& likelihood() const { return likelihood_; }
  const Mean& mean() const { return mean_; }
  /// 0 unless this is a SparseGP, or a VariationalGP with inducing points.
  Index inducing_count() const { return inducing_count_; }
  /// inducing_count() × d, or empty while they are left to the data.
  const Matrix& inducing_points() const { return inducing_points_; }
  /// Nothing unless this is a VecchiaGP; its prediction_neighbours is then filled in.
  const std::optional<VecchiaOptions>& vecchia() const { return vecchia_; }
  /// Nothing unless this is a LaplaceGP or a VariationalGP.
  std::optional<Method> requested_method() const { return method_; }
  const Transform& transform() const { return transform_; }

  /// The same model of transformed targets, in whose units its parameters are. Throws InvalidArgument unless
  /// the noise is Gaussian and not given by row.
  GP with_transform(Transform transform) const;

  /// The prior covariance of observations at x (n × d): the kernel's operator + the noise's. K is
  /// stored unless the solver is cg or there is no room. Throws as those operators do.
  CovarianceOperator covariance(const MatrixRef& x, const Options& options = {}) const;

  /// The posterior with the parameters as given; those left out are guessed from the data.
  /// x: n × d; y: n × 1. Throws InvalidArgument, NotPositiveDefinite, NotConverged, OutOfMemory,
  /// DeviceError, Unsupported or Cancelled.
  Posterior condition(const MatrixRef& x, const MatrixRef& y, const Options& options = {}) const;

  /// Learns every parameter that is not fixed, and a variance for each term of the kernel that has none.
  /// Shapes and errors as for condition().
  Fit fit(const MatrixRef& x, const MatrixRef& y, const Options& options = {},
          const FitOptions& fit_options = {}) const;

 private:
  friend class SparseGP;
  friend class VecchiaGP;
  friend class LaplaceGP;
  friend class VariationalGP;
  friend struct detail::Access;
  Kernel kernel_;
  Likelihood likelihood_;
  Mean mean_;
  Index inducing_count_ = 0;
  Matrix inducing_points_;
  std::optional<VecchiaOptions> vecchia_;
  std::optional<Method> method_;
  Transform transform_ = Transform::none();
};

/// A GP whose inference is exact.
class KRIG_API ExactGP : public GP {
 public:
  /// Throws InvalidArgument unless the likelihood is_gaussian().
  explicit ExactGP(Kernel kernel = Value() * matern(), Likelihood likelihood = GaussianLikelihood(),
                   Mean mean = Mean::automatic());
};

/// Titsias's variational approximation (SGPR), in O(n r²) for r inducing points, which a fit learns.
/// The constructors throw InvalidArgument, also unless the likelihood is_gaussian().
class KRIG_API SparseGP : public GP {
 public:
  /// At most `inducing_count` points, chosen from the data.
  SparseGP(Kernel kernel, Likelihood likelihood, Index inducing_count, Mean mean = Mean::automatic());
  /// inducing_points: r × d.
  SparseGP(Kernel kernel, Likelihood likelihood, const MatrixRef& inducing_points,
           Mean mean = Mean::automatic());
};

/// Laplace's approximation at the mode. Throws InvalidArgument unless the likelihood is Student-t, Bernoulli
/// or Poisson.
class KRIG_API LaplaceGP : public GP {
 public:
  LaplaceGP(Kernel kernel, Likelihood likelihood, Mean mean = Mean::automatic());
};

/// The Gaussian that maximises the evidence lower bound (ELBO), for any likelihood. The constructors throw
/// InvalidArgument.
class KRIG_API VariationalGP : public GP {
 public:
  /// On all rows, in O(n³). Under Gaussian noise that is exact.
  VariationalGP(Kernel kernel, Likelihood likelihood, Mean mean = Mean::automatic());
  /// Through at most `inducing_count` points (SVGP), which a fit learns from minibatches.
  VariationalGP(Kernel kernel, Likelihood likelihood, Index inducing_count, Mean mean = Mean::automatic());
  /// inducing_points: r × d.
  VariationalGP(Kernel kernel, Likelihood likelihood, const MatrixRef& inducing_points,
                Mean mean = Mean::automatic());
};

/// Vecchia's approximation, in O(n m³) for m neighbours: each row and each test point is conditioned only on
/// its nearest rows. It suits many rows in few columns, such as maps.
class KRIG_API VecchiaGP : public GP {
 public:
  /// Throws InvalidArgument for options out of range, or unless the likelihood is_gaussian().
  explicit VecchiaGP(Kernel kernel = Value() * matern(), Likelihood likelihood = GaussianLikelihood(),
                     VecchiaOptions options = {}, Mean mean = Mean::automatic());
};

}  // namespace krig

// The operators that likelihoods and models build.

#include "model/covariance.hpp"

#include <fmt/core.h>

#include "core/checks.hpp"
#include "core/memory_error.hpp"
#include "model/likelihoods/observation_model.hpp"
#include "operators/operator_solver.hpp"

namespace krig::detail {
namespace {

void check_has_noise_operator(const Likelihood& likelihood) {
  if (!likelihood.is_gaussian()) {
    throw Unsupported(fmt::format("a {} likelihood has no noise covariance; only Gaussian noise has",
                                  family_of(likelihood).name()));
  }
  if (!likelihood.noise().is_given())
    throw InvalidArgument("an operator needs the noise, but it is left out");
}

bool noise_depends_on_inputs(const Likelihood& likelihood) {
  return !likelihood.is_per_row() &&
         (likelihood.noise().numbers().size() > 1 || likelihood.noise_shape().weights.size() > 0);
}

// For noise that does not depend on the inputs.
OperatorPtr noise_node(const Placement& placement, const Likelihood& likelihood, Size rows, double jitter) {
  if (!likelihood.is_per_row())
    return scaled_node(likelihood.noise().numbers().front() + jitter, identity_node(placement, rows));
  check_shape("noise", likelihood.row_noise(), rows, 1);
  return diagonal_node(placement, Vector(likelihood.row_noise().array() + jitter));
}

}  // namespace

OperatorPtr covariance_node(const Placement& placement, const GP& gp, std::shared_ptr<const Matrix> x,
                            KernelStorage storage, double jitter) {
  const Likelihood& likelihood = gp.likelihood();
  check_has_noise_operator(likelihood);
  const OperatorPtr kernel = kernel_node(placement, gp.kernel(), x, storage);
  const ObservationModel observations(likelihood, InputLayout(gp.kernel(), x->cols()));
  return sum_node(placement,
                  {kernel, noise_depends_on_inputs(likelihood)
                               ? diagonal_node(placement, Vector(observations.noise(*x).array() + jitter))
                               : noise_node(placement, likelihood, x->rows(), jitter)});
}

}  // namespace krig::detail

namespace krig {

CovarianceOperator Likelihood::noise_operator(Index n, const Options& options) const {
  return detail::guarded([&] {
    detail::check_has_noise_operator(*this);
    if (detail::noise_depends_on_inputs(*this)) {
      throw InvalidArgument(
          "this noise depends on each row's inputs or output; use the model's covariance(x)");
    }
    return operator_of(detail::noise_node(detail::placement_for(options, n), *this, n, 0));
  });
}

CovarianceOperator GP::covariance(const MatrixRef& x, const Options& options) const {
  return detail::guarded([&] {
    const detail::Placement placement = detail::placement_for(options, x.rows(), kernel());
    // Room for the matrix and for its factor.
    const bool fits = fits_in_memory(*placement.backend, x.rows(), 2 * size_of(placement.real));
    using enum detail::KernelStorage;
    return operator_of(covariance_node(placement, *this, std::make_shared<Matrix>(x),
                                       options.solver == Solver::cg ? matrix_free
                                       : fits                       ? stored
                                                                    : on_demand));
  });
}

}  // namespace krig

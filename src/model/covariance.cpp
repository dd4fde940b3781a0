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
OperatorPtr noise_node(const Placement& placement, const Likelihood& likelihood, Size rows) {
  if (!likelihood.is_per_row())
    return scaled_node(likelihood.noise().numbers().front(), identity_node(placement, rows));
  check_shape("noise", likelihood.row_noise(), rows, 1);
  return diagonal_node(placement, likelihood.row_noise());
}

}  // namespace

OperatorPtr covariance_node(const Placement& placement, const GP& gp, const std::shared_ptr<const Matrix>& x,
                            KernelStorage storage, const Vector& row_noise) {
  const Likelihood& likelihood = gp.likelihood();
  check_has_noise_operator(likelihood);
  const OperatorPtr kernel = kernel_node(placement, gp.kernel(), x, storage);
  const ObservationModel observations(likelihood, InputLayout(gp.kernel(), x->cols()));
  const OperatorPtr noise = row_noise.size() > 0 ? diagonal_node(placement, row_noise)
                            : noise_depends_on_inputs(likelihood)
                                ? diagonal_node(placement, observations.noise(*x))
                                : noise_node(placement, likelihood, x->rows());
  return sum_node(placement, {kernel, noise});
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
    return operator_of(detail::noise_node(detail::placement_for(options, n), *this, n));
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

#pragma once

#include "krig/gp.hpp"
#include "operators/operator_node.hpp"

namespace krig::detail {

// K(x, x) + noise. `row_noise`, unless it is empty, takes the place of the likelihood's.
OperatorPtr covariance_node(const Placement& placement, const GP& gp, const std::shared_ptr<const Matrix>& x,
                            KernelStorage storage, const Vector& row_noise = {});

}  // namespace krig::detail

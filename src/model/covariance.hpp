#pragma once

#include "krig/gp.hpp"
#include "operators/operator_node.hpp"

namespace krig::detail {

// K(x, x) + noise + jitter × I.
OperatorPtr covariance_node(const Placement& placement, const GP& gp, std::shared_ptr<const Matrix> x,
                            KernelStorage storage, double jitter = 0);

}  // namespace krig::detail

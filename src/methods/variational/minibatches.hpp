#pragma once

#include "inference/objective.hpp"

namespace krig::detail {

// The bound with inducing points and its gradient, over all rows, at the best q(u).
EvidencePtr sparse_bound(const Problem& problem, double tolerance);
// Estimates of them from `batch_size` rows at a time, for Adam. Each also moves q(u) by a natural-gradient
// step.
EvidencePtr minibatch_bound(const Problem& problem, Size batch_size);

}  // namespace krig::detail

#pragma once

// Logarithms of expectations under f ~ N(mean, variance), which keep their digits however far out they are.

#include "krig/prior.hpp"

namespace krig::detail {

struct LogExpectation {
  double value;
  double by_mean;
  double by_variance;
};

// log E max(f, 0).
LogExpectation log_positive_part(double mean, double variance);
// log P(lower ≤ f ≤ upper).
LogExpectation log_probability_within(const Bounds& bounds, double mean, double variance);

}  // namespace krig::detail

#pragma once

// Before work that the cost model puts at over a minute, each of these sends one report with the estimate and
// with what would be quicker. They throw Cancelled if the callback that it reaches returns false.

#include "inference/method.hpp"

namespace krig::detail {

void announce_conditioning(const GP& gp, const Problem& problem, const InferenceMethod& method);
// `stepper` takes the steps on `rows` of the rows, and `solver` then conditions on all.
void announce_fit(const GP& gp, const Problem& problem, const InferenceMethod& stepper, Size rows,
                  const InferenceMethod& solver);
// `doing` is a verb for so many points.
void announce_variances(const GP& gp, const Problem& problem, const InferenceMethod& method, Size points,
                        std::string_view doing);

}  // namespace krig::detail

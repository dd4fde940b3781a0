#pragma once

// Seasons and trends that a fitted model of one input has left in its residuals.

#include <optional>

#include "fit/periodogram.hpp"
#include "posterior/posterior_state.hpp"

namespace krig::detail {

// Twice the log likelihood that a cycle of so many harmonics would add to the mean. If the model is right,
// that is χ² with two degrees of freedom for each. It is 0 for a solver that has no quick solves.
double cycle_gain(const PosteriorState& state, double period, int harmonics);
// The strongest period in the residuals, if it is far beyond chance.
std::optional<Period> leftover_period(const PosteriorState& state);

// The posterior with a warning of each, if its kernel is one plain term.
Posterior with_leftover_warnings(const Posterior& posterior);

}  // namespace krig::detail

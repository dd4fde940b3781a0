#pragma once

#include "core/random.hpp"
#include "kernels/program.hpp"

namespace krig::detail {

// Whether the factor is an average of cos(ω·Δ) over a spectrum that draw_frequency() knows.
bool has_spectrum(const Factor& factor);

// Writes a frequency for each of the factor's features, and returns a weight of at most 2 such that
// E[weight cos(ω·Δ)] is the factor. With `favour_high` the spectrum's tail is drawn far more often than
// its share, since that tail is all that stays uncertain between dense data. Without it the weight is 1.
double draw_frequency(const Factor& factor, bool favour_high, Random& random, double* frequency);

}  // namespace krig::detail

#pragma once

#include <vector>

#include "model/problem.hpp"

namespace krig::detail {

// The sizes of things in the data, from which guesses, bounds and priors take their units.
struct DataScales {
  DataScales(const GP& gp, const InputLayout& layout, const MatrixRef& x, const MatrixRef& y);

  // For each column. A constant column has its magnitude, or 1.
  Vector spread;
  Vector range;
  // The spread within far-apart clusters of values, or without a few far outliers. Otherwise `spread`.
  Vector close_spread;

  // For each output or derivative, in the units of the latent function.
  Vector centre;    // A constant mean's first guess
  Vector variance;  // About that centre, or about a mean that varies
  Vector signal;    // About the prior mean: what the kernel has to explain
  // The signal of the function's values, over all outputs.
  double typical_signal = 1;
  // False if the targets equal the mean, so that there is nothing to learn.
  bool has_signal = false;
  double largest_target;

  // For each row, the latent value that its target suggests, in units of its group's deviation.
  Vector standardised;
};

// All rows in random order. With few columns every second one comes from one neighbourhood, so that the
// first rows show the finest detail as well as the whole range.
std::vector<Index> subset_order(const InputLayout& layout, const DataScales& scales, const MatrixRef& x,
                                std::uint64_t seed);
Size continuous_columns(const InputLayout& layout);
inline constexpr Size kFewColumns = 3;

}  // namespace krig::detail

#pragma once

// The No-U-Turn sampler of Hoffman and Gelman, with multinomial draws, a diagonal metric, and reflection at
// the walls of a box.

#include "core/random.hpp"
#include "optimise/lbfgsb.hpp"

namespace krig::detail {

struct ChainSettings {
  Vector lower;
  Vector upper;
  Vector scales;  // About the standard deviations; the warm-up refines them
  int warm_up;
  int draws;
};

// variables × draws. The log density is finite at the start, and may be −∞ elsewhere.
Matrix sample_chain(const Differentiable& log_density, const Vector& start, const ChainSettings& settings,
                    Random& random);

// The worst over the variables, with each chain split in two.
struct ChainDiagnostics {
  double r_hat;
  double effective_samples;
};
ChainDiagnostics diagnose_chains(const std::vector<Matrix>& chains);

}  // namespace krig::detail

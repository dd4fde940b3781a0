#pragma once

// Which of several independent normal values is the largest, as integrals over one threshold t. Softmax is
// the same question once each value has Gumbel noise added.

#include "model/likelihoods/family.hpp"

namespace krig::detail {

enum class Contest {
  // The integral is the probability that the label's value is not the largest.
  miss,
  // It is the expected lead of the largest value over the label's, and its slope by another's mean is the
  // probability that that one is the largest.
  lead,
  // The same with Gumbel noise, where the lead is −E log softmax.
  noisy_lead
};

// ∫ w(t) (1 − Π_{c ≠ label} F_c(t)) dt, with its gradients. F is a value's distribution function, and w is
// the label's density for a miss, and its F for a lead.
double contest_integral(Contest contest, Index label, Latents means, Latents variances,
                        std::span<double> by_means, std::span<double> by_variances);

}  // namespace krig::detail

#pragma once

// The fused kernel passes of Backend, cut into blocks by their shape alone and shared out among threads.

#include "backend/backend.hpp"

namespace krig::detail::cpu {

void fill(int threads, const Program& kernel, const View& a, const View& b, const View& out);
void fill_lower(int threads, const Program& kernel, const View& a, const View& noise, const View& out);
void kernel_product(int threads, const Program& kernel, const View& a, const View& b, const View& v,
                    const View& out);
void contract_parameters(int threads, const Program& kernel, const View& a, const View& b,
                         const Weights& weights, Pairs pairs, const View& slots);
void contract_points(int threads, const Program& kernel, const View& a, const View& b, const Weights& weights,
                     const View& out);
void condition_sets(int threads, const Program& kernel, const ConditioningSets& sets);

// The rough cost of evaluating the kernel for n × m pairs.
inline double pair_cycles(const Program& kernel, Size n, Size m) {
  return static_cast<double>(round_up(n, 8)) * static_cast<double>(m) *
             (2.0 * kernel.term_count + kernel.feature_count / 8.0) +
         100;
}

}  // namespace krig::detail::cpu

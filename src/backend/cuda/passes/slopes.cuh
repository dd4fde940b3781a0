#pragma once

// A kernel's derivatives over a tile of weighted pairs.

#include "backend/cuda/passes/warp_sums.cuh"

namespace krig::detail::cuda {

// For each factor calls on_factor(factor, m, Σ weight × ∂k/∂shape), with m = weight × ∂k/∂s at each pair, and
// for each term on_term(term, Σ weight × Π profile). The factors before one are a running product, and those
// after it are recomputed: dividing it out would fail where it is zero, and storing all would need local
// memory.
template <class Form, class Pairs, class T, class OnFactor, class OnTerm>
KRIG_DEVICE void differentiate(const Program& kernel, const Pairs& tile, const Array<const T>& a,
                               const Array<const T>& b, const typename Pairs::Values& weights,
                               OnFactor on_factor, OnTerm on_term) {
#pragma unroll 1
  for (int t = 0; t < Form::term_count(kernel); ++t) {
    const Term term = Form::term(kernel, t);
    typename Pairs::Values before;
#pragma unroll
    for (int k = 0; k < Pairs::kPairs; ++k) before[k] = weights[k];
#pragma unroll 1
    for (int f = 0; f < term.count; ++f) {
      typename Pairs::Values m;
#pragma unroll
      for (int k = 0; k < Pairs::kPairs; ++k) m[k] = before[k] * static_cast<T>(term.coefficient);
      T by_shape = 0;
#pragma unroll 1
      for (int g = term.count - 1; g >= f; --g) {
        const bool own = g == f;
        by_shape = 0;
        tile.template visit_factor<Form>(kernel, Form::factor(kernel, term.first + g), a, b,
                                         [&](int k, const ProfileAt<T>& at) {
                                           if (at.by_shape != 0) by_shape += m[k] * at.by_shape;
                                           m[k] *= own ? at.slope : at.value;
                                           if (own) before[k] *= at.value;
                                         });
      }
      on_factor(Form::factor(kernel, term.first + f), m, by_shape);
    }
    T total = 0;
#pragma unroll
    for (int k = 0; k < Pairs::kPairs; ++k) total += before[k];
    on_term(t, total);
  }
}

// Adds one factor's slots. Products start from m, which is zero wherever a squared difference would overflow.
template <class Pairs, class T>
KRIG_DEVICE void add_factor_slots(const Factor& factor, const Pairs& tile, const Array<const T>& a,
                                  const Array<const T>& b, const typename Pairs::Values& m, T by_shape,
                                  WarpSums& sums) {
  if (factor.profile == Profile::rq || factor.profile == Profile::power ||
      factor.profile == Profile::overlap) {
    sums.add(factor.slot, by_shape);
  }
  if (factor.profile == Profile::power) return;
  auto features = tile.cursor(a, factor.first, b, factor.first);
#pragma unroll 1
  for (int c = 0; c < factor.count; ++c) {
    typename Pairs::Values pulls;
    T sum = 0;
    tile.next(features, [&](int k, T x, T y) {
      pulls[k] = m[k] * (x - y);
      sum += pulls[k] * (x - y);
    });
    sums.add(factor.slot + 1 + c, sum);
    if (factor.tangent < 0) continue;
    sum = 0;
    auto tangents = tile.cursor(a, factor.tangent + c, b, factor.tangent + c);
    tile.next(tangents, [&](int k, T x, T y) { sum += pulls[k] * (x - y); });
    sums.add(factor.slot + 1 + factor.count + c, sum);
  }
}

// Adds the tile's sums to every slot. The whole warp must call it.
template <class Form, class Pairs, class T>
KRIG_DEVICE void add_tile_slots(const Program& kernel, const Pairs& tile, const Array<const T>& a,
                                const Array<const T>& b, const typename Pairs::Values& weights,
                                WarpSums& sums) {
  differentiate<Form>(
      kernel, tile, a, b, weights,
      [&](const Factor& factor, const typename Pairs::Values& m, T by_shape) {
        add_factor_slots(factor, tile, a, b, m, by_shape, sums);
      },
      [&](int term, T total) { sums.add(term, total); });
}

}  // namespace krig::detail::cuda

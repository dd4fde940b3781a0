#pragma once

// A display's watchdog ends a kernel after a few seconds, and a process cannot exit while one runs. So work
// that would take longer than Context::longest_call() goes in pieces.

#include <algorithm>
#include <array>
#include <bit>
#include <tuple>

#include "backend/cuda/context.hpp"

namespace krig::detail::cuda {

struct Range {
  Size first;
  Size count;
};

// About half of count ≥ 2, and a whole number of tiles if it is large.
inline Size first_half(Size count) {
  constexpr Size kTile = 256;
  return round_up(count / 2, std::clamp<Size>(std::bit_floor<std::size_t>(count / 8), 1, kTile));
}

// Halves the longest side of a box of work, which takes `seconds` in all, until each piece is short enough.
// Calls f with the ranges of each piece, in rising order along every side.
template <std::size_t N, class F>
void in_pieces(const Context& context, double seconds, std::array<Range, N> box, const F& f) {
  Range& side = *std::max_element(box.begin(), box.end(), [](Range a, Range b) { return a.count < b.count; });
  if (seconds <= context.longest_call() || side.count < 2) return std::apply(f, box);
  const Range whole = side;
  const Size half = first_half(whole.count);
  for (const Range piece : {Range{whole.first, half}, Range{whole.first + half, whole.count - half}}) {
    side = piece;
    in_pieces(context, seconds * static_cast<double>(piece.count) / static_cast<double>(whole.count), box, f);
  }
}

template <class... Counts>
std::array<Range, sizeof...(Counts)> box_of(Counts... counts) {
  return {Range{0, counts}...};
}

// Some items of a batch. One item stands for all.
inline View items_of(const View& view, Range items) {
  return view.batch > 1 ? view.item(items.first).batched(items.count, view.stride) : view;
}
inline View rows_of(const View& view, Range rows) { return view.row_range(rows.first, rows.count); }

template <class... Counts>
double product_of(Counts... counts) {
  return (static_cast<double>(counts) * ...);
}

// The time of so many multiply-adds in a matrix product.
inline double gemm_seconds(const Context& context, Real real, double multiply_adds) {
  return 2 * multiply_adds / context.rates().gemm(real);
}

// The time to evaluate a kernel for one pair of points, and to do some multiply-adds with its value.
// The terms are in the GPU's memory, so this rounds their work up.
inline double entry_seconds(const Context& context, const Program& kernel, Real real,
                            Size multiply_adds = 0) {
  constexpr double kFeatureOperations = 4;
  constexpr double kProfileOperations = 100;
  constexpr double kTableOperations = 400;  // In float64, whatever the features are
  const double features =
      kernel.is_single ? kernel.single_factor.count : std::max(kernel.feature_count, kernel.slot_count);
  const double factors = kernel.is_single ? 1 : 2 * kernel.term_count;
  const double operations =
      kFeatureOperations * features + kProfileOperations * factors + 2 * static_cast<double>(multiply_adds);
  const bool may_use_table = !kernel.is_single || kernel.single_factor.profile == Profile::matern_table;
  return operations / context.rates().arithmetic(real) +
         (may_use_table ? kTableOperations / context.rates().float64 : 0);
}

}  // namespace krig::detail::cuda

// Gradients: the kernel is recomputed tile by tile and contracted with the weights at once.

#include "backend/cuda/passes/slopes.cuh"
#include "backend/cuda/pieces.hpp"

namespace krig::detail::cuda {
namespace {

// Sums run down the rows here, so the tile is tall.
template <class T>
using PointTile = Tile<T, 4, 2>;

template <class T>
struct PairWeights {
  PairWeights(const Weights& weights)
      : dense(weights.dense.empty() ? View{} : weights.dense),
        u(weights.u.empty() ? View{} : weights.u),
        v(weights.v),
        dense_scale(weights.dense_scale),
        low_rank_scale(weights.low_rank_scale) {}

  // share(k) is 1, ½ or 0. The dense weight of a pair with no share is not read.
  template <class Pairs, class Share>
  KRIG_DEVICE void load(const Pairs& tile, Size item, Share share, typename Pairs::Values& weights) const {
    tile.dot_products(tile.cursor(u.item(item), 0, v.item(item), 0), u.cols, weights);
#pragma unroll
    for (int k = 0; k < Pairs::kPairs; ++k) {
      const T part = tile.holds(k) ? share(k) : T(0);
      const T entry =
          dense.data != nullptr && part != 0 ? __ldg(&dense.item(item)(tile.row(k), tile.col(k))) : T(0);
      weights[k] = part != 0 ? part * (dense_scale * entry + low_rank_scale * weights[k]) : T(0);
    }
  }

  Array<const T> dense;
  Array<const T> u;
  Array<const T> v;
  T dense_scale;
  T low_rank_scale;
};

// Takes the pairs with i − j < edge, and half of those with i − j = edge. Each warp makes one part.
template <class T, class Form>
__global__ void __launch_bounds__(kPassThreads, Form::kLeastBlocks)
    contract_to_slots(Program kernel, Array<const T> a, Array<const T> b, PairWeights<T> weights, Size edge,
                      SumLayout layout, PartTarget target) {
  using Pairs = PassTile<T>;
  WarpSums sums(layout);
  const Size warp = Size{blockIdx.y} * kPassWarps + threadIdx.y;
  for (Size top = Size{blockIdx.x} * Pairs::kHeight; top < a.rows; top += gridDim.x * Pairs::kHeight) {
    for (Size col = warp * kTileCols; col < b.rows; col += gridDim.y * kPassWarps * kTileCols) {
      if (top - (col + kTileCols - 1) > edge) continue;
      const Pairs tile(top + threadIdx.x, col, a.rows, b.rows);
      const int room = min(edge - (tile.row(0) - col), Size{Pairs::kHeight});
      const auto share = [&](int k) {
        const int offset = k / kTileCols * kWarp - k % kTileCols;
        return offset < room ? T(1) : offset == room ? T(0.5) : T(0);
      };
      typename Pairs::Values w;
      weights.load(tile, 0, share, w);
      add_tile_slots<Form>(kernel, tile, a, b, w, sums);
    }
  }
  sums.deliver([&](int slot, double sum) { target(warp * gridDim.x + blockIdx.x, 0, slot, 0) = sum; });
}

// Adds Σ_i m ∂s/∂b_jf to sum number f × columns + j.
template <class Pairs, class T>
KRIG_DEVICE void add_point_slopes(const Factor& factor, const Pairs& tile, const Array<const T>& a,
                                  const Array<const T>& b, const typename Pairs::Values& m, WarpSums& sums) {
  const bool is_dot = factor.profile == Profile::power;
  auto features = tile.cursor(a, factor.first, b, factor.partner);
#pragma unroll 1
  for (int c = 0; c < factor.count; ++c) {
    T by_column[Pairs::kCols] = {};
    tile.next(features, [&](int k, T x, T y) { by_column[k % Pairs::kCols] += m[k] * (is_dot ? x : y - x); });
#pragma unroll
    for (int j = 0; j < Pairs::kCols; ++j) {
      sums.add((factor.partner + c) * Pairs::kCols + j, (is_dot ? 1.0 : 2.0) * by_column[j]);
    }
  }
}

// A warp takes two points of b, and the share of a's rows that is part blockIdx.y.
template <class T, class Form>
__global__ void __launch_bounds__(kPassThreads, Form::kLeastBlocks)
    contract_to_points(Program kernel, Array<const T> a, Array<const T> b, PairWeights<T> weights, Size batch,
                       SumLayout layout, PartTarget target) {
  using Pairs = PointTile<T>;
  const Size first_col = (Size{blockIdx.x} * kPassWarps + threadIdx.y) * Pairs::kCols;
  for (Size item = blockIdx.z; item < batch; item += gridDim.z) {
    for (Size col = first_col; col < b.rows; col += gridDim.x * kPassWarps * Pairs::kCols) {
      WarpSums sums(layout);
      for (Size top = Size{blockIdx.y} * Pairs::kHeight; top < a.rows; top += gridDim.y * Pairs::kHeight) {
        const Pairs tile(top + threadIdx.x, col, a.rows, b.rows);
        typename Pairs::Values w;
        weights.load(
            tile, item, [](int) { return T(1); }, w);
        differentiate<Form>(
            kernel, tile, a.item(item), b.item(item), w,
            [&](const Factor& factor, const typename Pairs::Values& m, T) {
              add_point_slopes(factor, tile, a.item(item), b.item(item), m, sums);
            },
            [](int, T) {});
      }
      sums.deliver([&](int index, double sum) {
        const Size j = col + index % Pairs::kCols;
        if (j >= b.rows) return;
        double& entry = target(blockIdx.y, item, j, index / Pairs::kCols);
        entry = target.adds ? entry + sum : sum;
      });
    }
  }
}

void add_slots(Context& context, const Program& kernel, const View& a, const View& b, const Weights& weights,
               Size edge, const View& slots) {
  with_type_and_form(a.real, kernel, [&]<class T, class Form>(T, Form) {
    const dim3 grid =
        grid_within(SumStorage::block_budget(context, kernel.slot_count),
                    ceil_div(a.rows, PassTile<T>::kHeight), ceil_div(b.rows, kPassWarps * kTileCols));
    const SumStorage storage(context, kernel.slot_count, grid);
    SplitSum sum(context, Size{kPassWarps} * grid.x * grid.y, slots.row_range(0, kernel.slot_count), true);
    launch(context, contract_to_slots<T, Form>, storage.shape(), kernel, a, b, weights, edge,
           storage.layout(), sum.target());
    sum.finish();
  });
}

void add_slopes(Context& context, const Program& kernel, const View& a, const View& b, const Weights& weights,
                const View& out) {
  with_type_and_form(a.real, kernel, [&]<class T, class Form>(T, Form) {
    using Points = PointTile<T>;
    const int count = kernel.feature_count * Points::kCols;
    // Rows are split only with the blocks that columns and items leave over.
    const dim3 blocks =
        grid_within(SumStorage::block_budget(context, count), ceil_div(b.rows, kPassWarps * Points::kCols),
                    out.batch, ceil_div(a.rows, Points::kHeight));
    const dim3 grid(blocks.x, blocks.z, blocks.y);
    const SumStorage storage(context, count, grid);
    SplitSum sum(context, grid.y, out, true);
    launch(context, contract_to_points<T, Form>, storage.shape(), kernel, a, b, weights, out.batch,
           storage.layout(), sum.target());
    sum.finish();
  });
}

Weights piece_of(Weights weights, Range rows, Range cols, Range items) {
  if (!weights.dense.empty()) {
    weights.dense = items_of(weights.dense.block(rows.first, cols.first, rows.count, cols.count), items);
  }
  if (!weights.u.empty()) {
    weights.u = items_of(rows_of(weights.u, rows), items);
    weights.v = items_of(rows_of(weights.v, cols), items);
  }
  return weights;
}

// Derivatives take about twice as long again as the value.
double pair_seconds(const Context& context, const Program& kernel, Real real, const Weights& weights) {
  return 2 * entry_seconds(context, kernel, real) + entry_seconds(context, kernel, real, weights.u.cols);
}

}  // namespace

void contract_parameters(Context& context, const Program& kernel, const View& a, const View& b,
                         const Weights& weights, Pairs pairs, const View& slots) {
  if (a.rows == 0 || b.rows == 0 || kernel.slot_count == 0) return;
  const Size edge = pairs == Pairs::upper ? a.rows - b.rows : a.rows;
  in_pieces(context, pair_seconds(context, kernel, a.real, weights) * product_of(a.rows, b.rows),
            box_of(b.rows, a.rows), [&](Range cols, Range rows) {
              const Size own_edge = edge - rows.first + cols.first;
              if (own_edge <= -cols.count) return;
              add_slots(context, kernel, rows_of(a, rows), rows_of(b, cols),
                        piece_of(weights, rows, cols, {0, 1}), own_edge, slots);
            });
}

void contract_points(Context& context, const Program& kernel, const View& a, const View& b,
                     const Weights& weights, const View& out) {
  if (out.empty() || a.rows == 0) return;
  in_pieces(context, pair_seconds(context, kernel, a.real, weights) * product_of(a.rows, b.rows, out.batch),
            box_of(out.batch, b.rows, a.rows), [&](Range items, Range cols, Range rows) {
              add_slopes(context, kernel, items_of(rows_of(a, rows), items),
                         items_of(rows_of(b, cols), items), piece_of(weights, rows, cols, items),
                         items_of(rows_of(out, cols), items));
            });
}

}  // namespace krig::detail::cuda

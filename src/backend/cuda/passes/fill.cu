#include "backend/cuda/pieces.hpp"
#include "backend/cuda/tile.cuh"

namespace krig::detail::cuda {
namespace {

constexpr Size kFillBlocksPerProcessor = 64;

// Lanes run down the rows and warps across the columns. Given noise, tiles above the diagonal are skipped.
template <class T, class Form>
__global__ void __launch_bounds__(kPassThreads, Form::kLeastBlocks)
    fill_tiles(Program kernel, Array<const T> a, Array<const T> b, const T* noise, Array<T> out, Size batch) {
  using Pairs = PassTile<T>;
  const Size first_col = (Size{blockIdx.y} * kPassWarps + threadIdx.y) * kTileCols;
  for (Size item = blockIdx.z; item < batch; item += gridDim.z) {
    for (Size top = Size{blockIdx.x} * Pairs::kHeight; top < out.rows; top += gridDim.x * Pairs::kHeight) {
      const Size cols = noise == nullptr ? out.cols : min(out.cols, top + Pairs::kHeight);
      for (Size col = first_col; col < cols; col += gridDim.y * kPassWarps * kTileCols) {
        const Pairs tile(top + threadIdx.x, col, out.rows, cols);
        if (!tile.holds(0)) break;
        typename Pairs::Values values;
        tile.template kernel_values<Form>(kernel, a.item(item), b.item(item), values);
        if (noise != nullptr && col >= top) {
#pragma unroll
          for (int k = 0; k < Pairs::kPairs; ++k) {
            if (tile.holds(k) && tile.row(k) == tile.col(k)) values[k] += noise[tile.row(k)];
          }
        }
#pragma unroll
        for (int k = 0; k < Pairs::kPairs; ++k) {
          if (tile.holds(k)) out.item(item)(tile.row(k), tile.col(k)) = values[k];
        }
      }
    }
  }
}

void fill_whole(Context& context, const Program& kernel, const View& a, const View& b, const View& noise,
                const View& out) {
  with_type_and_form(out.real, kernel, [&]<class T, class Form>(T, Form) {
    const int warps = std::min<Size>(ceil_div(out.cols, kTileCols), kPassWarps);
    const dim3 grid = grid_within(kFillBlocksPerProcessor * context.multiprocessors(),
                                  ceil_div(out.rows, PassTile<T>::kHeight),
                                  ceil_div(out.cols, kPassWarps * kTileCols), out.batch);
    launch(context, fill_tiles<T, Form>, {grid, dim3(kWarp, warps)}, kernel, a, b, noise.as<T>(), out,
           out.batch);
  });
}

}  // namespace

void fill(Context& context, const Program& kernel, const View& a, const View& b, const View& noise,
          const View& out) {
  if (out.empty()) return;
  const bool is_lower = noise.data != nullptr;
  const double seconds = entry_seconds(context, kernel, out.real) * product_of(out.rows, out.cols, out.batch);
  in_pieces(context, seconds, box_of(out.batch, out.cols, is_lower ? 1 : out.rows),
            [&](Range items, Range cols, Range rows) {
              if (is_lower) rows = {cols.first, out.rows - cols.first};
              fill_whole(context, kernel, items_of(rows_of(a, rows), items),
                         items_of(rows_of(b, cols), items), rows_of(noise, rows),
                         items_of(out.block(rows.first, cols.first, rows.count, cols.count), items));
            });
}

}  // namespace krig::detail::cuda

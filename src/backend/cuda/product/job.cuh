#pragma once

#include "backend/cuda/pieces.hpp"
#include "backend/cuda/tile.cuh"

namespace krig::detail::cuda {

// The most columns of V that one block multiplies.
inline constexpr int kProductWidth = 16;
// The points of b that pass through shared memory at a time.
inline constexpr int kStage = 64;
// The terms that are summed in the features' precision before they join a sum in double.
inline constexpr int kRun = 512;
// Enough that the last wave of blocks is a small share of the work.
inline constexpr Size kProductBlocksPerProcessor = 24;

// A block takes some rows of a (blockIdx.x), `share` points of b (blockIdx.y) and some columns of V
// (blockIdx.z).
struct ProductJob {
  KRIG_DEVICE Size begin() const { return blockIdx.y * share; }
  KRIG_DEVICE Size end(Size points) const { return min(begin() + share, points); }
  KRIG_DEVICE void add(Size i, Size column, double value, bool is_first) const {
    double& entry = target(blockIdx.y, 0, i, column);
    entry = is_first ? value : entry + value;
  }

  Operand v;
  Size columns;
  Size share;
  PartTarget target;
};

// Calls f with the kernel's SingleFactor form if it is one smooth factor, and says whether it is.
template <class F>
bool with_single_factor(const Program& kernel, F&& f) {
  if (!kernel.is_single) return false;
  switch (kernel.single_factor.profile) {
    case Profile::rbf:
      f(SingleFactor<Profile::rbf>{});
      return true;
    case Profile::matern32:
      f(SingleFactor<Profile::matern32>{});
      return true;
    case Profile::matern52:
      f(SingleFactor<Profile::matern52>{});
      return true;
    default:
      return false;
  }
}

// The single factor's feature f of point i, or zero beyond the factor's features or the end of the points.
template <class T>
KRIG_DEVICE T feature(const Program& kernel, const Array<const T>& points, Size i, Size end, int f) {
  return i < end && f < kernel.single_factor.count ? __ldg(&points(i, kernel.single_factor.first + f)) : T(0);
}

// Calls f with a typed pointer to V, which may hold doubles under features of type T.
template <class T, class F>
KRIG_DEVICE void with_entries(const Operand& v, F f) {
  if (std::is_same_v<T, float> && v.is_float) return f(static_cast<const T*>(v.data));
  f(static_cast<const double*>(v.data));
}

// Launches a product kernel whose blocks take `height` rows and `width` columns.
template <class T>
void run_product(Context& context, void (*pass)(Program, Array<const T>, Array<const T>, ProductJob),
                 int height, int width, const Program& kernel, const View& a, const View& b, const View& v,
                 const View& out) {
  constexpr Size kLeastShare = 16;
  const Size all_blocks = ceil_div(out.rows, height);
  const Size all_groups = ceil_div(out.cols, width);
  const double seconds =
      entry_seconds(context, kernel, a.real, width) * product_of(out.rows, b.rows, all_groups);
  in_pieces(context, seconds, box_of(all_blocks, all_groups), [&](Range blocks, Range groups) {
    const Range rows{blocks.first * height,
                     std::min(blocks.count * height, out.rows - blocks.first * height)};
    const Range columns{groups.first * width,
                        std::min(groups.count * width, out.cols - groups.first * width)};
    const Size wanted = std::min(
        ceil_div(kProductBlocksPerProcessor * context.multiprocessors(), blocks.count * groups.count),
        kGridLimit);
    const Size least = ceil_div(b.rows, wanted);
    const Size share = round_up(least, least > kStage ? kStage : kLeastShare);
    const Size parts = ceil_div(b.rows, share);
    SplitSum sum(context, parts, out.block(rows.first, columns.first, rows.count, columns.count), false);
    launch(context, pass, {dim3(blocks.count, parts, groups.count), kPassThreads}, kernel, rows_of(a, rows),
           b, ProductJob{v.col_range(columns.first, columns.count), columns.count, share, sum.target()});
    sum.finish();
  });
}

// Each does the product if it suits: on tensor cores, from half of K(a, a), or both. It says whether it did.
bool tensor_product(Context& context, const Program& kernel, const View& a, const View& b, const View& v,
                    const View& out);
bool symmetric_product(Context& context, const Program& kernel, const View& a, const View& v,
                       const View& out);
bool symmetric_tensor_product(Context& context, const Program& kernel, const View& a, const View& v,
                              const View& out);

}  // namespace krig::detail::cuda

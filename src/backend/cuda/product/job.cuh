#pragma once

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

// Launches a product kernel whose blocks take `height` rows and `width` columns.
template <class T>
void run_product(Context& context, void (*pass)(Program, Array<const T>, Array<const T>, ProductJob),
                 int height, int width, const Program& kernel, const View& a, const View& b, const View& v,
                 const View& out) {
  constexpr Size kLeastShare = 16;
  const Size row_blocks = ceil_div(out.rows, height);
  const Size groups = ceil_div(out.cols, width);
  const Size wanted = std::min(
      ceil_div(kProductBlocksPerProcessor * context.multiprocessors(), row_blocks * groups), kGridLimit);
  const Size share = round_up(ceil_div(b.rows, wanted), kLeastShare);
  const Size parts = ceil_div(b.rows, share);
  SplitSum sum(context, parts, out, false);
  launch(context, pass, {dim3(row_blocks, parts, groups), kPassThreads}, kernel, a, b,
         ProductJob{v, out.cols, share, sum.target()});
  sum.finish();
}

// Each does the product if it suits: from half of K's entries, or on tensor cores. It says whether it did.
bool symmetric_product(Context& context, const Program& kernel, const View& a, const View& b, const View& v,
                       const View& out);
bool tensor_product(Context& context, const Program& kernel, const View& a, const View& b, const View& v,
                    const View& out);

}  // namespace krig::detail::cuda

// W = L⁻¹ in place and without workspace: one kernel inverts the diagonal blocks, and batched GEMMs then join
// neighbours, doubling their size. It is several times as fast as potri, which does not use GEMM as well.

#include "backend/cuda/dense/triangle.cuh"

namespace krig::detail::cuda {
namespace {

// Forward substitution on the identity, by panels of Side columns. A panel of L moves to shared memory, and
// its registers go on to hold W. Each column of W lies within a warp, so a panel needs only one barrier.
template <class T, int Side, int Tiles>
__global__ void __launch_bounds__(Side* Side) invert_diagonal_blocks(Array<T> l) {
  using Triangle = RegisterTriangle<T, Side, Tiles>;
  __shared__ T panels[2][Side][Triangle::kRows];
  __shared__ T reciprocals[Triangle::kRows];
  const Size first = Size{blockIdx.x} * Triangle::kRows;
  const int n = min(l.rows - first, Size{Triangle::kRows});
  T* const matrix = &l(first, first);
  const int thread = threadIdx.x + threadIdx.y * Side;
  if (thread < n) reciprocals[thread] = 1 / matrix[thread * (l.ld + 1)];
  Triangle t;
  t.load(matrix, l.ld, n);
#pragma unroll
  for (int tile = 0; tile < Tiles; ++tile) {
    if (tile * Side >= n) break;
    auto& panel = panels[tile % 2];
#pragma unroll
    for (int p = tile; p < Tiles; ++p) {
      panel[threadIdx.y][t.row(p)] = t.entries[p][tile];
      t.entries[p][tile] = t.row(p) == t.col(tile) ? 1 : 0;
    }
    __syncthreads();
#pragma unroll 2
    for (int k = tile * Side; k < min(n, (tile + 1) * Side); ++k) {
      T left[Tiles];
#pragma unroll
      for (int p = tile; p < Tiles; ++p) left[p] = panel[k - tile * Side][t.row(p)];
#pragma unroll
      for (int q = 0; q <= tile; ++q) {
        const T solved = __shfl_sync(kAllLanes, t.entries[tile][q], k, Side) * reciprocals[k];
        if (q == tile && t.col(q) > k) continue;
        if (t.row(tile) == k) t.entries[tile][q] = solved;
#pragma unroll
        for (int p = tile; p < Tiles; ++p) {
          if (p > tile || t.row(p) > k) t.entries[p][q] -= left[p] * solved;
        }
      }
    }
  }
  t.store(matrix, l.ld, n);
}

// Turns each item [W₁₁ 0; L₂₁ W₂₂], where W₁₁ has `top` rows, into an inverse: W₂₁ = −W₂₂ L₂₁ W₁₁.
// The zero block holds (L₂₁ W₁₁)ᵀ meanwhile. Large products go in panels, to skip the triangles' zeros.
void join_inverses(Context& context, const View& pairs, Size top) {
  const Size rest = pairs.rows - top;
  const Size panel = std::max<Size>(512, top / 16);
  const View spare = pairs.block(0, top, top, rest);
  for (Size col = 0; col < top; col += panel) {
    gemm(context, 1, pairs.block(top, col, rest, top - col),
         pairs.block(col, col, top - col, std::min(panel, top)), 0,
         spare.row_range(col, std::min(panel, top)).t());
  }
  for (Size row = 0; row < rest; row += panel) {
    const Size height = std::min(panel, rest - row);
    gemm(context, -1, pairs.block(top + row, top, height, row + height), spare.col_range(0, row + height).t(),
         0, pairs.block(top + row, 0, height, top));
  }
  combine(context, 0, {}, {}, 0, spare);
}

}  // namespace

void invert_triangular(Context& context, const View& l) {
  if (l.empty()) return;
  const Size n = l.rows;
  with_type(l.real, [&]<class T>(T) {
    with_triangle_shape(n, [&]<class Shape>(Shape) {
      launch(context, invert_diagonal_blocks<T, Shape::kSide, Shape::kTiles>,
             {dim3(ceil_div(n, kBlockRows)), dim3(Shape::kSide, Shape::kSide)}, l);
    });
  });
  for (Size half = kBlockRows; half < n; half *= 2) {
    const Size whole = 2 * half;
    const Size ragged = n % whole;
    if (n >= whole)
      join_inverses(context, l.block(0, 0, whole, whole).batched(n / whole, whole * (l.ld + 1)), half);
    if (ragged > half) join_inverses(context, l.block(n - ragged, n - ragged, ragged, ragged), half);
  }
}

}  // namespace krig::detail::cuda

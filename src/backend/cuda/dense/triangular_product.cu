// out = l b without the triangle's zeros. cuBLAS's trmm gives a whole row of tiles to one block, so it fills
// a GPU only when b is wide. Here the threads of a block share each sum, and the longest sums start first.

#include "backend/cuda/fragments.cuh"
#include "backend/cuda/pieces.hpp"

namespace krig::detail::cuda {
namespace {

constexpr int kThinColumns = 4;
constexpr int kThinRows = 16;
constexpr int kThinThreads = kThinRows * kWarp;

constexpr int kTileSide = 32;
constexpr int kTileWarps = 8;
constexpr int kTileThreads = kTileWarps * kWarp;
constexpr int kTileDepth = kTileWarps * kMmaSide;
// With several columns of tiles, the L2 cache bounds the tiles, and GEMM is quicker on large full blocks.
constexpr Size kMostTiledRows = 3072;

constexpr Size kTrmmLeastColumns = 256;
// Beyond this, trmm is slower than GEMM.
constexpr Size kTrmmMostRows = 32768;

// The rows of a block, and the columns of the triangle that are not zero in them.
struct TriangleBand {
  KRIG_DEVICE TriangleBand(bool is_upper, int n, int height, int number, int count)
      : top((is_upper ? number : count - 1 - number) * height),
        begin(is_upper ? top : 0),
        end(is_upper ? n : min(top + height, n)) {}
  int top;
  int begin;
  int end;
};

// Few columns, where only reading l counts. 32 threads share a row's sums, and neighbours read neighbours.
template <class T>
__global__ void __launch_bounds__(kThinThreads, 2)
    multiply_thin(Array<const T> l, bool is_upper, Array<const T> b, Array<T> out) {
  constexpr int kLoads = 8;
  __shared__ T parts[kThinColumns][kThinRows][kWarp + 1];
  const int n = l.rows;
  const TriangleBand band(is_upper, n, kThinRows, blockIdx.x, gridDim.x);
  const int row = is_upper ? threadIdx.x / kWarp : threadIdx.x % kThinRows;
  const int place = is_upper ? threadIdx.x % kWarp : threadIdx.x / kThinRows;
  const int i = band.top + row;
  const int end = i >= n ? 0 : is_upper ? n : i + 1;
  const Size step = is_upper ? kWarp : kWarp * l.ld;
  int k = (is_upper ? i : 0) + place;
  const T* entry = is_upper ? &l(k, i) : &l(i, k);
  T sums[kThinColumns] = {};
#pragma unroll 1
  for (; k < end; k += kLoads * kWarp) {
    T entries[kLoads];
#pragma unroll
    for (int e = 0; e < kLoads; ++e, entry += step) entries[e] = k + e * kWarp < end ? __ldg(entry) : T(0);
#pragma unroll
    for (int c = 0; c < kThinColumns; ++c) {
      if (c >= b.cols) break;
#pragma unroll
      for (int e = 0; e < kLoads; ++e) {
        sums[c] += entries[e] * (k + e * kWarp < end ? __ldg(&b(k, c) + e * kWarp) : T(0));
      }
    }
  }
#pragma unroll
  for (int c = 0; c < kThinColumns; ++c) parts[c][row][place] = sums[c];
  __syncthreads();
  const int warp = threadIdx.x / kWarp;
  for (int c = 0; c < b.cols; ++c) {
    const double sum = warp_sum(parts[c][warp][threadIdx.x % kWarp]);
    if (threadIdx.x % kWarp == 0 && band.top + warp < n) out(band.top + warp, c) = static_cast<T>(sum);
  }
}

// Rows of l, or columns of b, over some terms of their sums. The padding spreads a warp's reads over the
// banks.
template <class T>
struct alignas(16) TermTile {
  static constexpr int kLoads = kTileSide * kTileDepth / kTileThreads;
  T of[kTileSide][kTileDepth + 4];
};

// sums[q] += the warp's 8 terms of columns 8q … 8q + 7, as two results of the tensor cores.
template <class T>
KRIG_DEVICE void add_terms(const TermTile<T>& left, const TermTile<T>& right, int columns, T (&sums)[4][8]) {
  const int first = threadIdx.x / kWarp * kMmaSide;
  const int g = threadIdx.x % kWarp / 4;
  const int t = threadIdx.x % 4;
#if __CUDA_ARCH__ >= 800
  if constexpr (std::is_same_v<T, double>) {
    LeftFragment<T> rows[2];
#pragma unroll
    for (int e = 0; e < 8; ++e) {
      rows[e / 4].set(e % 4, left.of[g + e / 4 * kMmaRows + e % 2 * kMmaSide][first + t + e / 2 % 2 * 4]);
    }
#pragma unroll
    for (int q = 0; q < 4; ++q) {
      if (q * kMmaSide >= columns) break;
      const T* const column = right.of[g + q * kMmaSide] + first + t;
      const RightFragment<T> terms = right_fragment(column[0], column[4]);
      multiply_add(sums[q], rows[0], terms);
      multiply_add(sums[q] + 4, rows[1], terms);
    }
  } else
#endif
  {
#pragma unroll
    for (int q = 0; q < 4; ++q) {
      if (q * kMmaSide >= columns) break;
#pragma unroll
      for (int k = 0; k < kMmaSide; ++k) {
#pragma unroll
        for (int e = 0; e < 8; ++e) {
          sums[q][e] +=
              left.of[g + e / 2 * kMmaSide][first + k] * right.of[q * kMmaSide + 2 * t + e % 2][first + k];
        }
      }
    }
  }
}

// A block makes 32 × 32 results, and each warp an eighth of their terms. The next terms are loaded meanwhile.
template <class T>
__global__ void __launch_bounds__(kTileThreads, 1)
    multiply_tiles(Array<const T> l, bool is_upper, Array<const T> b, Array<T> out) {
  constexpr int kLoads = TermTile<T>::kLoads;
  __shared__ TermTile<T> left;
  __shared__ TermTile<T> right;
  const int n = l.rows;
  const TriangleBand band(is_upper, n, kTileSide, blockIdx.y, gridDim.y);
  const int first_column = blockIdx.x * kTileSide;
  const int columns = min(static_cast<int>(b.cols) - first_column, kTileSide);

  // A thread loads one term of every fourth column of b, and likewise of an upper triangle's rows. Of a lower
  // triangle it loads every eighth term of one row.
  const int column = threadIdx.x / kTileDepth;
  const int term = threadIdx.x % kTileDepth;
  const int row = is_upper ? column : threadIdx.x / 4 % kTileSide;
  const int row_term = is_upper ? term : threadIdx.x % 4 + threadIdx.x / (4 * kTileSide) * 4;
  const int row_step = is_upper ? 4 : 0;
  const int term_step = is_upper ? 0 : 8;
  T from_l[kLoads];
  T from_b[kLoads];
  const auto load = [&](int first) {
    const T* entry = is_upper ? &l(first + row_term, band.top + row) : &l(band.top + row, first + row_term);
    const T* weight = &b(first + term, first_column + column);
#pragma unroll
    for (int e = 0; e < kLoads; ++e, entry += (row_step + term_step) * l.ld, weight += 4 * b.ld) {
      const int i = band.top + row + e * row_step;
      const int k = first + row_term + e * term_step;
      from_l[e] = (is_upper ? i <= k && k < n : k <= i && i < n) ? __ldg(entry) : T(0);
      from_b[e] = first + term < band.end && column + 4 * e < columns ? __ldg(weight) : T(0);
    }
  };

  T sums[4][8] = {};
  load(band.begin);
#pragma unroll 1
  for (int first = band.begin; first < band.end; first += kTileDepth) {
#pragma unroll
    for (int e = 0; e < kLoads; ++e) {
      left.of[row + e * row_step][row_term + e * term_step] = from_l[e];
      right.of[column + 4 * e][term] = from_b[e];
    }
    __syncthreads();
    if (first + kTileDepth < band.end) load(first + kTileDepth);
    add_terms(left, right, columns, sums);
    __syncthreads();
  }

  // The warps' parts of eight columns at a time meet in the tiles' memory.
  const int warp = threadIdx.x / kWarp;
  const int lane = threadIdx.x % kWarp;
#pragma unroll
  for (int q = 0; q < 4; ++q) {
    if (q * kMmaSide >= columns) break;
    TermTile<T>& parts = q % 2 == 0 ? left : right;
#pragma unroll
    for (int e = 0; e < 8; ++e) {
      parts.of[lane / 4 + e / 2 * kMmaSide][warp * kMmaSide + lane % 4 * 2 + e % 2] = sums[q][e];
    }
    __syncthreads();
    const int i = threadIdx.x / kMmaSide;
    const int j = threadIdx.x % kMmaSide;
    T sum = 0;
#pragma unroll
    for (int part = 0; part < kTileWarps; ++part) sum += parts.of[i][part * kMmaSide + j];
    if (band.top + i < n && q * kMmaSide + j < columns)
      out(band.top + i, first_column + q * kMmaSide + j) = sum;
  }
}

void multiply_by_halves(Context& context, const View& l, const View& b, const View& out) {
  const Range top{0, first_half(l.rows)};
  const Range rest{top.count, l.rows - top.count};
  for (const Range half : {top, rest}) {
    multiply_triangular(context, l.block(half.first, half.first, half.count, half.count), rows_of(b, half),
                        rows_of(out, half));
  }
  gemm(context, 1, l.block(rest.first, 0, rest.count, top.count), rows_of(b, l.transposed ? rest : top), 1,
       rows_of(out, l.transposed ? top : rest));
}

}  // namespace

void multiply_triangular(Context& context, const View& l, const View& b, const View& out) {
  const Size n = out.rows;
  if (out.empty() || out.batch > 1 || n == 1 || Chore::suits(out, n)) return gemm(context, 1, l, b, 0, out);
  const bool is_wide = out.cols >= kTrmmLeastColumns;
  const bool is_large = is_wide ? n > kTrmmMostRows : out.cols > kTileSide && n > kMostTiledRows;
  if (is_large || gemm_seconds(context, out.real, product_of(n, n, out.cols) / 2) > context.longest_call()) {
    return multiply_by_halves(context, l, b, out);
  }
  if (is_wide) return library_multiply(context, l, b, out);
  with_type(out.real, [&]<class T>(T) {
    if (out.cols <= kThinColumns) {
      launch(context, multiply_thin<T>, {dim3(ceil_div(n, kThinRows)), kThinThreads}, l, l.transposed, b,
             out);
    } else {
      const dim3 grid(ceil_div(out.cols, kTileSide), ceil_div(n, kTileSide));
      launch(context, multiply_tiles<T>, {grid, kTileThreads}, l, l.transposed, b, out);
    }
  });
}

}  // namespace krig::detail::cuda

#include "backend/cpu/blas.hpp"
#include "backend/cpu/dense.hpp"
#include "backend/cpu/elementwise.hpp"
#include "backend/cpu/thread_pool.hpp"

namespace krig::detail::cpu {
namespace {

// Smaller products are done before a call to BLAS would have started.
constexpr Size kTinyProduct = 48;

template <class T>
void tiny_gemm(T alpha, const View& a, const View& b, T beta, const View& c) {
  const Size a_down = a.transposed ? a.ld : 1;
  const Size a_across = a.transposed ? 1 : a.ld;
  const Size b_down = b.transposed ? b.ld : 1;
  const Size b_across = b.transposed ? 1 : b.ld;
  for (Size j = 0; j < c.cols; ++j) {
    for (Size i = 0; i < c.rows; ++i) {
      T sum = 0;
      for (Size k = 0; k < a.logical_cols(); ++k) {
        sum += a.as<T>()[i * a_down + k * a_across] * b.as<T>()[k * b_down + j * b_across];
      }
      T& entry = c.as<T>()[i + j * c.ld];
      entry = beta == 0 ? alpha * sum : alpha * sum + beta * entry;
    }
  }
}

void single_gemm(int threads, double alpha, const View& a, const View& b, double beta, const View& c) {
  const Size depth = a.logical_cols();
  if (c.rows * c.cols * depth <= kTinyProduct) {
    return with_type(c.real, [&]<class T>(T) { tiny_gemm(T(alpha), a, b, T(beta), c); });
  }
  if (product_cycles(c.rows, c.cols, depth) < 8 * kCyclesPerJob) return blas::gemm(alpha, a, b, beta, c);
  // Each tile packs its operands again, so tiles are as large as still gives enough of them.
  const Size edge = c.rows * c.cols >= Size{4096} * 4096   ? 1024
                    : c.rows * c.cols >= Size{1024} * 1024 ? 512
                                                           : 256;
  parallel_tiles(threads, c.rows, c.cols, even_piece(c.rows, edge), even_piece(c.cols, edge),
                 [&](Size row, Size col, Size height, Size width) {
                   blas::gemm(alpha, logical_block(a, row, 0, height, depth),
                              logical_block(b, 0, col, depth, width), beta, c.block(row, col, height, width));
                 });
}

}  // namespace

void gemm(int threads, double alpha, const View& a, const View& b, double beta, const View& c) {
  if (c.empty()) return;
  parallel_items(threads, c.batch, product_cycles(c.rows, c.cols, a.logical_cols()),
                 [&](Size item, int share) {
                   single_gemm(share, alpha, a.item(item), b.item(item), beta, c.item(item));
                 });
}

// A band of rows at a time: its triangle, then the rectangle beside it.
void multiply_triangular(int threads, const View& l, const View& b, const View& out) {
  if (out.empty()) return;
  const Size n = l.rows;
  const Size band = even_piece(n, out.cols == 1 ? 128 : 256);
  const int share = threads_for(product_cycles(n, out.cols, n / 2), threads);
  parallel_tiles(
      share, n, out.cols, band, even_piece(out.cols, 512), [&](Size at, Size col, Size, Size width) {
        const Size row = l.transposed ? at : (n - 1) / band * band - at;  // The longest bands start first
        const Size height = std::min(band, n - row);
        const View target = out.block(row, col, height, width);
        const Size edge = width == 1 ? 0 : height;
        if (edge > 0) {
          combine(1, 1, b.block(row, col, height, width), {}, 0, target);
          blas::trmm(Side::left, 1, l.block(row, row, height, height), target);
        }
        const Size first = l.transposed ? row + edge : 0;
        const Size depth = l.transposed ? n - first : row + height - edge;
        if (depth == 0) return;
        blas::gemm(1, logical_block(l, row, first, height, depth), b.block(first, col, depth, width),
                   edge > 0 ? 1 : 0, target);
      });
}

}  // namespace krig::detail::cpu

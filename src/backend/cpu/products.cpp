#include "backend/cpu/blas.hpp"
#include "backend/cpu/dense.hpp"
#include "backend/cpu/thread_pool.hpp"

namespace krig::detail::cpu {
namespace {

// Smaller products are done before vector code would have started.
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

// Its packed kernels are the faster for large products, if it recognised the processor, except with AVX-512.
bool blas_is_faster(Size m, Size n, Size k) {
  static const bool is_tuned =
      simd_name() != "AVX-512" && blas::kernel_warning(blas::core_name(), simd_name()).empty();
  return is_tuned && std::min({m, n, k}) > 96 && m * n * k > Size{256} * 256 * 256;
}

void single_gemm(int threads, double alpha, const View& a, const View& b, double beta, const View& c) {
  const Size depth = a.logical_cols();
  if (product_cycles(c.rows, c.cols, depth) < 8 * kCyclesPerJob) return serial_gemm(alpha, a, b, beta, c);
  // Each tile packs its operands again, so tiles are as large as still gives enough of them.
  const Size area = c.rows * c.cols;
  const Size edge = area >= 3072 * 3072                                   ? 768
                    : area >= 768 * 768 || (c.cols <= 96 && c.rows > 768) ? 384
                                                                          : 192;
  parallel_tiles(threads, c.rows, c.cols, even_piece(c.rows, c.cols == 1 ? 512 : edge),
                 even_piece(c.cols, 2 * edge), [&](Size row, Size col, Size height, Size width) {
                   serial_gemm(alpha, logical_block(a, row, 0, height, depth),
                               logical_block(b, 0, col, depth, width), beta,
                               c.block(row, col, height, width));
                 });
}

void multiply_part(const View& a, const View& b, const View& c, Part part) {
  const SimdKernels& kernels = simd_kernels(c.real);
  (c.cols == 1 ? kernels.multiply_column : kernels.multiply)(1, a, b, 0, c, part);
}

}  // namespace

void serial_gemm(double alpha, const View& a, const View& b, double beta, const View& c) {
  const Size depth = a.logical_cols();
  if (c.rows * c.cols * depth <= kTinyProduct) {
    return with_type(c.real, [&]<class T>(T) { tiny_gemm(T(alpha), a, b, T(beta), c); });
  }
  const SimdKernels& kernels = simd_kernels(c.real);
  // A few long columns are dot products, which need no transposing.
  const bool dots = a.transposed && depth >= 64 && (c.rows < 8 || c.cols < 3);
  if (!b.transposed && (c.cols == 1 || dots)) {
    for (Size j = 0; j < c.cols; ++j) {
      kernels.multiply_column(alpha, a, b.col_range(j, 1), beta, c.col_range(j, 1), Part::all);
    }
  } else if (!blas_is_faster(c.rows, c.cols, depth) || !blas::gemm(alpha, a, b, beta, c)) {
    kernels.multiply(alpha, a, b, beta, c, Part::all);
  }
}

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
  const Size band = even_piece(n, out.cols == 1 ? 512 : n > 3072 ? 2 * kLeafOrder : kLeafOrder);
  const int share = threads_for(product_cycles(n, out.cols, n / 2), threads);
  parallel_tiles(
      share, n, out.cols, band, even_piece(out.cols, 768), [&](Size at, Size col, Size, Size width) {
        const Size row = l.transposed ? at : (n - 1) / band * band - at;  // The longest bands start first
        const Size height = std::min(band, n - row);
        const View target = out.block(row, col, height, width);
        multiply_part(l.block(row, row, height, height), b.block(row, col, height, width), target,
                      l.transposed ? Part::upper : Part::lower);
        const Size first = l.transposed ? row + height : 0;
        const Size depth = l.transposed ? n - first : row;
        if (depth == 0) return;
        serial_gemm(1, logical_block(l, row, first, height, depth), b.block(first, col, depth, width), 1,
                    target);
      });
}

}  // namespace krig::detail::cpu

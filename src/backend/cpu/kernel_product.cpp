// K v, a block of K at a time. A block stays in the second-level cache, and in float32 its products are the
// only sums that are not in double.

#include "backend/cpu/dense.hpp"
#include "backend/cpu/elementwise.hpp"
#include "backend/cpu/memory_pool.hpp"
#include "backend/cpu/passes.hpp"
#include "backend/cpu/simd.hpp"
#include "backend/cpu/thread_pool.hpp"

namespace krig::detail::cpu {
namespace {

constexpr Size kProductBlock = 128;

// One job's buffers. v has the features' precision and `sums` is float64.
template <class T>
class BlockProducts {
 public:
  BlockProducts(const Program& kernel, const View& v, const View& sums)
      : kernel_(kernel), v_(v), sums_(sums), scratch_(kProductBlock * (kProductBlock + v.cols)) {}

  View evaluate(const View& a, const View& b) const {
    View block = scratch_.matrix(a.rows, b.rows);
    if (a.rows > 16) block.ld = round_up(a.rows, 16);
    simd_kernels(a.real).fill(kernel_, a, b, block, false);
    return block;
  }

  // The sums from `row` += block × v from `col`.
  void apply(const View& block, Size row, Size col) const {
    const View target = sums_.row_range(row, block.logical_rows());
    const View source = v_.row_range(col, block.logical_cols());
    if (block.real == Real::f64) return serial_gemm(1, block, source, 1, target);
    const View partial = scratch_.matrix(kProductBlock, kProductBlock + v_.cols)
                             .block(0, kProductBlock, target.rows, target.cols);
    serial_gemm(1, block, source, 0, partial);
    combine(1, 1, partial, {}, 1, target);
  }

 private:
  const Program& kernel_;
  View v_;
  View sums_;
  Scratch<T> scratch_;
};

template <class T>
void rectangular_product(int threads, const Program& kernel, const View& a, const View& b, const View& v,
                         const View& sums) {
  parallel_ranges(threads, a.rows, kProductBlock, [&](Size row, Size height) {
    const BlockProducts<T> products(kernel, v, sums);
    const View left = a.row_range(row, height);
    // A few rows would leave most lanes empty, so they take the transposed block.
    const bool flip = height % 16 != 0 && height < 64;
    for (Size col = 0; col < b.rows; col += kProductBlock) {
      const View right = b.row_range(col, std::min(kProductBlock, b.rows - col));
      products.apply(flip ? products.evaluate(right, left).t() : products.evaluate(left, right), row, col);
    }
  });
}

// Each block below the diagonal serves twice. In round r the panels i and j with i + j ≡ r meet, so no two
// jobs of a round share rows, and each row's sum has a fixed order.
template <class T>
void symmetric_product(int threads, const Program& kernel, const View& a, const View& v, const View& sums) {
  const Size n = a.rows;
  const Size panel = round_up(ceil_div(n, 128), kProductBlock);
  const Size panels = ceil_div(n, panel);
  for (Size round = 0; round < panels; ++round) {
    parallel_for(threads, panels, [&](Size i) {
      const Size j = (round + panels - i) % panels;
      if (j > i) return;
      const BlockProducts<T> products(kernel, v, sums);
      for (Size row = i * panel; row < std::min(n, (i + 1) * panel); row += kProductBlock) {
        for (Size col = j * panel; col < std::min(row + 1, (j + 1) * panel); col += kProductBlock) {
          const View block = products.evaluate(a.row_range(row, std::min(kProductBlock, n - row)),
                                               a.row_range(col, std::min(kProductBlock, n - col)));
          products.apply(block, row, col);
          if (col != row) products.apply(block.t(), col, row);
        }
      }
    });
  }
}

}  // namespace

void kernel_product(int threads, const Program& kernel, const View& a, const View& b, const View& v,
                    const View& out) {
  if (out.empty()) return;
  with_type(a.real, [&]<class T>(T) {
    const Scratch<T> narrow(v.real == a.real ? 0 : v.rows * v.cols);
    const Scratch<double> wide(out.real == Real::f64 ? 0 : out.rows * out.cols);
    const View source = v.real == a.real ? v : narrow.matrix(v.rows, v.cols);
    const View sums = out.real == Real::f64 ? out : wide.matrix(out.rows, out.cols);
    if (v.real != a.real) combine(threads, 1, v, {}, 0, source);
    combine(threads, 0, {}, {}, 0, sums);
    const int share = threads_for(pair_cycles(kernel, a.rows, b.rows), threads);
    if (a.data == b.data && a.rows == b.rows && a.ld == b.ld) {
      symmetric_product<T>(share, kernel, a, source, sums);
    } else {
      rectangular_product<T>(share, kernel, a, b, source, sums);
    }
    if (out.real != Real::f64) combine(threads, 1, sums, {}, 0, out);
  });
}

}  // namespace krig::detail::cpu

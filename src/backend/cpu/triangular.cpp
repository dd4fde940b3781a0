#include "backend/cpu/dense.hpp"
#include "backend/cpu/elementwise.hpp"
#include "backend/cpu/thread_pool.hpp"

namespace krig::detail::cpu {
namespace {

// A lower triangular matrix in halves, which recursion cuts until nearly all the work is GEMM.
struct Halves {
  explicit Halves(const View& l)
      : top(round_up(l.rows / 2, 48)),
        bottom(l.rows - top),
        diagonal{l.block(0, 0, top, top), l.block(top, top, bottom, bottom)},
        corner(l.block(top, 0, bottom, top)) {}
  View rows_of(const View& b, int half) const {
    return logical_block(b, half == 0 ? 0 : top, 0, half == 0 ? top : bottom, b.logical_cols());
  }

  Size top;
  Size bottom;
  View diagonal[2];
  View corner;
};

template <class T>
void substitute(const View& l, const View& b) {
  const Size n = l.rows;
  for (Size step = 0; step < n; ++step) {
    const Size i = l.transposed ? n - 1 - step : step;
    const T* column = l.as<T>() + i * l.ld;
    for (Size j = 0; j < b.cols; ++j) {
      T* x = b.as<T>() + j * b.ld;
      T entry = x[i];
      for (Size k = i + 1; l.transposed && k < n; ++k) entry -= column[k] * x[k];
      x[i] = entry /= column[i];
      for (Size k = i + 1; !l.transposed && k < n; ++k) x[k] -= column[k] * entry;
    }
  }
}

void solve_in_halves(int threads, const View& l, const View& b) {
  const Size n = l.rows;
  if (!b.transposed && (n * n * b.cols <= 64 || n == 1)) {
    return with_type(b.real, [&]<class T>(T) { substitute<T>(l, b); });
  }
  const bool is_column = !b.transposed && b.cols == 1;
  if (is_column && n <= 1024) return simd_kernels(b.real).solve_column(l, b);
  if (n <= kLeafOrder) return simd_kernels(b.real).solve(l, b);
  const Halves halves(l);
  const int first = l.transposed ? 1 : 0;
  const View solved = halves.rows_of(b, first);
  const View rest = halves.rows_of(b, 1 - first);
  solve_in_halves(threads, halves.diagonal[first], solved);
  if (b.transposed) {
    gemm(threads, -1, solved.t(), halves.corner.t(), 1, rest.t());
  } else {
    gemm(threads, -1, halves.corner, solved, 1, rest);
  }
  solve_in_halves(threads, halves.diagonal[1 - first], rest);
}

// b ← −l b.
void negated_product(const View& l, const View& b) {
  if (l.rows <= kLeafOrder) return simd_kernels(b.real).multiply(-1, l, b, 0, b, Part::lower);
  const Halves halves(l);
  negated_product(halves.diagonal[1], halves.rows_of(b, 1));
  serial_gemm(-1, halves.corner, halves.rows_of(b, 0), 1, halves.rows_of(b, 1));
  negated_product(halves.diagonal[0], halves.rows_of(b, 0));
}

// Columns to a job: more of them repack the triangle less often, and fewer keep more threads busy.
Size columns_per_job(Size cols) { return even_piece(cols, std::clamp<Size>(cols / 4, 192, 768)); }

}  // namespace

void solve_triangular(int threads, const View& l, const View& b) {
  if (b.empty()) return;
  const Size cols = b.logical_cols();
  const Size step = columns_per_job(cols);
  parallel_items(threads, b.batch, product_cycles(l.rows, cols, l.rows), [&](Size item, int share) {
    const bool by_columns = 2 * cols > share * step && cols > step;
    parallel_ranges(by_columns ? share : 1, cols, step, [&](Size col, Size width) {
      solve_in_halves(by_columns ? 1 : share, l.item(item),
                      logical_block(b.item(item), 0, col, l.rows, width));
    });
  });
}

// With W = L⁻¹, W₂₁ = −(W₂₂ L₂₁) L₁₁⁻¹. Multiplying by W₁₁ instead of solving would not keep W L − I small.
void invert_triangular(int threads, const View& l) {
  if (l.empty()) return;
  if (l.rows <= kLeafOrder) return simd_kernels(l.real).invert(l);
  const Halves halves(l);
  invert_triangular(threads, halves.diagonal[1]);
  parallel_ranges(threads, halves.top, columns_per_job(halves.top), [&](Size col, Size width) {
    negated_product(halves.diagonal[1], halves.corner.col_range(col, width));
  });
  solve_triangular(threads, halves.diagonal[0].t(), halves.corner.t());
  invert_triangular(threads, halves.diagonal[0]);
}

}  // namespace krig::detail::cpu

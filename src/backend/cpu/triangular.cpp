#include <cmath>

#include "backend/backend.hpp"
#include "backend/cpu/blas.hpp"
#include "backend/cpu/dense.hpp"
#include "backend/cpu/thread_pool.hpp"

namespace krig::detail::cpu {
namespace {

constexpr Size kLeaf = 16;

Size half_of(Size n) { return round_up(n / 2, kLeaf); }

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

// b ← l⁻¹ b, halving until nearly all the work is GEMM.
void solve_left(int threads, const View& l, const View& b) {
  const Size n = l.rows;
  if (n * n * b.cols <= 128 || n == 1) return with_type(b.real, [&]<class T>(T) { substitute<T>(l, b); });
  if (n <= (b.cols == 1 ? 1024 : 2 * kLeaf)) return blas::trsm(Side::left, l, b);
  const Size top = half_of(n);
  const Size start[2] = {0, top};
  const Size size[2] = {top, n - top};
  const int first = l.transposed ? 1 : 0;
  const int second = 1 - first;
  const auto rows = [&](int half) { return b.row_range(start[half], size[half]); };
  const auto diagonal = [&](int half) { return l.block(start[half], start[half], size[half], size[half]); };
  solve_left(threads, diagonal(first), rows(first));
  gemm(threads, -1, l.block(top, 0, n - top, top), rows(first), 1, rows(second));
  solve_left(threads, diagonal(second), rows(second));
}

// b ← b l⁻ᵀ.
void solve_right(const View& l, const View& b) {
  const Size n = l.rows;
  if (n <= 2 * kLeaf) return blas::trsm(Side::right, l.t(), b);
  const Size top = half_of(n);
  solve_right(l.block(0, 0, top, top), b.col_range(0, top));
  blas::gemm(-1, b.col_range(0, top), l.block(top, 0, n - top, top).t(), 1, b.col_range(top, n - top));
  solve_right(l.block(top, top, n - top, n - top), b.col_range(top, n - top));
}

template <class T>
void factor_leaf(const View& a) {
  for (Size j = 0; j < a.rows; ++j) {
    T* column = a.as<T>() + j * a.ld;
    for (Size k = 0; k < j; ++k) {
      const T* done = a.as<T>() + k * a.ld;
      for (Size i = j; i < a.rows; ++i) column[i] -= done[i] * done[j];
    }
    const T root = column[j] = std::sqrt(column[j]);
    for (Size i = j + 1; i < a.rows; ++i) column[i] /= root;
  }
}

// A bad pivot leaves a diagonal entry that is not positive and finite, and cannot touch earlier ones.
void factor_block(const View& a) {
  const Size n = a.rows;
  if (n <= kLeaf) return with_type(a.real, [&]<class T>(T) { factor_leaf<T>(a); });
  const Size top = half_of(n);
  const View below = a.block(top, 0, n - top, top);
  factor_block(a.block(0, 0, top, top));
  solve_right(a.block(0, 0, top, top), below);
  blas::subtract_gram(below, a.block(top, top, n - top, n - top));
  factor_block(a.block(top, top, n - top, n - top));
}

// The first row of [first, end), from 1, whose pivot fails; or 0.
template <class T>
Size failed_pivot(const View& a, const T* reference, double tolerance, Size first, Size end) {
  for (Size i = first; i < end; ++i) {
    const double root = a.as<T>()[i + i * a.ld];
    if (!std::isfinite(root) || !(root > 0) || !(root * root > tolerance * reference[i])) return i + 1;
  }
  return 0;
}

// Right-looking; the job that updates the next diagonal block also factorises it.
template <class T>
Size factor(int threads, const View& a, const T* reference, double tolerance) {
  const Size n = a.rows;
  const Size panel = n <= 256 ? 256 : n <= 1024 ? 128 : n <= 4096 ? 256 : 384;
  factor_block(a.block(0, 0, std::min(panel, n), std::min(panel, n)));
  for (Size k = 0;; k += panel) {
    const Size next = std::min(k + panel, n);
    const Size failed = failed_pivot(a, reference, tolerance, k, next);
    if (failed != 0 || next == n) return failed;
    const Size rest = n - next;
    const View below = a.block(next, k, rest, panel);
    parallel_ranges(threads, rest, panel, [&](Size row, Size height) {
      solve_right(a.block(k, k, panel, panel), below.row_range(row, height));
    });
    parallel_ranges(threads, rest, panel, [&](Size col, Size width) {
      const View diagonal = a.block(next + col, next + col, width, width);
      blas::subtract_gram(below.row_range(col, width), diagonal);
      if (col == 0) factor_block(diagonal);
      const Size row = col + width;
      if (row == rest) return;
      blas::gemm(-1, below.row_range(row, rest - row), below.row_range(col, width).t(), 1,
                 a.block(next + row, next + col, rest - row, width));
    });
  }
}

template <class T>
void factor_and_report(int threads, const View& a, const T* reference, double tolerance, double* report) {
  const Size n = a.rows;
  const Size failed = n == 0 ? 0 : factor(threads, a, reference, tolerance);
  parallel_ranges(n > 512 ? threads : 1, n, 64, [&](Size first, Size count) {
    for (Size j = first; j < first + count; ++j) std::fill_n(a.as<T>() + j * a.ld, j, T(0));
  });
  double trace = 0;
  double log_determinant = 0;
  double smallest = std::numeric_limits<double>::infinity();
  for (Size i = 0; i < n; ++i) {
    trace += reference[i];
    if (failed != 0) continue;
    const double root = a.as<T>()[i + i * a.ld];
    log_determinant += 2 * std::log(root);
    smallest = std::min(smallest, root * root);
  }
  report[kFailedPivot] = static_cast<double>(failed);
  report[kTrace] = trace;
  report[kLogDeterminant] = log_determinant;
  report[kSmallestPivot] = smallest;
}

template <class T>
void invert_leaf(const View& l) {
  const auto at = [&](Size i, Size j) -> T& { return l.as<T>()[i + j * l.ld]; };
  for (Size j = l.rows - 1; j >= 0; --j) {
    at(j, j) = 1 / at(j, j);
    for (Size i = l.rows - 1; i > j; --i) {
      T sum = 0;
      for (Size k = j + 1; k <= i; ++k) sum += at(i, k) * at(k, j);
      at(i, j) = -sum * at(j, j);
    }
  }
}

}  // namespace

void solve_triangular(int threads, const View& l, const View& b) {
  if (b.empty()) return;
  const Size step = even_piece(b.cols, 256);
  parallel_items(threads, b.batch, product_cycles(b.rows, b.cols, b.rows), [&](Size item, int share) {
    const bool by_columns = b.cols >= share * step;
    parallel_ranges(by_columns ? share : 1, b.cols, step, [&](Size col, Size width) {
      solve_left(by_columns ? 1 : share, l.item(item), b.item(item).col_range(col, width));
    });
  });
}

// With W = L⁻¹, W₂₁ = −W₂₂ L₂₁ W₁₁.
void invert_triangular(int threads, const View& l) {
  const Size n = l.rows;
  if (n <= kLeaf) return with_type(l.real, [&]<class T>(T) { invert_leaf<T>(l); });
  const Size top = half_of(n);
  const View halves[2] = {l.block(0, 0, top, top), l.block(top, top, n - top, n - top)};
  const View below = l.block(top, 0, n - top, top);
  const int share = threads_for(product_cycles(top, top, top), threads);
  parallel_for(n <= 512 ? share : 1, 2, [&](Size half) { invert_triangular(share, halves[half]); });
  const Size piece = std::clamp<Size>(top / 4, 128, 512);
  parallel_ranges(share, below.rows, even_piece(below.rows, piece), [&](Size row, Size height) {
    blas::trmm(Side::right, -1, halves[0], below.row_range(row, height));
  });
  parallel_ranges(share, top, even_piece(top, piece), [&](Size col, Size width) {
    blas::trmm(Side::left, 1, halves[1], below.col_range(col, width));
  });
}

void cholesky(int threads, const View& a, const View& reference, double tolerance, const View& report) {
  const double cycles = product_cycles(a.rows, a.rows, a.rows / 4) + 60 * static_cast<double>(a.rows);
  parallel_items(threads, a.batch, cycles, [&](Size item, int share) {
    with_type(a.real, [&]<class T>(T) {
      factor_and_report(share, a.item(item), reference.col_range(item, 1).as<T>(), tolerance,
                        report.col_range(item, 1).as<double>());
    });
  });
}

}  // namespace krig::detail::cpu

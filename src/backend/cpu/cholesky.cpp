#include <cmath>
#include <utility>

#include "backend/cpu/dense.hpp"
#include "backend/cpu/thread_pool.hpp"

namespace krig::detail::cpu {
namespace {

template <class T>
void factor_tiny(const View& a) {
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
  if (n <= 4) {
    factor_tiny<T>(a);
    return failed_pivot(a, reference, tolerance, 0, n);
  }
  const SimdKernels& kernels = simd_kernels(a.real);
  const Size panel = n <= 2 * kLeafOrder ? n : n <= 3072 ? kLeafOrder : 2 * kLeafOrder;
  kernels.factorise(a.block(0, 0, panel, panel));
  for (Size k = 0;; k += panel) {
    const Size next = std::min(k + panel, n);
    const Size failed = failed_pivot(a, reference, tolerance, k, next);
    if (failed != 0 || next == n) return failed;
    const Size rest = n - next;
    const View below = a.block(next, k, rest, panel);
    parallel_ranges(threads, rest, panel / 2, [&](Size row, Size height) {
      solve_triangular(1, a.block(k, k, panel, panel), below.row_range(row, height).t());
    });
    // Wide tiles pack their rows less often.
    parallel_tiles(threads, rest, rest, panel, 2 * panel, [&](Size row, Size col, Size height, Size width) {
      if (col > row) return;
      const View rows = below.row_range(row, height);
      const Size beside = std::min(width, row - col);
      if (beside > 0) {
        serial_gemm(-1, rows, below.row_range(col, beside).t(), 1,
                    a.block(next + row, next + col, height, beside));
      }
      if (beside == width) return;
      const View diagonal = a.block(next + row, next + row, height, height);
      kernels.multiply(-1, rows, rows.t(), 1, diagonal, Part::lower_result);
      if (row == 0) kernels.factorise(diagonal);
    });
  }
}

template <class T>
void factor_and_report(int threads, const View& a, const T* reference, double tolerance, double* report) {
  const Size n = a.rows;
  const Size failed = factor(threads, a, reference, tolerance);
  parallel_ranges(n > 512 ? threads : 1, n, 64, [&](Size first, Size count) {
    for (Size j = first; j < first + count; ++j) std::fill_n(a.as<T>() + j * a.ld, j, T(0));
  });
  double trace = 0;
  double log_determinant = 0;
  double product = 1;  // Of the roots whose logarithm is not yet taken; each is within 1e±155
  double smallest = std::numeric_limits<double>::infinity();
  for (Size i = 0; i < n; ++i) {
    trace += reference[i];
    if (failed != 0) continue;
    const double root = a.as<T>()[i + i * a.ld];
    product *= root;
    if (product < 1e-100 || product > 1e100 || i + 1 == n)
      log_determinant += 2 * std::log(std::exchange(product, 1));
    smallest = std::min(smallest, root * root);
  }
  report[kFailedPivot] = static_cast<double>(failed);
  report[kTrace] = trace;
  report[kLogDeterminant] = log_determinant;
  report[kSmallestPivot] = smallest;
}

}  // namespace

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

#pragma once

// The products and factorisations of Backend. Each is cut into serial pieces by its shape alone, so the
// number of threads cannot change a result.

#include "backend/cpu/simd.hpp"

namespace krig::detail::cpu {

void gemm(int threads, double alpha, const View& a, const View& b, double beta, const View& c);
void solve_triangular(int threads, const View& l, const View& b);
void multiply_triangular(int threads, const View& l, const View& b, const View& out);
void invert_triangular(int threads, const View& l);
void cholesky(int threads, const View& a, const View& reference, double tolerance, const View& report);

// c = alpha a b + beta c on this thread, by BLAS or, where that would be slower, by the SIMD kernels.
void serial_gemm(double alpha, const View& a, const View& b, double beta, const View& c);

// The size of equal pieces, of about `most` at most, that keep register tiles whole.
inline Size even_piece(Size total, Size most) {
  return total <= most ? std::max<Size>(total, 1) : round_up(ceil_div(total, ceil_div(total, most)), 48);
}

// The rough cost of an m × k by k × n product: arithmetic, memory traffic and the call.
inline double product_cycles(Size m, Size n, Size k) {
  const auto area = [](Size a, Size b) { return static_cast<double>(a) * static_cast<double>(b); };
  return area(m, n) * static_cast<double>(k) / 12 + (area(m, k) + area(k, n) + area(m, n)) / 3 + 50;
}

}  // namespace krig::detail::cpu

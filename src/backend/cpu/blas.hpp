#pragma once

// The BLAS and LAPACK routines in use, on single views. Call them only while a SerialBlas exists.

#include <string>

#include "core/view.hpp"

namespace krig::detail {

// Holds OpenBLAS to one thread, since krig shares the work out itself. The last one to end restores the
// user's setting. fork() waits for them all, so that a child inherits none of OpenBLAS's locks; for that
// reason one must not be made while this thread, or the job that it serves, holds another.
class SerialBlas {
 public:
  SerialBlas();
  SerialBlas(const SerialBlas&) = delete;
  SerialBlas& operator=(const SerialBlas&) = delete;
  ~SerialBlas();
};

enum class Side { left, right };

namespace blas {

std::string description();
// The processor that OpenBLAS chose kernels for, such as "Haswell".
std::string core_name();
// How many threads may be inside OpenBLAS at once.
int max_callers();

// c = alpha a b + beta c; a and b may be transposed.
void gemm(double alpha, const View& a, const View& b, double beta, const View& c);
// The lower triangle of c −= a aᵀ.
void subtract_gram(const View& a, const View& c);
// b ← alpha l b or alpha b l, for a lower triangular l, which may be transposed.
void trmm(Side side, double alpha, const View& l, const View& b);
// b ← l⁻¹ b or b l⁻¹, likewise.
void trsm(Side side, const View& l, const View& b);
// Throws NotConverged.
void syevd(const View& a, const View& values);

}  // namespace blas
}  // namespace krig::detail

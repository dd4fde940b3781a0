#pragma once

// The BLAS and LAPACK routines in use, on single views.

#include <string>

#include "core/view.hpp"

namespace krig::detail {

// Holds OpenBLAS to one thread during a call, since krig shares the work out itself. The last one to end
// restores the user's setting. fork() waits for them all, so that a child inherits none of OpenBLAS's locks.
class SerialBlas {
 public:
  SerialBlas();
  SerialBlas(const SerialBlas&) = delete;
  SerialBlas& operator=(const SerialBlas&) = delete;
  ~SerialBlas();

  // False if a ulimit leaves OpenBLAS no room, and it must not be called. The second throws OutOfMemory then.
  bool has_room() const { return has_room_; }
  void require_room() const;

 private:
  bool has_room_ = false;
  int openmp_threads_;  // The calling thread's own setting, under an OpenMP build of OpenBLAS
};

namespace blas {

std::string description();
// The processor that OpenBLAS chose kernels for, such as "Haswell".
std::string core_name();
// Advice if the kernels for `core` leave the instruction set `simd` unused; or empty.
std::string kernel_warning(const std::string& core, const std::string& simd);
// How many threads may be inside OpenBLAS at once.
int max_callers();

// c = alpha a b + beta c; a and b may be transposed.
// Does nothing, and returns false, if a ulimit leaves OpenBLAS no room.
bool gemm(double alpha, const View& a, const View& b, double beta, const View& c);
// Throws NotConverged.
void syevd(const View& a, const View& values);

}  // namespace blas
}  // namespace krig::detail

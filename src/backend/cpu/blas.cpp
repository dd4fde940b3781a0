#include "backend/cpu/blas.hpp"

#include <cblas.h>
#include <pthread.h>

#include <cstdlib>
#include <cstring>
#include <mutex>
#include <thread>

#include "backend/cpu/memory_pool.hpp"
#include "krig/errors.hpp"

extern "C" {
void dsyevd_(const char* job, const char* part, const blasint* n, double* a, const blasint* lda, double* w,
             double* work, const blasint* lwork, blasint* iwork, const blasint* liwork, blasint* info,
             std::size_t job_length, std::size_t part_length);
void ssyevd_(const char* job, const char* part, const blasint* n, float* a, const blasint* lda, float* w,
             float* work, const blasint* lwork, blasint* iwork, const blasint* liwork, blasint* info,
             std::size_t job_length, std::size_t part_length);
}

namespace krig::detail {
namespace {

struct BlasUsers {
  std::mutex mutex;
  int count = 0;
  int user_threads = 1;
  int forks = 0;  // Waiting for count to reach 0

  template <class Ready>
  void wait(std::unique_lock<std::mutex>& lock, const Ready& ready) {
    while (!ready()) {
      lock.unlock();
      std::this_thread::sleep_for(std::chrono::microseconds(100));
      lock.lock();
    }
  }
};
constinit BlasUsers blas_users;

// Handlers run last first before a fork: work in flight must end before the memory pool is locked.
[[maybe_unused]] const int blas_fork_handlers = [] {
  MemoryPool::instance();
  return pthread_atfork(
      [] {
        std::unique_lock lock(blas_users.mutex);
        ++blas_users.forks;
        blas_users.wait(lock, [] { return blas_users.count == 0; });
        static_cast<void>(lock.release());
      },
      [] {
        --blas_users.forks;
        blas_users.mutex.unlock();
      },
      [] {
        blas_users.forks = 0;
        blas_users.mutex.unlock();
      });
}();

// Only sizes and strides are narrowed; OpenBLAS computes offsets in 64 bits.
blasint narrow(Size size) {
  if (size > std::numeric_limits<blasint>::max()) {
    throw Unsupported("a size of " + std::to_string(size) + " is beyond the 32-bit integers of BLAS");
  }
  return static_cast<blasint>(size);
}

CBLAS_TRANSPOSE operation(const View& a) { return a.transposed ? CblasTrans : CblasNoTrans; }
CBLAS_SIDE side_of(Side side) { return side == Side::left ? CblasLeft : CblasRight; }

template <class T, class Double, class Single>
auto routine(Double* for_double, Single* for_float) {
  if constexpr (sizeof(T) == 8) {
    return for_double;
  } else {
    return for_float;
  }
}

}  // namespace

SerialBlas::SerialBlas() {
  std::unique_lock lock(blas_users.mutex);
  blas_users.wait(lock, [] { return blas_users.forks == 0; });
  if (blas_users.count++ > 0) return;
  blas_users.user_threads = openblas_get_num_threads();
  if (blas_users.user_threads != 1) openblas_set_num_threads(1);
}

SerialBlas::~SerialBlas() {
  const std::lock_guard lock(blas_users.mutex);
  if (--blas_users.count == 0 && blas_users.user_threads != 1) {
    openblas_set_num_threads(blas_users.user_threads);
  }
}

namespace blas {

std::string description() {
  static const std::string text = openblas_get_config();
  return text;
}

std::string core_name() { return openblas_get_corename(); }

int max_callers() {
  const std::string text = description();
  const char* key = "MAX_THREADS=";
  const std::size_t at = text.find(key);
  if (at == std::string::npos) return 1;  // The single-threaded build may have no locks
  return std::max(static_cast<int>(std::strtol(text.c_str() + at + std::strlen(key), nullptr, 10)), 1);
}

void gemm(double alpha, const View& a, const View& b, double beta, const View& c) {
  with_type(c.real, [&]<class T>(T) {
    if (c.cols == 1 && !b.transposed && b.rows > 0) {
      if (beta == 0) std::fill_n(c.as<T>(), c.rows, T(0));  // Some versions scale a NaN by 0
      routine<T>(cblas_dgemv, cblas_sgemv)(CblasColMajor, operation(a), narrow(a.rows), narrow(a.cols),
                                           T(alpha), a.as<T>(), narrow(a.ld), b.as<T>(), 1,
                                           T(beta == 0 ? 1 : beta), c.as<T>(), 1);
      return;
    }
    routine<T>(cblas_dgemm, cblas_sgemm)(
        CblasColMajor, operation(a), operation(b), narrow(c.rows), narrow(c.cols), narrow(a.logical_cols()),
        T(alpha), a.as<T>(), narrow(a.ld), b.as<T>(), narrow(b.ld), T(beta), c.as<T>(), narrow(c.ld));
  });
}

void subtract_gram(const View& a, const View& c) {
  with_type(c.real, [&]<class T>(T) {
    routine<T>(cblas_dsyrk, cblas_ssyrk)(CblasColMajor, CblasLower, CblasNoTrans, narrow(c.rows),
                                         narrow(a.cols), T(-1), a.as<T>(), narrow(a.ld), T(1), c.as<T>(),
                                         narrow(c.ld));
  });
}

void trmm(Side side, double alpha, const View& l, const View& b) {
  with_type(b.real, [&]<class T>(T) {
    routine<T>(cblas_dtrmm, cblas_strmm)(CblasColMajor, side_of(side), CblasLower, operation(l), CblasNonUnit,
                                         narrow(b.rows), narrow(b.cols), T(alpha), l.as<T>(), narrow(l.ld),
                                         b.as<T>(), narrow(b.ld));
  });
}

void trsm(Side side, const View& l, const View& b) {
  with_type(b.real, [&]<class T>(T) {
    if (side == Side::left && b.cols == 1) {
      routine<T>(cblas_dtrsv, cblas_strsv)(CblasColMajor, CblasLower, operation(l), CblasNonUnit,
                                           narrow(b.rows), l.as<T>(), narrow(l.ld), b.as<T>(), 1);
      return;
    }
    routine<T>(cblas_dtrsm, cblas_strsm)(CblasColMajor, side_of(side), CblasLower, operation(l), CblasNonUnit,
                                         narrow(b.rows), narrow(b.cols), T(1), l.as<T>(), narrow(l.ld),
                                         b.as<T>(), narrow(b.ld));
  });
}

void syevd(const View& a, const View& values) {
  const blasint n = narrow(a.rows);
  const blasint ld = narrow(a.ld);
  const blasint work_size = narrow(2 * a.rows * a.rows + 70 * a.rows + 4200);  // Room for blocked steps
  const blasint index_size = narrow(5 * a.rows + 3);
  blasint info = 0;
  with_type(a.real, [&]<class T>(T) {
    const Scratch<T> work(work_size);
    const Scratch<blasint> indices(index_size);
    routine<T>(dsyevd_, ssyevd_)("V", "L", &n, a.as<T>(), &ld, values.as<T>(), work.get(), &work_size,
                                 indices.get(), &index_size, &info, 1, 1);
  });
  if (info != 0) {
    throw NotConverged("the eigenvalues of a matrix of " + std::to_string(n) +
                       " rows did not converge (syevd info " + std::to_string(info) + ")");
  }
}

}  // namespace blas
}  // namespace krig::detail

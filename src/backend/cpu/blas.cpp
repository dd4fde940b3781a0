#include "backend/cpu/blas.hpp"

#include <cblas.h>
#include <dlfcn.h>
#include <pthread.h>

#include <cstdlib>
#include <cstring>
#include <mutex>
#include <thread>

#include "backend/cpu/machine.hpp"
#include "backend/cpu/memory_pool.hpp"
#include "krig/errors.hpp"

extern "C" {
void dpotrf_(const char* part, const blasint* n, double* a, const blasint* lda, blasint* info,
             std::size_t part_length);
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
  bool has_buffer = false;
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

[[maybe_unused]] const int blas_fork_handlers = pthread_atfork(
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

// An OpenMP build of OpenBLAS obeys OpenMP's setting, of which every thread has its own. The build is chosen
// when the program loads, so krig does not link to OpenMP. Under other builds these do nothing.
class OpenMpThreads {
 public:
  int get() const { return get_ != nullptr ? get_() : 1; }
  void set(int threads) const {
    if (set_ != nullptr) set_(threads);
  }

 private:
  static void* find(const char* name) {
    return openblas_get_parallel() == OPENBLAS_OPENMP ? dlsym(RTLD_DEFAULT, name) : nullptr;
  }
  int (*get_)() = reinterpret_cast<int (*)()>(find("omp_get_max_threads"));
  void (*set_)(int) = reinterpret_cast<void (*)(int)>(find("omp_set_num_threads"));
};
const OpenMpThreads openmp_setting;

// Only sizes and strides are narrowed; OpenBLAS computes offsets in 64 bits.
blasint narrow(Size size) {
  if (size > std::numeric_limits<blasint>::max()) {
    throw Unsupported("a size of " + std::to_string(size) + " is beyond the 32-bit integers of BLAS");
  }
  return static_cast<blasint>(size);
}

// OpenBLAS maps a buffer of 128 MiB for each caller at a time, keeps it, and tries for ever if a ulimit
// refuses it. This waits until one more caller is safe, or returns false if none can be.
bool wait_for_buffer(std::unique_lock<std::mutex>& lock) {
  constexpr std::size_t kBufferWithMargin = std::size_t{144} << 20;
  const auto has_room = [] {
    return free_address_space() / kBufferWithMargin > static_cast<std::size_t>(blas_users.count);
  };
  if (!blas_users.has_buffer) {
    if (!has_room()) return false;
    double one = 1;
    const blasint size = 1;
    blasint info = 0;
    dpotrf_("L", &size, &one, &size, &info, 1);  // Maps the first
    blas_users.has_buffer = true;
  }
  blas_users.wait(lock, [&] { return blas_users.forks == 0 && (blas_users.count == 0 || has_room()); });
  return true;
}

CBLAS_TRANSPOSE operation(const View& a) { return a.transposed ? CblasTrans : CblasNoTrans; }

template <class T, class Double, class Single>
auto routine(Double* for_double, Single* for_float) {
  if constexpr (sizeof(T) == 8) {
    return for_double;
  } else {
    return for_float;
  }
}

}  // namespace

SerialBlas::SerialBlas() : openmp_threads_(openmp_setting.get()) {
  openmp_setting.set(1);
  std::unique_lock lock(blas_users.mutex);
  blas_users.wait(lock, [] { return blas_users.forks == 0; });
  has_room_ = wait_for_buffer(lock);
  if (blas_users.count++ > 0) return;
  blas_users.user_threads = openblas_get_num_threads();
  if (blas_users.user_threads != 1) openblas_set_num_threads(1);
}

SerialBlas::~SerialBlas() {
  const std::lock_guard lock(blas_users.mutex);
  if (--blas_users.count == 0 && blas_users.user_threads != 1) {
    openblas_set_num_threads(blas_users.user_threads);
  }
  openmp_setting.set(openmp_threads_);  // Last, since the call above changes it too
}

void SerialBlas::require_room() const {
  if (has_room_) return;
  throw OutOfMemory(
      "out of memory on the host: the ulimit leaves no room for the 128 MiB that OpenBLAS maps; raise it",
      std::size_t{128} << 20);
}

namespace blas {

std::string description() {
  static const std::string text = openblas_get_config();
  return text;
}

std::string core_name() { return openblas_get_corename(); }

std::string kernel_warning(const std::string& core, const std::string& simd) {
  const auto among = [&](std::initializer_list<const char*> names) {
    return std::any_of(names.begin(), names.end(),
                       [&](const char* name) { return strcasecmp(name, core.c_str()) == 0; });
  };
  const bool has_avx512 = simd == "AVX-512";
  const bool is_avx2 = among({"Haswell", "Zen", "Excavator"});
  const bool is_older = among({"Katmai", "Prescott", "Core2", "Penryn", "Dunnington", "Nehalem", "Atom",
                               "Opteron", "Opteron_SSE3", "Barcelona", "Sandybridge", "Unknown"});
  if (!(has_avx512 && (is_avx2 || is_older)) && !(simd == "AVX2" && is_older)) return "";
  return "OpenBLAS chose its " + core + " kernels, which leave this processor's " + simd +
         " unused; set OPENBLAS_CORETYPE=" + (has_avx512 ? "SkylakeX" : "Haswell") + " or upgrade OpenBLAS";
}

int max_callers() {
  const std::string text = description();
  const char* key = "MAX_THREADS=";
  const std::size_t at = text.find(key);
  if (at == std::string::npos) return 1;  // The single-threaded build may have no locks
  return std::max(static_cast<int>(std::strtol(text.c_str() + at + std::strlen(key), nullptr, 10)), 1);
}

bool gemm(double alpha, const View& a, const View& b, double beta, const View& c) {
  const SerialBlas serial;
  if (!serial.has_room()) return false;
  with_type(c.real, [&]<class T>(T) {
    routine<T>(cblas_dgemm, cblas_sgemm)(
        CblasColMajor, operation(a), operation(b), narrow(c.rows), narrow(c.cols), narrow(a.logical_cols()),
        T(alpha), a.as<T>(), narrow(a.ld), b.as<T>(), narrow(b.ld), T(beta), c.as<T>(), narrow(c.ld));
  });
  return true;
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
    const SerialBlas serial;
    serial.require_room();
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

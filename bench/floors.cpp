#include "floors.hpp"

#include <cblas.h>

#include <memory>
#include <stdexcept>
#include <thread>

#include "backend/cpu/machine.hpp"
#include "backend/device_matrix.hpp"
#include "backend/select.hpp"

extern "C" {
void dpotrf_(const char* part, const int* n, double* a, const int* lda, int* info, std::size_t part_length);
void dpotri_(const char* part, const int* n, double* a, const int* lda, int* info, std::size_t part_length);
}

namespace krig::bench {
namespace {

// In the same aligned and padded memory that krig has.
class FloorMatrix {
 public:
  FloorMatrix(Index rows, Index cols)
      : storage_(
            std::make_shared<detail::DeviceMatrix>(detail::cpu_backend(), detail::Real::f64, rows, cols)) {
    reset();
  }
  // I + 11ᵀ/2n, whose factor and inverse stay far from denormals.
  void reset() const {
    set(detail::cpu_backend(1), *storage_, 0.5 / static_cast<double>(storage_->rows));
    set(detail::cpu_backend(1), storage_->diagonal(), 1);
  }
  double* data() const { return storage_->as<double>(); }
  int rows() const { return static_cast<int>(storage_->rows); }
  int cols() const { return static_cast<int>(storage_->cols); }
  int ld() const { return static_cast<int>(storage_->ld); }

 private:
  std::shared_ptr<detail::DeviceMatrix> storage_;
};

void solve_vector(const FloorMatrix& l, int order, double* x) {
  cblas_dtrsv(CblasColMajor, CblasLower, CblasNoTrans, CblasNonUnit, order, l.data(), l.ld(), x, 1);
}

}  // namespace

FloorThreads::FloorThreads(int threads) : before_(openblas_get_num_threads()) {
  openblas_set_num_threads(threads == 0 ? detail::available_cores() : threads);
}

FloorThreads::~FloorThreads() {
  // Its workers spin for a while after a call, and would take cores from the work that is timed next.
  if (openblas_get_num_threads() > 1) std::this_thread::sleep_for(std::chrono::milliseconds(150));
  openblas_set_num_threads(before_);
}

Timed inverse_floor(Index n) {
  const FloorMatrix a(n, n);
  const auto run = [a] {
    const int order = a.rows();
    const int ld = a.ld();
    int info = 0;
    dpotrf_("L", &order, a.data(), &ld, &info, 1);
    if (info == 0) dpotri_("L", &order, a.data(), &ld, &info, 1);
    if (info != 0) throw std::runtime_error("LAPACK failed with info " + std::to_string(info));
  };
  return {run, [a] { a.reset(); }};
}

Timed solve_floor(Index n, Index m) {
  const FloorMatrix l(n, n);
  const FloorMatrix b(n, m);
  const auto run = [l, b] {
    if (b.cols() == 1) return solve_vector(l, l.rows(), b.data());
    cblas_dtrsm(CblasColMajor, CblasLeft, CblasLower, CblasNoTrans, CblasNonUnit, b.rows(), b.cols(), 1,
                l.data(), l.ld(), b.data(), b.ld());
  };
  return {run, [b] { b.reset(); }};
}

Timed stream_floor(Index n, Index steps, int solves) {
  const FloorMatrix l(n + steps, n + steps);
  const FloorMatrix x(n + steps, 1);
  return {[=] {
    for (int order = static_cast<int>(n); order < l.rows(); ++order) {
      for (int k = 0; k < solves; ++k) {
        std::fill_n(x.data(), order, 1.0);
        solve_vector(l, order, x.data());
      }
    }
  }};
}

Timed gemm_floor(Index n) {
  return {[a = FloorMatrix(n, n), c = FloorMatrix(n, n)] {
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, a.rows(), a.rows(), a.rows(), 1, a.data(), a.ld(),
                a.data(), a.ld(), 0, c.data(), c.ld());
  }};
}

}  // namespace krig::bench

#include <cmath>
#include <cstring>
#include <deque>

#include "backend/cpu/blas.hpp"
#include "backend/cpu/dense.hpp"
#include "backend/cpu/elementwise.hpp"
#include "backend/cpu/float_mode.hpp"
#include "backend/cpu/machine.hpp"
#include "backend/cpu/memory_pool.hpp"
#include "backend/cpu/passes.hpp"
#include "backend/cpu/simd.hpp"
#include "backend/cpu/thread_pool.hpp"
#include "backend/select.hpp"
#include "krig/errors.hpp"

namespace krig::detail {
namespace {

struct Flushing {
  FloatMode mode{FloatMode::kFlushing};
};

// What one core reaches in a float64 matrix product at about 3 GHz.
double core_flops(const std::string& simd) { return simd == "AVX-512" ? 80e9 : simd == "AVX2" ? 40e9 : 15e9; }
// Cores share the memory's channels, so the total grows more slowly than their number.
constexpr double kCoreBandwidth = 15e9;

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(int threads) : threads_(threads) {}

  Device device() const override { return Device::cpu(); }
  Rates rates() const override {
    static const double of_core = core_flops(cpu::simd_name());
    const double flops = of_core * threads_;
    return {flops, 2 * flops, flops, kCoreBandwidth * std::sqrt(threads_)};
  }
  std::size_t total_memory() const override { return machine_memory(); }
  std::size_t available_memory() const override { return MemoryPool::instance().available(); }
  std::size_t take_peak_memory() override { return MemoryPool::instance().take_peak(); }
  std::size_t release_idle_memory() override { return MemoryPool::instance().release_idle(); }
  void* allocate(std::size_t bytes) override { return MemoryPool::instance().allocate(bytes); }
  void release(void* memory, std::size_t bytes) noexcept override {
    MemoryPool::instance().release(memory, bytes);
  }

  void upload(const View& host, const View& device) override { transfer(host, device); }
  void download(std::span<const Transfer> transfers) override {
    for (const Transfer& each : transfers) transfer(each.device, each.host);
  }

  void combine(double alpha, const View& a, const View& b, double beta, const View& out) override {
    cpu::combine(threads_, alpha, a, b, beta, out);
  }
  void column_dots(double alpha, const View& a, const View& b, double beta, const View& out) override {
    const Flushing scope;
    cpu::column_dots(threads_, alpha, a, b, beta, out);
  }
  void gemm(double alpha, const View& a, const View& b, double beta, const View& c) override {
    const Flushing scope;
    cpu::gemm(threads_, alpha, a, b, beta, c);
  }

  void solve_triangular(const View& l, const View& b) override {
    const Flushing scope;
    cpu::solve_triangular(threads_, l, b);
  }
  void multiply_triangular(const View& l, const View& b, const View& out) override {
    const Flushing scope;
    cpu::multiply_triangular(threads_, l, b, out);
  }
  void invert_triangular(const View& l) override {
    const Flushing scope;
    cpu::invert_triangular(threads_, l);
  }
  void cholesky(const View& a, const View& reference, double tolerance, const View& report) override {
    const Flushing scope;
    cpu::cholesky(threads_, a, reference, tolerance, report);
  }
  void rank_one_update(const View& l, const View& v, const View& p, const View& out) override {
    const Flushing scope;
    cpu::rank_one_update(threads_, l, v, p, out);
  }
  void symmetric_eigen(const View& a, const View& values) override {
    if (!a.empty()) blas::syevd(a, values);  // LAPACK's scaling counts on gradual underflow
  }

  void fill(const Program& kernel, const View& a, const View& b, const View& out) override {
    const Flushing scope;
    cpu::fill(threads_, kernel, a, b, out);
  }
  void fill_lower(const Program& kernel, const View& a, const View& noise, const View& out) override {
    const Flushing scope;
    cpu::fill_lower(threads_, kernel, a, noise, out);
  }
  void kernel_product(const Program& kernel, const View& a, const View& b, const View& v,
                      const View& out) override {
    const Flushing scope;
    cpu::kernel_product(threads_, kernel, a, b, v, out);
  }
  void contract_parameters(const Program& kernel, const View& a, const View& b, const Weights& weights,
                           Pairs pairs, const View& slots) override {
    const Flushing scope;
    cpu::contract_parameters(threads_, kernel, a, b, weights, pairs, slots);
  }
  void contract_points(const Program& kernel, const View& a, const View& b, const Weights& weights,
                       const View& out) override {
    const Flushing scope;
    cpu::contract_points(threads_, kernel, a, b, weights, out);
  }
  void condition_sets(const Program& kernel, const ConditioningSets& sets) override {
    const Flushing scope;
    cpu::condition_sets(threads_, kernel, sets);
  }

  void for_each(Size count, const std::function<void(Size)>& job) override {
    parallel_for(threads_, count, job);
  }
  void with_stream(const std::function<void(void*)>& launch) override { launch(nullptr); }

 private:
  // Plain data travel as doubles, so no arithmetic may touch them.
  void transfer(const View& from, const View& to) const {
    if (to.empty()) return;
    if (from.real != to.real) return cpu::combine(threads_, 1, from, {}, 0, to);
    for (Size j = 0; j < to.cols; ++j) {
      std::memcpy(to.col_range(j, 1).data, from.col_range(j, 1).data, to.rows * size_of(to.real));
    }
  }

  int threads_;
};

}  // namespace

Backend& cpu_backend(int threads) {
  static auto* const backends = [] {
    auto* all = new std::deque<CpuBackend>;  // Never destroyed: static objects may use them
    const int most = blas::max_callers();
    for (int count = 1; count <= most; ++count) all->emplace_back(count);
    return all;
  }();
  if (threads < 0) throw InvalidArgument("threads must be 0 or more, not " + std::to_string(threads));
  return (*backends)[std::min<std::size_t>(threads == 0 ? available_cores() : threads, backends->size()) - 1];
}

}  // namespace krig::detail

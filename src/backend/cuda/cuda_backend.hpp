#pragma once

#include "backend/cuda/operations.hpp"
#include "backend/cuda/staging.hpp"

namespace krig::detail::cuda {

// Runs each operation with the GPU's context locked and its device current.
class CudaBackend final : public Backend {
 public:
  CudaBackend(int index, const cudaDeviceProp& properties, int code_architecture)
      : context_(index, properties, code_architecture), staging_(context_) {}

  void swap_pose(Pose& pose) {
    const Context::Lock lock(context_);
    context_.swap_pose(pose);
  }

  Device device() const override { return Device::cuda(context_.index()); }
  Rates rates() const override { return context_.rates(); }
  std::size_t total_memory() const override { return context_.total_memory(); }
  std::size_t available_memory() const override { return locked(&Context::available_memory); }

  std::size_t take_peak_memory() override { return locked(&Context::take_peak_memory); }
  std::size_t release_idle_memory() override { return locked(&Context::release_idle_memory); }
  void* allocate(std::size_t bytes) override { return locked(&Context::allocate, bytes); }
  void release(void* memory, std::size_t bytes) noexcept override {
    try {
      locked(&Context::release, memory, bytes);
    } catch (const std::exception&) {
      // CUDA has unloaded, or this is a forked child; either way the memory is gone.
    }
  }

  void hold_cache(const std::shared_ptr<const void>& cache, std::size_t bytes) override {
    locked(&Context::hold_cache, cache, bytes);
  }
  void drop_cache(const void* cache) noexcept override {
    try {
      locked(&Context::drop_cache, cache);
    } catch (const std::exception&) {
      // As in release().
    }
  }

  void upload(const View& host, const View& device) override {
    const Context::Lock lock(context_);
    staging_.upload(host, device);
  }
  void download(std::span<const Transfer> transfers) override {
    const Context::Lock lock(context_);
    staging_.download(transfers);
  }

  void combine(double alpha, const View& a, const View& b, double beta, const View& out) override {
    locked(cuda::combine, alpha, a, b, beta, out);
  }
  void column_dots(double alpha, const View& a, const View& b, double beta, const View& out) override {
    locked(cuda::column_dots, alpha, a, b, beta, out);
  }
  void gemm(double alpha, const View& a, const View& b, double beta, const View& c) override {
    locked(cuda::gemm, alpha, a, b, beta, c);
  }

  void solve_triangular(const View& l, const View& b) override { locked(cuda::solve_triangular, l, b); }
  void multiply_triangular(const View& l, const View& b, const View& out) override {
    locked(cuda::multiply_triangular, l, b, out);
  }
  void invert_triangular(const View& l) override { locked(cuda::invert_triangular, l); }
  void cholesky(const View& a, const View& reference, double tolerance, const View& report) override {
    locked(cuda::cholesky, a, reference, tolerance, report);
  }
  void rank_one_update(const View& l, const View& v, const View& p, const View& out) override {
    locked(cuda::rank_one_update, l, v, p, out);
  }
  void symmetric_eigen(const View& a, const View& values) override {
    locked(cuda::symmetric_eigen, a, values);
  }

  void fill(const Program& kernel, const View& a, const View& b, const View& out) override {
    locked(cuda::fill, kernel, a, b, View{}, out);
  }
  void fill_lower(const Program& kernel, const View& a, const View& noise, const View& out) override {
    locked(cuda::fill, kernel, a, a, noise, out);
  }
  void kernel_product(const Program& kernel, const View& a, const View& b, const View& v,
                      const View& out) override {
    locked(cuda::kernel_product, kernel, a, b, v, out);
  }
  void contract_parameters(const Program& kernel, const View& a, const View& b, const Weights& weights,
                           Pairs pairs, const View& slots) override {
    locked(cuda::contract_parameters, kernel, a, b, weights, pairs, slots);
  }
  void contract_points(const Program& kernel, const View& a, const View& b, const Weights& weights,
                       const View& out) override {
    locked(cuda::contract_points, kernel, a, b, weights, out);
  }
  void condition_sets(const Program& kernel, const ConditioningSets& sets) override {
    locked(cuda::condition_sets, kernel, sets);
  }

  void for_each(Size count, const std::function<void(Size)>& job) override {
    for (Size index = 0; index < count; ++index) job(index);
  }
  void item_by_item(Size items, const std::function<void()>& work) override {
    locked(&Context::item_by_item, items, work);
  }
  void with_stream(const std::function<void(void*)>& launch) override {
    const Context::Lock lock(context_);
    cudaStream_t stream = context_.stream();
    // A <<<>>> launch reports only through the last error, so an older one must be cleared first.
    cudaGetLastError();
    launch(stream);
    check(cudaGetLastError(), "launching a user's kernel");
  }

 private:
  template <class F, class... Arguments>
  std::invoke_result_t<F, Context&, const Arguments&...> locked(F operation,
                                                                const Arguments&... arguments) const {
    const Context::Lock lock(context_);
    return std::invoke(operation, context_, arguments...);
  }

  mutable Context context_;
  Staging staging_;
};

}  // namespace krig::detail::cuda

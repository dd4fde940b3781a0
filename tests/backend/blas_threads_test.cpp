// OpenBLAS stays on the threads that call it. An OpenMP build of it is the hard case, so .ci/run repeats
// these tests with one.

#include <cblas.h>
#include <dlfcn.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <set>
#include <thread>

#include "backend/cpu/blas.hpp"
#include "backend/device_matrix.hpp"
#include "backend/select.hpp"

namespace krig::test {
namespace {

std::set<std::filesystem::path> live_threads() {
  return {std::filesystem::directory_iterator("/proc/self/task"), {}};
}

TEST(BlasThreads, ASecondCallerStartsNone) {
  constexpr detail::Size kOrder = 400;  // Large enough for OpenBLAS to share out
  detail::Backend& cpu = detail::cpu_backend(1);
  const detail::DeviceMatrix a = detail::filled(cpu, detail::Real::f64, kOrder, kOrder, 1);
  const detail::DeviceMatrix c(cpu, detail::Real::f64, kOrder, kOrder);
  const detail::SerialBlas first_caller;
  std::jthread([&] {
    const auto before = live_threads();
    detail::blas::gemm(1, a, a, 0, c);
    EXPECT_TRUE(std::ranges::includes(before, live_threads()));
  }).join();
  EXPECT_EQ(c.as<double>()[0], kOrder);
}

TEST(BlasThreads, ACallersOpenMpSettingIsKept) {
  if (openblas_get_parallel() != OPENBLAS_OPENMP) GTEST_SKIP() << "this needs an OpenMP build of OpenBLAS";
  const auto get = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "omp_get_max_threads"));
  const auto set = reinterpret_cast<void (*)(int)>(dlsym(RTLD_DEFAULT, "omp_set_num_threads"));
  std::jthread([&] {
    const int own = openblas_get_num_threads() + 3;
    set(own);
    {
      const detail::SerialBlas serial;
      EXPECT_EQ(get(), 1);
    }
    EXPECT_EQ(get(), own);
  }).join();
}

}  // namespace
}  // namespace krig::test

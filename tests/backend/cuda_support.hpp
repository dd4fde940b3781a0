#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>

#include "backend/cuda/pose.hpp"
#include "backend/programs.hpp"
#include "backend/select.hpp"
#include "support/simulator.hpp"

namespace krig::test {

inline constexpr Size kParitySizes[] = {0, 1, 2, 63, 65, 257};

// Whether the matrices agree to `tolerance` times their largest entry, or times 1, and have the same NaNs.
::testing::AssertionResult agree(const HostMatrix& actual, const HostMatrix& expected, double tolerance);

// The values of a result whose padding must not have been written.
HostMatrix result_of(const Padded& out);

// The instructions that all lanes have run so far, or 0 on hardware.
inline double simulated_instructions() {
  return is_simulated() ? static_cast<double>(simulator_count("executed:")) : 0;
}

// One factor over features [1, 1 + count).
KernelCase lone_factor(detail::Profile profile, int count, double shape = 0, int degree = 0);

// While it lives, the GPU cuts up its work as a smaller or slower one would.
class PosedGpu {
 public:
  explicit PosedGpu(Size multiprocessors, double longest_call = 1);
  PosedGpu(const PosedGpu&) = delete;
  PosedGpu& operator=(const PosedGpu&) = delete;
  ~PosedGpu();

 private:
  detail::cuda::Pose pose_;
};

// The base of suites that compare the GPU with the CPU in each precision.
class CudaParity : public ::testing::TestWithParam<Precision> {
 protected:
  void SetUp() override { KRIG_SKIP_WITHOUT_GPU(); }
  Real real() const { return GetParam() == Precision::float32 ? Real::f32 : Real::f64; }

  // Runs the same work on both back ends.
  ::testing::AssertionResult same(const std::function<HostMatrix(Backend&)>& work,
                                  double condition = 1) const {
    return agree(work(detail::cuda_backend()), work(detail::cpu_backend()), tolerance(GetParam(), condition));
  }
};

#define KRIG_IN_BOTH_PRECISIONS(Suite)                                                         \
  INSTANTIATE_TEST_SUITE_P(, Suite, ::testing::Values(Precision::float64, Precision::float32), \
                           [](const auto& test) { return to_string(test.param); })

}  // namespace krig::test

#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>

#include "backend/programs.hpp"
#include "backend/select.hpp"
#include "support/simulator.hpp"

namespace krig::test {

inline constexpr Size kParitySizes[] = {0, 1, 2, 63, 65, 257};

// Whether the matrices agree to `tolerance` times their largest entry, or times 1, and have the same NaNs.
::testing::AssertionResult agree(const HostMatrix& actual, const HostMatrix& expected, double tolerance);

// The values of a result whose padding must not have been written.
HostMatrix result_of(const Padded& out);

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

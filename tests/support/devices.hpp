#pragma once

#include <gtest/gtest.h>

#include <string>

#include "krig/options.hpp"

namespace krig::test {

// Why GPU tests cannot run here; empty if they can.
const std::string& why_no_gpu();

// Whether KRIG_REQUIRE_GPU is set, under which a test fails for want of a GPU instead of skipping.
bool is_gpu_required();

#define KRIG_SKIP_WITHOUT_GPU()                                                \
  do {                                                                         \
    if (::krig::test::why_no_gpu().empty()) break;                             \
    if (::krig::test::is_gpu_required()) FAIL() << ::krig::test::why_no_gpu(); \
    GTEST_SKIP() << ::krig::test::why_no_gpu();                                \
  } while (false)

// The one source of tolerances: the error allowed in a result of size 1 that went through a problem
// of the given condition number.
double tolerance(Precision precision, double condition = 1);

struct Configuration {
  Device device;
  Precision precision;
};

// The base of suites that run on each back end in each precision; the CUDA ones skip without a GPU.
class OnEveryBackend : public ::testing::TestWithParam<Configuration> {
 protected:
  void SetUp() override;
  Options options() const { return {.device = GetParam().device, .precision = GetParam().precision}; }
  bool is_float32() const { return GetParam().precision == Precision::float32; }
  double tolerance(double condition = 1) const { return test::tolerance(GetParam().precision, condition); }
};

std::string configuration_name(const ::testing::TestParamInfo<Configuration>& info);

#define KRIG_ON_EVERY_BACKEND(Suite)                                                      \
  INSTANTIATE_TEST_SUITE_P(                                                               \
      , Suite,                                                                            \
      ::testing::Values(::krig::test::Configuration{Device::cpu(), Precision::float64},   \
                        ::krig::test::Configuration{Device::cpu(), Precision::float32},   \
                        ::krig::test::Configuration{Device::cuda(), Precision::float64},  \
                        ::krig::test::Configuration{Device::cuda(), Precision::float32}), \
      ::krig::test::configuration_name)

// The same in float64 alone, for what fixes its own precision or is compared with finite differences.
#define KRIG_ON_EVERY_DEVICE(Suite)                                                       \
  INSTANTIATE_TEST_SUITE_P(                                                               \
      , Suite,                                                                            \
      ::testing::Values(::krig::test::Configuration{Device::cpu(), Precision::float64},   \
                        ::krig::test::Configuration{Device::cuda(), Precision::float64}), \
      ::krig::test::configuration_name)

}  // namespace krig::test

#include "devices/scene.hpp"
#include "support/devices.hpp"

namespace krig::test {
namespace {

class CudaResults : public ::testing::TestWithParam<std::tuple<Precision, Index>> {};

TEST_P(CudaResults, MatchTheCpus) {
  KRIG_SKIP_WITHOUT_GPU();
  const auto [precision, n] = GetParam();
  const Scene gpu(n, {.device = Device::cuda(), .precision = precision}, 3, n == 63 ? 65 : 5);
  const Scene cpu(n, {.device = Device::cpu(), .precision = precision}, 3, gpu.x_test.rows());
  EXPECT_EQ(gpu.posterior.summary().device, Device::cuda());
  EXPECT_EQ(gpu.posterior.summary().precision, precision);
  const double condition = static_cast<double>(n) * 1.4 / 0.1;  // trace / noise
  for (const Call& call : public_calls()) {
    EXPECT_LE(call.on(gpu).distance_from(call.on(cpu)), tolerance(precision, condition)) << call;
  }
}

INSTANTIATE_TEST_SUITE_P(, CudaResults,
                         ::testing::Combine(::testing::Values(Precision::float64, Precision::float32),
                                            ::testing::Values(1, 2, 63, 65, 257)),
                         [](const auto& test) {
                           return to_string(std::get<0>(test.param)) + "_" +
                                  std::to_string(std::get<1>(test.param));
                         });

}  // namespace
}  // namespace krig::test

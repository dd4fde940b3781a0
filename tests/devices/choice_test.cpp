#include <gmock/gmock.h>

#include "devices/scene.hpp"
#include "support/simulator.hpp"

namespace krig::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

// Enough work for one core that Device::automatic() looks for a GPU.
Summary summary_of_long_work() {
  const Matrix x = uniform(5000, 1, 1);
  return GP(rbf({0.01}), GaussianLikelihood(1)).condition(x, x, {.threads = 1}).summary();
}

void expect_only_automatic_to_fall_back(const ::testing::Matcher<std::string>& reason) {
  const Summary summary = summary_of_long_work();
  EXPECT_EQ(summary.device, Device::cpu());
  EXPECT_THAT(summary.device_reason, reason);
  const Scene scene(9, {});
  const Options on_gpu{.device = Device::cuda()};
  const auto refusal = ::testing::ThrowsMessage<DeviceError>(reason);
  EXPECT_THAT([&] { scene.gp.condition(scene.x_new, scene.y_new, on_gpu); }, refusal);
  EXPECT_THAT([&] { scene.gp.fit(scene.x, scene.y, on_gpu); }, refusal);
  EXPECT_THAT([&] { symmetric_sqrt(Matrix(Matrix::Identity(2, 2)), on_gpu); }, refusal);
}

TEST(CudaChoice, AnUnbuiltArchitectureIsExplained) {
  KRIG_SKIP_WITHOUT_SIMULATOR();
  if (!is_rerun()) return (void)rerun_with("GPUSIM_ARCH=52");
  expect_only_automatic_to_fall_back(AllOf(HasSubstr("architecture 52"),
                                           HasSubstr(system_info().cuda_architectures),
                                           HasSubstr("-DCMAKE_CUDA_ARCHITECTURES=52")));
}

TEST(CudaChoice, AMissingGpuIsExplained) {
  KRIG_SKIP_WITHOUT_SIMULATOR();
  if (!is_rerun()) return (void)rerun_with("GPUSIM_DEVICES=0");
  expect_only_automatic_to_fall_back(HasSubstr("no CUDA GPU"));
}

TEST(CudaChoice, APosteriorStaysOnItsOwnGpu) {
  KRIG_SKIP_WITHOUT_SIMULATOR();
  if (!is_rerun()) return (void)rerun_with("GPUSIM_DEVICES=2");
  const Scene first(20, {.device = Device::cuda(0)});
  const Scene second(20, {.device = Device::cuda(1)});
  EXPECT_EQ(second.posterior.update(second.x_new, second.y_new).summary().device, Device::cuda(1));
  for (const Call& call : public_calls()) EXPECT_EQ(call.on(second).distance_from(call.on(first)), 0) << call;
}

}  // namespace
}  // namespace krig::test

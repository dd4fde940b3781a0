// The cost model's choices, for cards as their makers describe them and as the simulator poses.

#include "backend/tuning.hpp"

#include <gmock/gmock.h>

#include "backend/select.hpp"
#include "support/simulator.hpp"

namespace krig::test {
namespace {

using detail::CostModel;
using detail::Real;
using detail::Workload;

const CostModel kH100(Device::Kind::cuda, {33.5e12, 67e12, 67e12, 3.35e12}, 80e9);
const CostModel kRtx4090(Device::Kind::cuda, {1.3e12, 82.6e12, 1.3e12, 1e12}, 24e9);
const CostModel kRtx3060(Device::Kind::cuda, {0.2e12, 12.7e12, 0.2e12, 0.36e12}, 12e9);

TEST(CostModel, GivesAWeakCardFewerRowsAndFloat32Products) {
  EXPECT_GE(kH100.affordable_fit_rows(Real::f64), 36000);
  EXPECT_LT(kRtx4090.affordable_fit_rows(Real::f64), 12000);
  EXPECT_GT(kRtx4090.affordable_fit_rows(Real::f32), 36000);
  EXPECT_FALSE(kH100.has_weak_float64());
  EXPECT_TRUE(kRtx4090.has_weak_float64());
  EXPECT_EQ(kH100.affordable_rank(1 << 20, Real::f32), 4096);
  EXPECT_LT(kRtx3060.affordable_rank(20000, Real::f32), kH100.affordable_rank(20000, Real::f32));
}

TEST(CostModel, TurnsToConjugateGradientsSoonerOnAWeakCard) {
  const Workload work{45000};
  EXPECT_FALSE(kH100.is_cg_quicker(work));
  EXPECT_TRUE(kRtx4090.is_cg_quicker(work));
  EXPECT_TRUE(kRtx4090.has_room_for_factor(work));
  EXPECT_FALSE(kRtx3060.has_room_for_factor(work));
  EXPECT_EQ(kRtx3060.seconds({.rows = 45000, .solver = Solver::cholesky}), INFINITY);
}

// The step's times in cuSOLVER and plain kernels on an H200, which has an H100's arithmetic.
TEST(CostModel, IsWithinAFactorOfTwoOfMeasuredSteps) {
  for (const auto& [rows, seconds] :
       {std::pair{512, 0.34e-3}, {2048, 1.3e-3}, {8192, 16.7e-3}, {16384, 0.108}}) {
    EXPECT_THAT(kH100.cholesky_seconds({.rows = rows, .is_fit = true}) / seconds,
                ::testing::AllOf(::testing::Gt(0.5), ::testing::Lt(2)));
  }
}

Device automatic_device(const Workload& work) {
  return detail::select_backend(Device::automatic(), 1, work).backend->device();
}

TEST(CudaCostModel, CountsTheStartUpOnlyUntilItIsPaid) {
  KRIG_SKIP_WITHOUT_SIMULATOR();
  if (!is_rerun()) return (void)rerun_with("GPUSIM_SMS=132");
  EXPECT_EQ(automatic_device({1500}), Device::cpu());
  const detail::BackendChoice large =
      detail::select_backend(Device::automatic(), 1, {.rows = 8000, .is_fit = true});
  EXPECT_EQ(large.backend->device(), Device::cuda());
  EXPECT_THAT(large.reason, ::testing::HasSubstr("s on cuda:0"));
  EXPECT_EQ(automatic_device({1500}), Device::cuda());
  EXPECT_EQ(automatic_device({100}), Device::cpu());
}

TEST(CudaCostModel, PassesOverASmallCardInFloat64) {
  KRIG_SKIP_WITHOUT_SIMULATOR();
  if (!is_rerun()) return (void)rerun_with("GPUSIM_ARCH=120 GPUSIM_SMS=1");
  EXPECT_EQ(automatic_device({.rows = 8000, .is_fit = true}), Device::cpu());
}

TEST(CudaCostModel, PassesOverACardWithNoRoom) {
  KRIG_SKIP_WITHOUT_SIMULATOR();
  if (!is_rerun()) return (void)rerun_with("GPUSIM_SMS=132 GPUSIM_MEMORY=100000000");
  const detail::BackendChoice choice =
      detail::select_backend(Device::automatic(), 1, {.rows = 8000, .solver = Solver::cholesky});
  EXPECT_EQ(choice.backend->device(), Device::cpu());
  EXPECT_THAT(choice.reason, ::testing::HasSubstr("more than the free memory"));
}

}  // namespace
}  // namespace krig::test

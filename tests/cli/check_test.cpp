// krig info --check

#include "cli/command_test.hpp"
#include "support/simulator.hpp"

namespace krig::test {
namespace {

class GpuCheck : public CommandTest {};

TEST_F(GpuCheck, NeedsAGpuAndNoModel) {
  expect_failure("info --check --device cpu", 2, "--device cuda:N");
  expect_failure("info model.krig --check", 2, "takes no model");
  const Outcome outcome = shell("CUDA_VISIBLE_DEVICES= GPUSIM_DEVICES=0 \"$KRIG\" info --check --json");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, testing::ContainsRegex("CUDA|NVIDIA"));
  EXPECT_EQ(outcome.out, "");
}

TEST_F(GpuCheck, CudaMatchesTheCpuInBothPrecisions) {
  KRIG_SKIP_WITHOUT_GPU();
  const Json check = krig("info --check --json").json()["check"];
  EXPECT_EQ(check["device"], "cuda:0");
  EXPECT_EQ(check["passed"], true);
  EXPECT_GE(check["rows"], 200);
  ASSERT_EQ(check["results"].size(), 10);
  double largest = 0;
  for (const Json& result : check["results"]) {
    EXPECT_LE(result["difference"], result["allowed"]) << result;
    EXPECT_LT(result["allowed"], result["precision"] == "float64" ? 1e-10 : 1e-2);
    EXPECT_GT(result["cpu_ms"], 0);
    EXPECT_GT(result["gpu_ms"], 0);
    largest = std::max(largest, result["difference"].get<double>());
  }
  EXPECT_GT(largest, 0) << "the two sides ran the same code";
  expect_failure("info --check --device cuda:99", 1, "there is no GPU cuda:99");
}

TEST_F(GpuCheck, CudaThatComputesWronglyFails) {
  KRIG_SKIP_WITHOUT_SIMULATOR();
  const Outcome outcome = shell(
      "LD_PRELOAD=\"${KRIG%/*}/libkrig_faulty_gemm.so $LD_PRELOAD\" GPUSIM_DEVICES=2 "
      "\"$KRIG\" info --check --device cuda:1 --precision float64");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, testing::ContainsRegex("cuda:1 failed [1-4] of 5 comparisons"));
  EXPECT_THAT(outcome.out, testing::ContainsRegex("likelihood and gradient +float64[^\n]*  FAILED\n"));
  EXPECT_THAT(outcome.out, testing::ContainsRegex("matrix-free product +float64[^\n]*  ok\n"));
}

}  // namespace
}  // namespace krig::test

// On a GPU, L⁻¹ is only a cache: results hold with it at low noise, and without it where it has no room.

#include "devices/scene.hpp"
#include "support/simulator.hpp"

namespace krig::test {
namespace {

const Options kOnGpu{.device = Device::cuda()};

unsigned long triangular_solves() { return simulator_count("library calls: cublasDtrsm"); }

TEST(CudaInverseCache, GivesWayWhenMemoryIsShort) {
  KRIG_SKIP_WITHOUT_SIMULATOR();
  if (!is_rerun()) {
    for (const char* megabytes : {"7", "10", "14"})
      rerun_with(std::string("GPUSIM_MEMORY=") + megabytes + "000000");
    return;
  }
  const Matrix x = uniform(601, 8, 1);
  const Vector y = wave(x, 0.1);
  const ExactGP gp(matern({.lengthscale = 1}), GaussianLikelihood(0.05));
  const Posterior updated =
      gp.condition(x.topRows(600), y.head(600), kOnGpu).update(x.bottomRows(1), y.tail(1));
  EXPECT_TRUE(near(updated.predict(x.topRows(2)),
                   gp.condition(x, y, {.device = Device::cpu()}).predict(x.topRows(2)), 1e-10));
}

// Variances here are about 1e-7 of the prior's, so rounding alone costs nine digits of them.
TEST(CudaInverseCache, ServesPredictionsFantasiesAndStreamsAtLowNoise) {
  KRIG_SKIP_WITHOUT_GPU();
  const Matrix x = uniform(340, 2, 1);
  const Vector y = wave(x, 1e-3);
  const Matrix x_test = uniform(4, 2, 2);
  const ExactGP gp(rbf({.lengthscale = 0.8}), GaussianLikelihood(1e-6));
  const Posterior start = gp.condition(x.topRows(300), y.head(300), kOnGpu);
  OnlinePosterior stream(start);
  start.predict(x_test);
  stream.add(x.row(300), y.row(300));

  const unsigned long before = is_simulated() ? triangular_solves() : 0;
  const Prediction first = start.predict(x_test);
  const FantasyPrediction fantasy = start.fantasize(x.row(300), y.row(300)).predict(x_test);
  for (Index i = 301; i < 340; ++i) stream.add(x.row(i), y.row(i));
  const Prediction last = stream.predict(x_test);
  if (is_simulated()) {
    EXPECT_EQ(triangular_solves(), before);
  }

  const auto on_cpu = [&](Index rows) {
    return gp.condition(x.topRows(rows), y.head(rows), {.device = Device::cpu()}).predict(x_test);
  };
  EXPECT_TRUE(near(first, on_cpu(300), 1e-6));
  EXPECT_TRUE(near({fantasy.mean, fantasy.variance}, on_cpu(301), 1e-6));
  EXPECT_TRUE(near(last, on_cpu(340), 1e-6));
}

}  // namespace
}  // namespace krig::test

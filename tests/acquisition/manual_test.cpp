// The samples of docs/bayesian-optimisation.md that stand in no example.

#include "support.hpp"

namespace krig::test {
namespace {

TEST(OptimisationManual, ConstrainedBatch) {
  const Matrix runs{{20, 10}, {35, 50}, {50, 25}, {65, 40}, {80, 15}, {80, 60}, {20, 60}};
  const ExactGP gp(400 * rbf({.lengthscale = 80.0}), GaussianLikelihood(0.01), Mean::constant());
  const Posterior yield = gp.condition(runs, runs.rowwise().mean());
  const Posterior cost = gp.condition(runs, runs.col(0));

  const krig::Box box{.lower = krig::Vector{{20, 5}}, .upper = krig::Vector{{80, 60}}, .integers = {1}};
  const krig::Constraint affordable{.posterior = cost, .bounds = {.upper = 60}};
  const krig::Acquisition gain = krig::log_expected_improvement(yield, box, {.constraints = {affordable}});
  const krig::Matrix next = krig::suggest(gain, 3).x;  // 3 × 2

  Matrix edge = Matrix::Constant(121, 2, 60);
  edge.col(0) = Vector::LinSpaced(121, 20, 80);
  EXPECT_GE(gain.value(next.topRows(1))(0), gain.value(edge).maxCoeff());
  EXPECT_LT(next(0, 0), 60);
  EXPECT_EQ(next(0, 1), 60);
}

TEST(OptimisationManual, Paths) {
  const Posterior posterior = rippled(9, 2);
  const Matrix& x = posterior.x();

  const krig::SamplePaths paths(posterior, 10);
  const krig::Matrix values = paths.value(x);        // m × 10
  const krig::Matrix slopes = paths.gradient(x, 3);  // m × d, of path 3

  EXPECT_TRUE(near(values.rowwise().mean(), posterior.y(), 0.15));
  EXPECT_EQ(slopes.cols(), 2);
}

}  // namespace
}  // namespace krig::test

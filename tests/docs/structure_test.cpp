// The samples of the pages on operators and on Vecchia's approximation, and of the Kronecker and SGPR
// sections of the page on solvers.

#include "support/cases.hpp"

namespace {

TEST(StructureSamples, Operators) {
  const krig::Matrix sites = krig::test::uniform(9, 2, 1);
  const krig::Vector times = krig::Vector::LinSpaced(5, 0, 4);
  const krig::Vector y = krig::test::normal(45, 1, 2);

  const auto space = krig::kernel_operator(krig::matern({.lengthscale = 0.5}), sites);
  const auto time = krig::kernel_operator(krig::rbf({.lengthscale = 2}), times);
  const auto a = krig::kronecker(space, time) + 0.1 * krig::identity_operator(y.size());

  const krig::Matrix alpha = a.solve(y);
  const double loss = y.dot(alpha.col(0)) + a.log_determinant().value;
  const krig::Matrix draws = a.sample(3);  // n × 3
  // The slope of yᵀA⁻¹y by the two lengthscales and the noise.
  const krig::Vector slope = a.inverse().gradient(y, y).parameters;

  krig::Matrix x(45, 3);
  for (krig::Index i = 0; i < 45; ++i) x.row(i) << sites.row(i / 5), times[i % 5];
  const krig::ExactGP gp(
      krig::Kernel::parse("matern(lengthscale=0.5, dims=[0, 1]) * rbf(lengthscale=2, dims=[2])"),
      krig::GaussianLikelihood(0.1));
  EXPECT_NEAR(loss + 45 * std::log(2 * M_PI), -2 * gp.condition(x, y).log_marginal_likelihood(), 1e-10);
  EXPECT_EQ(draws.cols(), 3);
  EXPECT_NEAR(slope[2], -alpha.squaredNorm(), 1e-9);
}

TEST(StructureSamples, Vecchia) {
  const krig::Matrix x = krig::test::uniform(80, 2, 1);
  const krig::Vector y = krig::test::wave(x, 0.1);
  const krig::Matrix x_test = krig::test::uniform(5, 2, 2);

  const krig::VecchiaGP gp(krig::matern({.nu = 0.5}), krig::GaussianLikelihood(), {.neighbours = 30});
  const krig::Posterior posterior = gp.fit(x, y).posterior;

  const krig::Prediction each = posterior.predict(x_test);  // Each point on its own
  const krig::Prediction together = posterior.with_joint_prediction().predict(x_test);
  const krig::Matrix maps = posterior.sample(x_test, 100);  // Conditional simulation, a map to a column

  EXPECT_TRUE(krig::test::near(together, each, 0.05));
  EXPECT_TRUE(krig::test::near(maps.rowwise().mean(), together.mean, 0.15));
}

TEST(StructureSamples, Sgpr) {
  const krig::Matrix x = krig::test::uniform(120, 1, 1);
  const krig::Vector y = krig::test::wave(x, 0.1);

  const krig::Fit fit = krig::SparseGP(krig::matern(), krig::GaussianLikelihood(), 50).fit(x, y);
  const krig::Matrix& learned = fit.posterior.model().inducing_points();  // 50 × d

  EXPECT_EQ(learned.rows(), 50);
}

}  // namespace

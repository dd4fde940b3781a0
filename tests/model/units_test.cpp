// Each output keeps its own units: rescaling one changes no other.

#include "support/cases.hpp"
#include "support/devices.hpp"

namespace krig::test {
namespace {

StackedOutputs two_outputs(const Matrix& x, double unit, double deviation, unsigned seed) {
  Matrix y(x.rows(), 2);
  y << (4 * x.array()).sin(), (3 * x.array()).cos();
  y += deviation * normal(x.rows(), 2, seed);
  y.col(1) *= unit;
  return stack_outputs(x, y);
}

// Of output 0, and of output 1 in its original units.
std::array<Prediction, 2> both_outputs(const Posterior& posterior, double unit) {
  const Matrix at = Vector::LinSpaced(9, -1.2, 1.2);
  const Prediction second = posterior.predict_noisy(at_output(at, 1));
  return {posterior.predict_noisy(at_output(at, 0)), {second.mean / unit, second.variance / (unit * unit)}};
}

Kernel coupled(double unit, const Kernel& shape) {
  return shape * coregional({.outputs = 2, .w = {0.6, 0.5 * unit}, .kappa = {0.64, 0.75 * unit * unit}});
}

TEST(OutputUnits, ChangeNoFit) {
  for (unsigned seed = 1; seed <= 3; ++seed) {
    const Matrix x = uniform(18, 1, seed);
    const auto fit = [&](double unit, int model) {
      const StackedOutputs data = two_outputs(x, unit, model == 2 ? 0 : 0.05, seed);
      const Vector known = Vector{{0.0025, 0.0025 * unit * unit}}.replicate(18, 1);
      const std::array likelihoods{GaussianLikelihood(), GaussianLikelihood::per_row(known),
                                   GaussianLikelihood(fixed(0.0))};
      return both_outputs(GP(rbf() * coregional({.outputs = 2}), likelihoods[model])
                              .fit(data.x, data.y, {}, {.tolerance = 1e-9})
                              .posterior,
                          unit);
    };
    for (int model = 0; model < 3; ++model) {
      const auto want = fit(1, model);
      for (const double unit : {1e-6, 1e5}) {
        SCOPED_TRACE(::testing::Message() << "seed " << seed << ", model " << model << ", unit " << unit);
        const auto got = fit(unit, model);
        for (int output = 0; output < 2; ++output) {
          // Without noise the optimum is as rough as the rounding, and variances are little but jitter.
          EXPECT_TRUE(model == 2 ? near(got[output].mean, want[output].mean, 0.02)
                                 : near(got[output], want[output], 1e-3));
        }
      }
    }
  }
}

class OutputJitter : public OnEveryBackend {};
KRIG_ON_EVERY_DEVICE(OutputJitter);

TEST_P(OutputJitter, FollowsEachOutputThroughSolversUpdatesAndFiles) {
  constexpr double kUnit = 1e-6;
  const Matrix x = Vector::LinSpaced(16, -1, 1);
  const StackedOutputs data = two_outputs(x, kUnit, 0, 1);
  const StackedOutputs added = two_outputs(Matrix{{0.123}}, kUnit, 0, 1);
  const Matrix at = at_output(Matrix{{0.5}, {-0.77}}, 1);
  const Vector want = kUnit * (3 * at.col(0).array()).cos();
  for (const Solver solver : {Solver::cholesky, Solver::kronecker, Solver::cg}) {
    SCOPED_TRACE(to_string(solver));
    Options own = options();
    own.solver = solver;
    const Posterior posterior =
        GP(coupled(kUnit, rbf({0.8})), GaussianLikelihood(0.0)).condition(data.x, data.y, own);
    EXPECT_GT(posterior.summary().jitter, 0);
    EXPECT_TRUE(near(posterior.predict_mean(at), want, 1e-3));
    EXPECT_TRUE(near(posterior.update(added.x, added.y).predict_mean(at), want, 1e-3));
    EXPECT_TRUE(near(posterior.fantasize(added.x, added.y).predict(at).mean, want, 1e-3));
    EXPECT_TRUE(
        near(from_bytes(to_bytes(posterior), options()).predict_mean(at), posterior.predict_mean(at), 1e-6));
    OnlinePosterior stream(posterior);
    stream.add(added.x, added.y);
    EXPECT_TRUE(near(stream.predict(at).mean, want, 1e-3));
  }
}

TEST(OutputUnits, SamplesKeepASmallOutput) {
  constexpr double kUnit = 1e-8;
  const Matrix x = Vector::LinSpaced(4, 0, 3);
  const Matrix grid = Vector::LinSpaced(7, 0, 3);
  const StackedOutputs data = two_outputs(x, kUnit, 0, 1);
  const Posterior posterior =
      GP(coupled(kUnit, matern({.lengthscale = 1})), GaussianLikelihood(0.0)).condition(data.x, data.y);
  const Matrix at = above(at_output(grid, 0), at_output(grid, 1));
  const Vector want = posterior.predict(at).variance.tail(7);
  const auto variances = [](const Matrix& samples) -> Vector {
    return (samples.colwise() - samples.rowwise().mean()).bottomRows(7).rowwise().squaredNorm() /
           samples.cols();
  };
  EXPECT_TRUE(near(variances(posterior.predict_joint(at).sample(4000, 1)), want, 0.1));
  EXPECT_TRUE(near(
      variances(posterior.predict_joint(at).marginal({0, 1, 2, 7, 8, 9, 10, 11, 12, 13}).sample(4000, 1)),
      want, 0.1));
  EXPECT_TRUE(near(variances(posterior.latent_covariance(at).sample(4000, 1)), want, 0.1));
}

TEST(OutputUnits, ASmallFixedKappaLeavesTheLoadingsFree) {
  const Matrix x = Vector::LinSpaced(12, 0, 1);
  Matrix y(12, 2);
  y << 5 * (5 * x.array()).sin(), 9 * (5 * x.array()).sin();
  const StackedOutputs data = stack_outputs(x, y);
  const GP gp(Kernel::parse("rbf() * coregional(outputs=2, kappa=fixed([1e-5, 1e-5]))"));
  EXPECT_TRUE(near(gp.fit(data.x, data.y).posterior.predict_mean(data.x), data.y, 0.01));
}

}  // namespace
}  // namespace krig::test

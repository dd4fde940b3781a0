// What a user's own acquisition function is built from.

#include <numbers>

#include "acquisition/support.hpp"

namespace krig::test {
namespace {

class SetMoments : public OnEveryBackend {};

TEST_P(SetMoments, AreThoseOfEachSetAloneAndHaveTheirGradient) {
  const Matrix x = unit_points(12, 2, 1);
  const Matrix at = unit_points(6, 2, 2);
  const Vector mean_weights = unit_points(6, 1, 3);
  const Matrix weights = unit_points(6, 3, 4);
  const Kernel kernel = 1.0 * matern({.lengthscale = 0.4});
  const GaussianLikelihood noise(0.05);
  const double tolerance = is_float32() ? 2e-3 : 1e-6;
  for (const GP& gp :
       std::vector<GP>{ExactGP(kernel, noise, Mean::linear()), SparseGP(kernel, noise, x.topRows(5)),
                       VecchiaGP(kernel, noise, {.neighbours = 11})}) {
    const Posterior posterior = gp.condition(x, ripples(x), options());
    const Posterior exact = gp.condition(x, ripples(x), {.device = Device::cpu()});
    const SetPrediction got = posterior.predict_sets(at, 3);
    for (const Index first : {0, 3}) {
      const Gaussian alone = exact.predict_joint(at.middleRows(first, 3));
      EXPECT_LT(relative_error(got.mean.segment(first, 3), alone.mean()), tolerance);
      EXPECT_LT(relative_error(got.covariance.middleRows(first, 3), alone.covariance()), tolerance);
    }
    const auto sums = [&](const Matrix& points) -> Vector {
      const SetPrediction own = exact.predict_sets(points, 3);
      const Vector rows =
          own.mean.cwiseProduct(mean_weights) + own.covariance.cwiseProduct(weights).rowwise().sum();
      return Vector{{rows.head(3).sum(), rows.tail(3).sum()}};
    };
    EXPECT_LT(
        relative_error(posterior.sets_gradient(at, mean_weights, weights), numerical_gradient(sums, at, 3)),
        tolerance);
    EXPECT_FAILS(InvalidArgument, "not a multiple", posterior.predict_sets(at, 4));
    EXPECT_FAILS(InvalidArgument, "mean_weights", posterior.sets_gradient(at, weights, weights));
  }
}

KRIG_ON_EVERY_BACKEND(SetMoments);

// y = a + b² + ab on [−1, 1]³, whose parts have the variances 1/3, 4/45 and 1/9.
TEST(SobolIndices, AreThoseOfAKnownFunction) {
  const Matrix x = 2 * unit_points(40, 3, 0).array() - 1;
  const Vector y = x.col(0) + x.col(1).cwiseAbs2() + x.col(0).cwiseProduct(x.col(1));
  const Posterior posterior =
      ExactGP(polynomial({.degree = 2, .offset = 1.0}), GaussianLikelihood(1e-8)).condition(x, y);
  const auto [first, total] = sobol_indices(posterior, {-Vector::Ones(3), Vector::Ones(3)});
  EXPECT_LT(relative_error(first, Vector{{15, 4, 0}} / 24), 0.01);
  EXPECT_LT(relative_error(total, Vector{{20, 9, 0}} / 24), 0.01);
}

TEST(FidelityCosts, SteerTheKnowledgeGradient) {
  const Matrix x = unit_grid(4);
  Matrix y(4, 2);
  y << ripples(x), ripples(x, 0.1);
  const StackedOutputs rows = stack_outputs(x, y);
  const Kernel kernel =
      Kernel::parse("rbf(lengthscale=0.15) * coregional(outputs=2, rank=1, w=[1, 1], kappa=[0.05, 0.05])");
  const Posterior posterior =
      ExactGP(kernel, GaussianLikelihood(0.01)).condition(rows.x, rows.y, {.device = Device::cpu()});
  const auto worth = [&](const Vector& costs, double lowest = 0) {
    return knowledge_gradient(posterior, {Vector{{0, lowest}}, Vector{{1, 1}}},
                              {.samples = 8, .costs = costs});
  };
  const SearchOptions quick{.raw_samples = 32, .starts = 2};
  EXPECT_EQ(suggest(worth(Vector{{1, 10}}), 1, quick).x(0, 1), 0);
  EXPECT_EQ(suggest(worth(Vector{{1, 1}}), 1, quick).x(0, 1), 1);
  const Matrix at{{0.2, 1}};
  const AcquisitionGradient plain = worth({}, 1).value_with_gradient(at);
  const AcquisitionGradient priced = worth(Vector{{1, 10}}).value_with_gradient(at);
  EXPECT_LT(relative_error(10 * priced.value, plain.value), 1e-4);
  EXPECT_LT(relative_error(10 * priced.gradient, plain.gradient), 1e-2);
  EXPECT_FAILS(InvalidArgument, "costs must be above 0", worth(Vector{{0, 1}}));
  EXPECT_FAILS(InvalidArgument, "each fidelity",
               knowledge_gradient(rippled(5, 1), unit_box(1), {.costs = Vector::Ones(1)}));
}

}  // namespace
}  // namespace krig::test

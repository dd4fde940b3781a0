// A method that the library does not know serves every feature, with the results of its own Cholesky.

#include "fit/fit.hpp"
#include "inference/dense_method.hpp"
#include "support/devices.hpp"
#include "support/models.hpp"

namespace krig::test {
namespace {

class PlugIn : public OnEveryBackend {
 protected:
  const std::array<const detail::InferenceMethod*, 1> table{&dense_method()};
  const GP gp{Kernel::parse("1.3 * matern(lengthscale=[0.7, 1.1]) + 0.2 * linear()"), GaussianLikelihood(0.1),
              Mean::constant(0.3)};
  const Matrix x = uniform(14, 2, 1);
  const Vector y = wave(x, 0.1);
  const Matrix x_test = uniform(6, 2, 2);
  const Posterior built_in = gp.condition(x, y, {.device = Device::cpu()});

  Posterior plugged() const { return detail::conditioned(table, gp, x, y, options()); }
};
KRIG_ON_EVERY_DEVICE(PlugIn);

TEST_P(PlugIn, ConditionsAndPredictsWithEveryKindOfModel) {
  for (const Model& model : gaussian_models()) {
    SCOPED_TRACE(model.name);
    const Matrix rows = model.points(14, 1);
    const Matrix points = model.points(4, 2);
    if (model.name == "linear mean" || model.name == "quadratic mean") {
      EXPECT_FAILS(Unsupported, "mean", detail::conditioned(table, model.gp, rows, y, options()));
      continue;
    }
    const Posterior got = detail::conditioned(table, model.gp, rows, y, options());
    const Posterior want = model.gp.condition(rows, y);
    EXPECT_TRUE(near(got.predict_noisy(points), want.predict_noisy(points), 1e-10));
    EXPECT_TRUE(near(got.predict_with_gradient(points).mean_gradient,
                     want.predict_with_gradient(points).mean_gradient, 1e-10));
    EXPECT_TRUE(near(values_of(got.log_marginal_likelihood_gradient()),
                     values_of(want.log_marginal_likelihood_gradient()), 1e-10));
  }
}

TEST_P(PlugIn, Fits) {
  const Posterior got = detail::fitted(table, GP(matern()), x, y, options(), {.tolerance = 1e-10});
  const Posterior want = GP(matern()).fit(x, y, {}, {.tolerance = 1e-10}).posterior;
  EXPECT_TRUE(got.summary().converged);
  EXPECT_TRUE(near(values_of(got.parameters()), values_of(want.parameters()), 1e-4));
}

TEST_P(PlugIn, MakesBatchedAndNestedFantasies) {
  const Candidates first{.x_new = uniform(6, 2, 3), .sets = 3, .base_samples = normal(2, 4, 4)};
  const FantasyWeights weights{.mean = normal(18, 4, 5), .variance = normal(18, 1, 6)};
  const Fantasy got = plugged().fantasize(first);
  const Fantasy want = built_in.fantasize(first);
  const FantasyGradient slopes = got.gradient(x_test, weights);
  const FantasyGradient wanted = want.gradient(x_test, weights);
  EXPECT_TRUE(near(slopes.prediction.mean, wanted.prediction.mean, 1e-10));
  EXPECT_TRUE(near(slopes.x_new, wanted.x_new, 1e-10));
  EXPECT_TRUE(near(slopes.y_new, wanted.y_new, 1e-10));
  EXPECT_TRUE(near(slopes.x_test, wanted.x_test, 1e-10));
  const Candidates second{.x_new = uniform(3, 2, 7), .sets = 3, .base_samples = normal(1, 4, 8)};
  EXPECT_TRUE(near(got.fantasize(second).predict_joint(x_test).covariance,
                   want.fantasize(second).predict_joint(x_test).covariance, 1e-10));
}

TEST_P(PlugIn, ServesAcquisitionFunctions) {
  const Box box{Vector::Constant(2, -1), Vector::Constant(2, 1)};
  const auto improvement = [&](const Posterior& posterior) {
    return log_expected_improvement(posterior, box, {.pending = x_test.topRows(1), .samples = 16});
  };
  const AcquisitionGradient got = improvement(plugged()).value_with_gradient(x_test.bottomRows(4), 2);
  const AcquisitionGradient want = improvement(built_in).value_with_gradient(x_test.bottomRows(4), 2);
  EXPECT_TRUE(near(got.value, want.value, 1e-8));
  EXPECT_TRUE(near(got.gradient, want.gradient, 1e-8));
  const SearchOptions search{.raw_samples = 16, .starts = 2};
  EXPECT_TRUE(near(suggest(upper_confidence_bound(plugged(), box), 1, search).x,
                   suggest(upper_confidence_bound(built_in, box), 1, search).x, 1e-5));
}

TEST_P(PlugIn, RefusesWhatItLacksAndDoesWithoutShortCuts) {
  EXPECT_FAILS(Unsupported, "leave-one-out", plugged().leave_one_out());
  EXPECT_FAILS(Unsupported, "sample paths", SamplePaths(plugged()));
  EXPECT_TRUE(near(plugged().update(x_test, y.head(6)).predict(x),
                   built_in.update(x_test, y.head(6)).predict(x), 1e-10));
  EXPECT_TRUE(near(plugged().training_covariance().solve(y), built_in.training_covariance().solve(y), 1e-10));
}

}  // namespace
}  // namespace krig::test

// A fit honours its priors and bounds, and says where it ended.

#include <numbers>

#include "support/cases.hpp"

namespace krig::test {
namespace {

TEST(FitRequests, APriorMayLieBeyondTheDefaultBounds) {
  const Vector x{{0.1, 0.5, 0.9}};
  const Vector y{{20.01, 19.98, 20.03}};
  for (const auto& [name, centre] :
       {std::pair{"noise", 0.04}, {"noise", 1e-15}, {"matern.lengthscale", 1e7}, {"variance", 1e5}}) {
    const Fit fit = GP().fit(x, y, {}, {.priors = {{name, Prior::log_normal(std::log(centre), 0.01)}}});
    EXPECT_NEAR(fit.posterior.parameters().value(name) / centre, 1, 0.01) << name;
  }
  const Fit wide = GP().fit(x, y, {}, {.priors = {{"noise", Prior::gamma(400, 100)}}});
  EXPECT_NEAR(wide.posterior.parameters().value("noise"), 4, 0.05);
}

TEST(FitRequests, APeriodIsSoughtWhereItsBoundsOrItsPriorPutIt) {
  const Matrix x = 60 * uniform(150, 1, 1);
  const Vector phases = 2 * std::numbers::pi * x;
  const Vector y =
      (phases / 5.3).array().sin() + 2 * (phases / 41).array().sin() + 0.1 * normal(150, 1, 2).array();
  const GP gp(Kernel::parse("rbf() + periodic()"));
  for (const FitOptions& told :
       {FitOptions{.bounds = {{"periodic.period", {3, 9}}}},
        FitOptions{.bounds = {{"periodic.period", {.upper = 9}}}},
        FitOptions{.priors = {{"periodic.period", Prior::log_normal(std::log(5), 0.1)}}}}) {
    EXPECT_NEAR(gp.fit(x, y, {}, told).posterior.parameters().value("periodic.period"), 5.3, 0.05);
  }
}

TEST(FitRequests, EveryBoundThatIsReachedIsNamed) {
  const Matrix x = uniform(30, 1, 1);
  EXPECT_TRUE(warns_of(GP(rbf()).fit(x, wave(x, 0)).summary, "noise ended at its lower bound"));
  EXPECT_TRUE(
      warns_of(GP(rbf()).fit(x, wave(x, 0.1), {}, {.bounds = {{"rbf.lengthscale", {.upper = 0.1}}}}).summary,
               "rbf.lengthscale ended at its upper bound, 0.1"));
  EXPECT_TRUE(
      GP(rbf()).fit(x, wave(x, 0.1), {}, {.bounds = {{"noise", {0.01, 0.01}}}}).summary.warnings.empty());
}

TEST(FitRequests, FarRowsDoNotFlattenTheLearnedNoise) {
  Matrix x = 0.5 + 0.5 * uniform(202, 1, 1).array();
  const auto deviation = [](const Matrix& at) -> Vector { return 0.02 + 0.5 * at.array().square(); };
  Vector y = (6 * x.array()).sin() + deviation(x).array() * normal(202, 1, 2).array();
  x.topRows(2) << 100, -40;
  y.head(2).setZero();
  const Posterior posterior = GP(matern(), HeteroskedasticLikelihood()).fit(x, y).posterior;
  const Matrix at{{0.1}, {0.5}, {0.9}};
  const Vector got = (posterior.predict_noisy(at).variance - posterior.predict(at).variance).cwiseSqrt();
  EXPECT_LT(got.cwiseQuotient(deviation(at)).array().log().abs().maxCoeff(), std::log(2));
}

}  // namespace
}  // namespace krig::test

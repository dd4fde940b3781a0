#include <gmock/gmock.h>

#include <numbers>

#include "support/cases.hpp"

namespace krig::test {
namespace {

Vector drawn_from(const std::string& kernel, const Matrix& x, unsigned seed) {
  const Matrix covariance = kernel_operator(Kernel::parse(kernel), x).to_dense();
  return Gaussian(Vector::Zero(x.rows()), covariance).sample(1, 100 + seed) +
         0.02 * normal(x.rows(), 1, 200 + seed);
}

TEST(SelectModel, FindsWhatTheDataWereDrawnFrom) {
  const Matrix x = uniform(120, 2, 1);
  const Vector y = drawn_from("rbf(lengthscale=[2, 0.25], angle=-30)", x, 1);
  const krig::ModelSelection best = krig::select_model(x, y);
  const krig::CrossValidation check = krig::cross_validate(best.posterior, {.folds = 5, .blocks = true});
  EXPECT_EQ(best.candidates[0].name, "rbf, rotated");
  EXPECT_NEAR(std::remainder(best.posterior.parameters().value("rbf.angle") + 30, 90), 0, 3);
  EXPECT_LT(check.score.rmse,
            cross_validate(GP().fit(x, y).posterior, {.folds = 5, .blocks = true}).score.rmse);
  EXPECT_TRUE(std::ranges::is_sorted(best.candidates, std::greater(), &ModelCandidate::score));

  const Matrix line = uniform(150, 1, 2);
  const Vector rough = drawn_from("matern(nu=0.5, lengthscale=0.1)", line, 2);
  EXPECT_EQ(select_model(line, rough).candidates[0].name, "matern 1/2");
  EXPECT_EQ(select_model(line, rough + 9 * line).candidates[0].name, "matern 1/2, linear trend");
  EXPECT_THAT(
      select_model(line, drawn_from("9 * matern(lengthscale=0.5) + 0.1 * matern(lengthscale=0.03)", line, 3))
          .candidates[0]
          .name,
      testing::HasSubstr(" + "));
}

TEST(SelectModel, TheRankingDoesNotDependOnUnitsOrThreads) {
  const Matrix x = uniform(40, 2, 1);
  const Vector y = wave(x, 0.1) + 2 * x.col(0);
  const ModelSelection first = select_model(x, y, {.threads = 1});
  const ModelSelection second = select_model((1000 * x.array() + 5e4).matrix(), 0.001 * y, {.threads = 2});
  ASSERT_EQ(first.candidates.size(), second.candidates.size());
  for (std::size_t k = 0; k < first.candidates.size(); ++k)
    EXPECT_NEAR(first.candidates[k].score + 40 * std::log(1000), second.candidates[k].score, 0.05)
        << first.candidates[k].name;
}

TEST(SelectModel, KeepsTheRestOfTheModel) {
  Matrix x = uniform(40, 2, 1);
  x.col(1) = (x.col(1).array() > 0).cast<double>();
  const Vector counts = (2 * wave(x, 0.1)).array().exp().round();
  const Posterior posterior =
      select_model(GP(matern({.dims = {0}}) * categorical({.dims = {1}}), PoissonLikelihood()), x, counts)
          .posterior;
  EXPECT_EQ(posterior.summary().method, Method::variational);
  EXPECT_THAT(posterior.kernel().to_string(), testing::HasSubstr("categorical"));
  EXPECT_FAILS(InvalidArgument, "y", select_model(x, counts.head(3)));
  EXPECT_FALSE(select_model(x.topRows(1), counts.head(1)).candidates.empty());
}

TEST(SelectModel, ComparesLongSeriesByTheFilter) {
  const Vector x = Vector::LinSpaced(1100, 0, 1);
  Vector walk = normal(1100, 1, 1);
  for (Index i = 1; i < walk.size(); ++i) walk(i) += 0.95 * walk(i - 1);
  const ModelSelection best = select_model(x, walk);
  EXPECT_EQ(best.candidates[0].name, "matern 1/2");
  EXPECT_EQ(best.summary.solver, Solver::state_space);
}

TEST(Leftovers, ASeasonAndATrendAreNamedAndChanceIsNot) {
  const Vector t = Vector::LinSpaced(120, 0, 119);
  const Vector season = (2 * std::numbers::pi / 12 * t).array().sin();
  const Vector wander = drawn_from("matern(nu=1.5, lengthscale=3)", t, 1);
  EXPECT_TRUE(warns_of(GP().fit(t, 3 * season + 0.3 * wander).summary, "a season, of period about 12"));
  EXPECT_TRUE(warns_of(GP().fit(t, 0.04 * t + wander).summary, "a trend"));
  EXPECT_FALSE(warns_of(GP(matern(), GaussianLikelihood(), Mean::linear()).fit(t, 0.04 * t + wander).summary,
                        "residuals"));
  for (unsigned seed = 0; seed < 20; ++seed) {
    const Vector y =
        drawn_from(seed % 2 == 0 ? "matern(lengthscale=6)" : "matern(nu=0.5, lengthscale=20)", t, seed);
    EXPECT_FALSE(warns_of(GP().fit(t, y).summary, "residuals")) << seed;
  }
}

// A period far below the gaps is found where they are irregular, and a lattice keeps its lowest alias.
TEST(Periods, AreSoughtAsFarAsTheSamplesAllow) {
  const auto found = [](const Vector& t, double period) {
    const Vector y = (2 * std::numbers::pi / period * t).array().sin() + 0.1 * normal(t.size(), 1, 2).array();
    return GP(periodic()).fit(t, y).posterior.kernel().parameters()[2].value;
  };
  for (const double period : {0.37, 2.9, 41.0})
    EXPECT_NEAR(found(150 * uniform(60, 1, 1), period), period, 0.01 * period);
  EXPECT_NEAR(found((150 * uniform(60, 1, 1)).array().round(), 7.3), 7.3, 0.05);
}

}  // namespace
}  // namespace krig::test

// Linear and quadratic means by conjugate gradients, against Cholesky.

#include "methods/iterative_support.hpp"

namespace krig::test {
namespace {

using testing::HasSubstr;

ExactGP trend_model(const Mean& mean = Mean::linear(), double noise = 0.01) {
  return ExactGP(readings_model().kernel(), GaussianLikelihood(noise), mean);
}

// A trend's share of a variance may err either way.
void expect_trend_within_tolerance(const Prediction& got, const Prediction& exact, double spread) {
  EXPECT_LE(largest_gap(got.mean, exact.mean), 1e-3 * spread);
  const Vector ratios = got.variance.cwiseQuotient(exact.variance);
  EXPECT_GE(ratios.minCoeff(), 1 - 2e-4);
  EXPECT_LE(ratios.maxCoeff(), 1.01 + 2e-4);
}

class IterativeTrend : public OnEveryBackend {
 protected:
  const Readings data{40, 1};
  const Readings more{2, 2};
  const Matrix points = 2 * Readings(3, 3).x;
  const Posterior exact = trend_model().condition(data.x, data.y, by_cholesky());
};

TEST_P(IterativeTrend, PredictionsSlopesAndFantasiesAgree) {
  const Posterior got =
      trend_model().condition(data.x, data.y, by_cg(options(), {.preconditioner_rank = 30}));
  EXPECT_EQ(got.summary().solver, Solver::cg);
  EXPECT_THAT(got.summary().warnings, testing::IsEmpty());
  expect_trend_within_tolerance(got.predict(points), exact.predict(points), data.spread());

  const auto expect_close = [](const MatrixRef& a, const MatrixRef& b) {
    EXPECT_LT(largest_gap(a, b), 2e-3 * b.cwiseAbs().maxCoeff());
  };
  const Vector weights = sobol_normal(3, 1, 5);
  const FantasyGradient slopes = got.fantasize(more.x, more.y).gradient(points, weights, weights);
  const FantasyGradient wanted = exact.fantasize(more.x, more.y).gradient(points, weights, weights);
  expect_close(slopes.prediction.mean, wanted.prediction.mean);
  expect_close(slopes.prediction.variance, wanted.prediction.variance);
  expect_close(slopes.x_new, wanted.x_new);
  expect_close(slopes.y_new, wanted.y_new);
  expect_close(slopes.x_test, wanted.x_test);
}

KRIG_ON_EVERY_BACKEND(IterativeTrend);

class CgTrend : public testing::Test {
 protected:
  Posterior cg(IterativeOptions iterative = {}) const {
    return trend_model().condition(data.x, data.y, by_cg({.device = Device::cpu()}, std::move(iterative)));
  }

  const Readings data{120, 1};
  const Matrix points = 2 * Readings(6, 3).x;
  const Posterior exact = trend_model().condition(data.x, data.y, by_cholesky());
};

TEST_F(CgTrend, KeepsItsBoundsForAnyNoiseUnitsAndNearlyDependentInputs) {
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    Readings own(150, seed);
    if (seed % 4 == 3) own.x.col(1) = own.x.col(0) + 1e-3 * own.x.col(1);
    const double unit = std::pow(1e6, static_cast<double>(seed % 3) - 1);
    own.y = unit * (own.y + 50 * own.x.col(0));
    const double noise = std::pow(0.1, static_cast<double>(seed % 5 + 1));
    const ExactGP gp(unit * unit * readings_model().kernel(), GaussianLikelihood(unit * unit * noise),
                     seed % 2 == 0 ? Mean::quadratic() : Mean::linear());
    const Posterior got = gp.condition(own.x, own.y, by_cg());
    const Posterior wanted = gp.condition(own.x, own.y, by_cholesky());
    EXPECT_TRUE(got.summary().converged);
    EXPECT_LE(largest_gap(got.predict_mean(own.x), wanted.predict_mean(own.x)),
              got.summary().iterative.mean_error * own.spread());
    for (const Matrix& x : {Matrix(own.x.topRows(5)), Matrix(5 * own.x.topRows(5))})
      expect_trend_within_tolerance(got.predict(x), wanted.predict(x), own.spread());
  }
}

TEST_F(CgTrend, TightTolerancesGiveCholeskysAnswers) {
  const Posterior got = cg({.tolerance = 1e-8, .variance_tolerance = 1e-8});
  EXPECT_TRUE(got.summary().converged);
  EXPECT_LT(largest_gap(got.predict(points).mean, exact.predict(points).mean), 1e-8);
  EXPECT_LT(largest_gap(got.predict(points).variance, exact.predict(points).variance), 1e-7);
  EXPECT_LT(largest_gap(got.predict_joint(points).covariance(), exact.predict_joint(points).covariance()),
            1e-7);
  EXPECT_LT(largest_gap(got.predict_with_gradient(points).variance_gradient,
                        exact.predict_with_gradient(points).variance_gradient),
            1e-7);
  EXPECT_LT(largest_gap(got.leave_one_out().mean, exact.leave_one_out().mean), 1e-7);
  EXPECT_LT(largest_gap(got.leave_one_out().variance, exact.leave_one_out().variance), 1e-7);
}

// With every row a pivot the preconditioner is the matrix, so the probes add no error to the value.
TEST_F(CgTrend, TheRestrictedLikelihoodAndItsGradientAgree) {
  const Readings few(16, 1);
  const Posterior wanted = trend_model(Mean::quadratic()).condition(few.x, few.y, by_cholesky());
  for (const bool is_eager : {false, true}) {
    const Options options =
        by_cg({.device = Device::cpu()},
              {.preconditioner_rank = 16, .probes = 4096, .estimate_likelihood = is_eager});
    const Posterior got = trend_model(Mean::quadratic()).condition(few.x, few.y, options);
    EXPECT_NEAR(got.log_marginal_likelihood(), wanted.log_marginal_likelihood(), 0.02);
    const Parameters slopes = got.log_marginal_likelihood_gradient();
    for (std::size_t i = 0; i < slopes.size(); ++i) {
      EXPECT_NEAR(slopes[i].value, wanted.log_marginal_likelihood_gradient()[i].value,
                  3 * std::sqrt(16.0 / 4096) / wanted.parameters()[i].value)
          << slopes[i].name;
    }
  }
}

TEST_F(CgTrend, AFitScoresAsCholeskysDoes) {
  const ExactGP gp(matern(), GaussianLikelihood(), Mean::linear());
  const Fit fit = gp.fit(data.x, data.y, by_cg());
  EXPECT_EQ(fit.summary.solver, Solver::cg);
  EXPECT_GT(fit.posterior.model().condition(data.x, data.y, by_cholesky()).log_marginal_likelihood(),
            gp.fit(data.x, data.y, by_cholesky()).posterior.log_marginal_likelihood() - 0.5);
}

TEST_F(CgTrend, UpdatesAndCachesKeepTheTrend) {
  const Readings more(4, 2);
  expect_trend_within_tolerance(cg().update(more.x, more.y).predict(points),
                                exact.update(more.x, more.y).predict(points), data.spread());
  expect_trend_within_tolerance(cg().with_variance_cache(1e-3).predict(points), exact.predict(points),
                                data.spread());
}

TEST_F(CgTrend, LoadingSolvesAgainOnlyForATighterTolerance) {
  const Posterior saved = cg();
  int reports = 0;
  Options options{.device = Device::cpu(), .progress = [&](const Progress&) { return ++reports > 0; }};
  const Posterior loaded = from_bytes(to_bytes(saved), options);
  EXPECT_EQ(reports, 0);
  EXPECT_EQ(loaded.summary().solver, Solver::cg);
  EXPECT_LT(largest_gap(loaded.predict(points).mean, saved.predict(points).mean), 1e-12);
  EXPECT_LT(largest_gap(loaded.predict(points).variance, saved.predict(points).variance), 1e-12);

  options.iterative.variance_tolerance = 1e-8;
  EXPECT_LT(largest_gap(from_bytes(to_bytes(saved), options).predict(points).variance,
                        exact.predict(points).variance),
            1e-7);
  EXPECT_GT(reports, 0);
}

TEST_F(CgTrend, TooFewIterationsAreAnErrorOrAWarning) {
  EXPECT_THAT([&] { cg({.max_iterations = 3}); },
              testing::ThrowsMessage<NotConverged>(HasSubstr("the mean's coefficients")));
  const Posterior short_of = cg({.max_iterations = 3, .allow_unconverged = true});
  for (const Posterior& posterior : {short_of, from_bytes(to_bytes(short_of), {.device = Device::cpu()})}) {
    EXPECT_FALSE(posterior.summary().converged);
    EXPECT_THAT(posterior.summary().warnings, testing::Contains(HasSubstr("variances may be off")));
  }
}

}  // namespace
}  // namespace krig::test

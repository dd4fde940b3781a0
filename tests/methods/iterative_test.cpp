// Conjugate gradients against Cholesky, on every back end.

#include "methods/iterative_support.hpp"
#include "support/cases.hpp"
#include "support/simulator.hpp"

namespace krig::test {
namespace {

class Iterative : public OnEveryBackend {
 protected:
  Posterior cg(IterativeOptions iterative = {}) const {
    return readings_model().condition(data.x, data.y, by_cg(options(), std::move(iterative)));
  }
  // What float32 adds to results that do not come from predict().
  double rounding() const { return is_float32() ? 2e-4 : 0; }

  const Readings data{72, 1};
  const Readings more{3, 2};
  const Matrix points = 1.3 * Readings(5, 3).x;
  const Posterior exact = readings_model().condition(data.x, data.y, by_cholesky());
};

TEST_P(Iterative, PredictsWithinItsTolerancesAndSaysHow) {
  const Posterior posterior = cg();
  expect_within_tolerance(posterior.predict(points), exact.predict(points), data.spread());
  const Summary& summary = posterior.summary();
  EXPECT_EQ(summary.solver, Solver::cg);
  EXPECT_EQ(summary.precision, GetParam().precision);
  EXPECT_TRUE(summary.converged);
  EXPECT_THAT(summary.warnings, testing::IsEmpty());
  EXPECT_EQ(summary.iterative.preconditioner_rank, 18);
  EXPECT_GT(summary.iterative.iterations, 1);
  EXPECT_LE(summary.iterative.mean_error, 1e-3);
  EXPECT_LE(largest_gap(posterior.predict_mean(data.x), exact.predict_mean(data.x)),
            summary.iterative.mean_error * data.spread());
  EXPECT_GT(summary.iterative.residual, 0);
  EXPECT_LT(summary.iterative.residual, 1e-3);
  EXPECT_FALSE(summary.iterative.log_likelihood_error);
}

TEST_P(Iterative, TightTolerancesReachFloat64WhateverTheProducts) {
  const Prediction got =
      cg({.tolerance = 1e-9, .variance_tolerance = 1e-10, .preconditioner_rank = 45}).predict(points);
  EXPECT_LT(largest_gap(got.mean, exact.predict_mean(points)), 1e-9);
  EXPECT_LT(largest_gap(got.variance, exact.predict(points).variance), 1e-10);
}

TEST_P(Iterative, CovariancesAndSlopesAgree) {
  const Posterior posterior = cg({.preconditioner_rank = 40});
  const Matrix covariance = exact.predict_joint(points).covariance();
  const Vector deviations = covariance.diagonal().cwiseSqrt();
  const Matrix gaps = (posterior.predict_joint(points).covariance() - covariance).cwiseAbs();
  EXPECT_LE((gaps - 1e-3 * deviations * deviations.transpose()).maxCoeff(), rounding());
  const PredictionWithGradient got = posterior.predict_with_gradient(points);
  const PredictionWithGradient wanted = exact.predict_with_gradient(points);
  EXPECT_LT(largest_gap(got.mean_gradient, wanted.mean_gradient), 1e-3);
  EXPECT_LT(largest_gap(got.variance_gradient, wanted.variance_gradient), 1e-4 + rounding());
}

TEST_P(Iterative, FantasiesAndTheirGradientsAgree) {
  const Matrix samples = sobol_normal(3, 2, 4);
  const Matrix mean_weights = sobol_normal(5, 2, 5);
  const Vector variance_weights = sobol_normal(5, 1, 6);
  const FantasyGradient got = cg({.preconditioner_rank = 40})
                                  .fantasize(more.x, samples)
                                  .gradient(points, mean_weights, variance_weights);
  const FantasyGradient wanted =
      exact.fantasize(more.x, samples).gradient(points, mean_weights, variance_weights);
  const auto expect_close = [](const MatrixRef& a, const MatrixRef& b) {
    EXPECT_LT(largest_gap(a, b), 2e-3 * b.cwiseAbs().maxCoeff());
  };
  expect_close(got.prediction.mean, wanted.prediction.mean);
  expect_close(got.prediction.variance, wanted.prediction.variance);
  expect_close(got.x_new, wanted.x_new);
  expect_close(got.y_new, wanted.y_new);
  expect_close(got.x_test, wanted.x_test);
}

TEST_P(Iterative, LogLikelihoodIsWithinItsStandardErrorNowOrLater) {
  const Posterior lazy = cg({.preconditioner_rank = 30, .probes = 4});
  const Posterior eager = cg({.preconditioner_rank = 30, .probes = 4, .estimate_likelihood = true});
  const double error = eager.summary().iterative.log_likelihood_error.value();
  EXPECT_GT(error, 0);
  EXPECT_LT(error, 2);
  EXPECT_EQ(eager.log_marginal_likelihood_error(), error);
  EXPECT_NEAR(eager.log_marginal_likelihood(), exact.log_marginal_likelihood(), 5 * error);
  EXPECT_NEAR(lazy.log_marginal_likelihood(), eager.log_marginal_likelihood(), 1e-3);
  EXPECT_NEAR(lazy.log_marginal_likelihood_error(), error, 1e-3);
  EXPECT_EQ(exact.log_marginal_likelihood_error(), 0);
}

// A seed gives the same probes everywhere, so the estimates agree far more closely than their own error.
TEST(CudaIterativeGradient, IsTheCpusForTheSameProbes) {
  KRIG_SKIP_WITHOUT_GPU();
  const Readings data(72, 1);
  for (const Precision precision : {Precision::float64, Precision::float32}) {
    const auto by_logarithms = [&](Device device) -> Vector {
      const Posterior posterior = readings_model().condition(
          data.x, data.y,
          by_cg({.device = device, .precision = precision}, {.preconditioner_rank = 40, .probes = 4}));
      return values_of(posterior.log_marginal_likelihood_gradient())
          .cwiseProduct(values_of(posterior.parameters()));
    };
    EXPECT_LT(largest_gap(by_logarithms(Device::cuda()), by_logarithms(Device::cpu())),
              precision == Precision::float64 ? 1e-6 : 1e-2);
  }
}

TEST(CudaIterativeProducts, AreFloat32OnACardWithWeakFloat64AndKeepTheirGuarantees) {
  KRIG_SKIP_WITHOUT_SIMULATOR();
  if (!is_rerun()) return (void)rerun_with("GPUSIM_ARCH=120 GPUSIM_SMS=128");
  const Readings data(72, 1);
  const Posterior posterior = readings_model().condition(data.x, data.y, by_cg({.device = Device::cuda()}));
  EXPECT_TRUE(posterior.summary().iterative.float32_products);
  EXPECT_EQ(posterior.summary().precision, Precision::float64);
  expect_within_tolerance(
      posterior.predict(data.x.topRows(5)),
      readings_model().condition(data.x, data.y, by_cholesky()).predict(data.x.topRows(5)), data.spread());
  const Options asked = by_cg({.device = Device::cuda(), .precision = Precision::float64});
  EXPECT_FALSE(readings_model().condition(data.x, data.y, asked).summary().iterative.float32_products);
}

TEST(IterativeGradient, TendsToCholeskysWithManyProbes) {
  const Readings few(24, 1);
  const int probes = 4096;
  const Parameters got = readings_model()
                             .condition(few.x, few.y, by_cg({.device = Device::cpu()}, {.probes = probes}))
                             .log_marginal_likelihood_gradient();
  const Posterior wanted = readings_model().condition(few.x, few.y, by_cholesky());
  const Parameters gradient = wanted.log_marginal_likelihood_gradient();
  ASSERT_EQ(got.size(), gradient.size());
  // By a parameter's logarithm, one probe's deviation is about √n.
  for (std::size_t i = 0; i < got.size(); ++i) {
    EXPECT_NEAR(got[i].value, gradient[i].value, 3 * std::sqrt(24.0 / probes) / wanted.parameters()[i].value)
        << got[i].name;
  }
}

TEST_P(Iterative, VarianceCacheMeetsTheErrorItReports) {
  const Posterior cached = cg({.preconditioner_rank = 60}).with_variance_cache();
  EXPECT_TRUE(cached.summary().converged);
  EXPECT_GT(cached.summary().iterative.variance_cache_rank, 0);
  EXPECT_LE(cached.summary().iterative.variance_cache_error, 0.01);
  const Prediction prediction = cached.predict(points);
  expect_within_tolerance(prediction, exact.predict(points), data.spread());
  EXPECT_LT(largest_gap(cached.predict_joint(points).covariance().diagonal(), prediction.variance),
            1e-10 + rounding());
}

KRIG_ON_EVERY_BACKEND(Iterative);

}  // namespace
}  // namespace krig::test

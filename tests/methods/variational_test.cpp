#include <random>

#include "support/devices.hpp"
#include "support/models.hpp"

namespace krig::test {
namespace {

class Variational : public OnEveryBackend {};
KRIG_ON_EVERY_DEVICE(Variational);

Vector poisson_draws(const Vector& rates) {
  std::mt19937_64 engine(5);
  return rates.unaryExpr([&](double rate) -> double { return std::poisson_distribution(rate)(engine); });
}

// The third of the circle in which each point lies.
Vector sectors_of(const Matrix& x) {
  return Vector::NullaryExpr(
      x.rows(), [&](Index i) { return std::floor(1.5 * (std::atan2(x(i, 1), x(i, 0)) / M_PI + 1)); });
}

std::vector<std::pair<Likelihood, Vector>> likelihoods_and_targets(const Matrix& x) {
  Vector outlying = wave(x, 0.1);
  outlying(0) += 3;
  const Vector counts = poisson_draws((wave(x, 0).array() + 1).exp());
  return {{PoissonLikelihood(), counts},
          {NegativeBinomialLikelihood(0.3), counts},
          {BernoulliLikelihood(), (wave(x, 0.5).array() > 0).cast<double>()},
          {StudentTLikelihood(0.1, 4), outlying},
          {SoftmaxLikelihood(), sectors_of(x)},
          {RobustMaxLikelihood(), sectors_of(x)}};
}

Matrix expected_observations(const Posterior& posterior, const Matrix& x) {
  return posterior.likelihood().is_multiclass() ? posterior.predict_probabilities(x)
                                                : Matrix(posterior.predict_noisy(x).mean);
}

// With inducing points or classes the search leaves 1e-10 of the bound a row, and so about 1e-5 of a moment.
constexpr double kSearchError = 1e-4;

TEST_P(Variational, GradientsOfTheBoundEqualDifferences) {
  const Matrix x = uniform(14, 2, 1);
  for (const auto& [likelihood, y] : likelihoods_and_targets(x)) {
    const Kernel kernel = 1.3 * rbf({{0.7, 0.9}});
    for (const GP& gp : {VariationalGP(kernel, likelihood, Mean::constant(0.2)),
                         VariationalGP(kernel, likelihood, uniform(3, 2, 2), Mean::constant(0.2))}) {
      SCOPED_TRACE(std::to_string(static_cast<int>(likelihood.kind())) + " with " +
                   std::to_string(gp.inducing_count()));
      const Posterior posterior = gp.condition(x, y, options());
      EXPECT_TRUE(posterior.summary().converged);
      const Vector& targets = y;
      const auto bound = [&](const Matrix& values) {
        return with_parameter_values(posterior.model(), values)
            .condition(x, targets, {.device = Device::cpu()})
            .log_marginal_likelihood();
      };
      EXPECT_TRUE(near(values_of(posterior.log_marginal_likelihood_gradient()),
                       differences(bound, values_of(posterior.parameters()), 1e-3), 10 * kSearchError));
    }
  }
}

TEST_P(Variational, InducingPointsAtTheRowsAndUpdatesAndFilesChangeNothing) {
  const Matrix x = uniform(14, 2, 1);
  const Matrix at = uniform(5, 2, 3);
  for (const auto& [likelihood, y] : likelihoods_and_targets(x)) {
    SCOPED_TRACE(static_cast<int>(likelihood.kind()));
    const Kernel kernel = 1.3 * matern({.lengthscale = 0.8});
    const Posterior dense = VariationalGP(kernel, likelihood).condition(x, y, options());
    const Matrix want = expected_observations(dense, at);
    const Posterior sparse = VariationalGP(kernel, likelihood, x).condition(x, y, options());
    EXPECT_NEAR(sparse.log_marginal_likelihood(), dense.log_marginal_likelihood(), 1e-6);
    const Posterior grown =
        dense.model().condition(x.topRows(11), y.head(11), options()).update(x.bottomRows(3), y.tail(3));
    for (const Posterior& other : {sparse, grown})
      EXPECT_TRUE(near(expected_observations(other, at), want, kSearchError));
    for (const Posterior& saved : {dense, sparse}) {
      const Posterior loaded = from_bytes(to_bytes(saved), options());
      EXPECT_EQ(loaded.summary().method, Method::variational);
      EXPECT_TRUE(near(expected_observations(loaded, at), expected_observations(saved, at), 1e-9));
    }
  }
}

TEST_P(Variational, MinibatchesLearnARate) {
  const Matrix x = uniform(600, 1, 1);
  const Vector log_rate = wave(x, 0).array() + 2;
  const Fit fit = VariationalGP(matern(), PoissonLikelihood(), 8)
                      .fit(x, poisson_draws(log_rate.array().exp()), options(),
                           {.restarts = false, .max_evaluations = 30, .batch_size = 64});
  EXPECT_EQ(fit.summary.fit_rows, 600);
  // Each of some six degrees of freedom rests on 600 counts.
  EXPECT_LT((fit.posterior.predict_mean(x) - log_rate).norm() / std::sqrt(600), 0.08);
}

TEST(VariationalFit, MinibatchesNearTheBoundOfSgpr) {
  const Matrix x = uniform(1500, 2, 1);
  const Vector y = wave(x, 0.2);
  const double best =
      SparseGP(matern(), GaussianLikelihood(), 16).fit(x, y).posterior.log_marginal_likelihood();
  const Fit fit = VariationalGP(matern(), GaussianLikelihood(), 16).fit(x, y, {}, {.batch_size = 128});
  EXPECT_NEAR(fit.posterior.log_marginal_likelihood() / 1500, best / 1500, 0.03);
}

TEST_P(Variational, AFantasyAddsASiteAndHasItsGradient) {
  const Matrix x = uniform(14, 2, 1);
  const Matrix x_new = uniform(1, 2, 4);
  const Matrix at = uniform(4, 2, 3);
  const Vector weights = normal(4, 1, 5);
  const Vector count{{6}};
  const Posterior posterior =
      GP(rbf({0.8}), PoissonLikelihood()).condition(x, likelihoods_and_targets(x)[0].second, options());
  const FantasyGradient got = posterior.fantasize(x_new, count).gradient(at, weights, weights);
  const Vector refit = posterior.update(x_new, count).predict_mean(at);
  // The old sites stay as they were, which is a small part of the change.
  EXPECT_LT((got.prediction.mean - refit).norm(), 0.1 * (posterior.predict_mean(at) - refit).norm());
  const auto loss = [&](const Matrix& point) {
    const FantasyPrediction p = posterior.fantasize(point, count).predict(at);
    return weights.dot(p.mean.col(0) + p.variance.col(0));
  };
  EXPECT_TRUE(near(got.x_new, differences(loss, x_new), 1e-5));
}

TEST(VariationalFit, ExpectsNoEventsAmongZerosWhereLaplaceWarns) {
  const Matrix x = Vector::LinSpaced(100, 0, 99);
  const Vector y = poisson_draws(200 * (-0.5 * ((x.array() - 50) / 5).square()).exp());
  const Fit fit = GP(matern(), PoissonLikelihood()).fit(x, y);
  EXPECT_EQ(fit.summary.method, Method::variational);
  EXPECT_LT(fit.posterior.predict_noisy(x.topRows(18)).mean.maxCoeff(), 0.1);
  EXPECT_TRUE(warns_of(LaplaceGP(matern(), PoissonLikelihood()).fit(x, y).summary, "variational"));
}

// The last row is far from the others, so its posterior is one integral: mean 0.2015, variance 1.008.
TEST(VariationalFit, LeavesTheVarianceWideAtAnOutlier) {
  const Matrix x = above(Vector::LinSpaced(12, 0, 3), Matrix{{8}});
  const Vector y = above(x.topRows(12).array().sin(), Matrix{{25}});
  const Prediction got = GP(rbf({0.7}), StudentTLikelihood(0.01, 4)).condition(x, y).predict(Matrix{{8}});
  EXPECT_NEAR(got.mean(0), 0.2015, 1e-3);
  EXPECT_NEAR(got.variance(0), 1.008, 2e-3);
}

TEST(Counts, AreInProportionToTheirExposure) {
  Matrix x = uniform(60, 2, 1);
  x.col(1) = (3 * x.col(1).array() + 4).exp();
  const Vector y = poisson_draws(x.col(1).array() * (x.col(0).array() - 1).exp());
  const GP gp(matern(), PoissonLikelihood(), Mean::automatic().with_exposure(1));
  const Posterior posterior = from_bytes(to_bytes(gp.fit(x, y).posterior));
  const Vector means = posterior.predict_noisy(Matrix{{0, 100}, {0, 1e4}}).mean;
  EXPECT_NEAR(means(1) / means(0), 100, 1e-9);
  EXPECT_NEAR(means(0), 100 / M_E, 3);
  EXPECT_FAILS(InvalidArgument, "exposure", posterior.predict(Matrix{{0, 0}}));
  EXPECT_FAILS(InvalidArgument, "needs counts", GP(matern(), GaussianLikelihood(), gp.mean()).fit(x, y));
}

TEST(Counts, TheNegativeBinomialLearnsTheirDispersion) {
  const Matrix x = uniform(150, 1, 1);
  std::mt19937_64 engine(3);
  const Vector rates = wave(x, 0).unaryExpr(
      [&](double f) { return std::exp(f + 3) * std::gamma_distribution(2.0, 0.5)(engine); });
  const Posterior posterior =
      GP(matern(), NegativeBinomialLikelihood()).fit(x, poisson_draws(rates)).posterior;
  EXPECT_NEAR(posterior.likelihood().dispersion().numbers().at(0), 0.5, 0.15);
  const Matrix at = Matrix::Constant(400, 1, -0.7);
  const Vector counts = Vector::LinSpaced(400, 0, 399);
  const Vector masses = posterior.log_predictive_density(at, counts).array().exp();
  const Prediction moments = posterior.predict_noisy(at.topRows(1));
  EXPECT_NEAR(masses.sum(), 1, 1e-7);
  EXPECT_TRUE(near(masses.dot(counts), moments.mean(0), 1e-6));
  EXPECT_TRUE(near(masses.dot(counts.cwiseAbs2()) - std::pow(moments.mean(0), 2), moments.variance(0), 1e-5));
  const auto upper = static_cast<Index>(posterior.predict_interval(at.topRows(1)).upper(0));
  EXPECT_LT(masses.head(upper).sum(), 0.975);
  EXPECT_GE(masses.head(upper + 1).sum(), 0.975);
}

TEST(Classes, AreLearnedAndScored) {
  const Matrix x = uniform(60, 2, 1);
  const Matrix at = uniform(200, 2, 2);
  const Vector truth = sectors_of(at);
  for (const Likelihood& likelihood : std::vector<Likelihood>{SoftmaxLikelihood(), RobustMaxLikelihood()}) {
    const Posterior posterior = GP(matern(), likelihood).fit(x, sectors_of(x)).posterior;
    const Matrix probabilities = posterior.predict_probabilities(at);
    EXPECT_TRUE(near(probabilities.rowwise().sum(), Vector::Ones(200), 1e-12));
    double loss = 0;
    double right = 0;
    for (Index i = 0; i < 200; ++i) {
      const double own = probabilities(i, static_cast<Index>(truth(i)));
      loss -= std::log(own) / 200;
      right += own == probabilities.row(i).maxCoeff() ? 1.0 / 200 : 0;
    }
    const Score scores = score(posterior, at, truth);
    EXPECT_NEAR(scores.nlpd, loss, 1e-12);
    EXPECT_NEAR(scores.accuracy.value_or(0), right, 1e-12);
    EXPECT_GT(right, 0.9);
    EXPECT_LT(scores.calibration_error.value_or(1), 0.15);
  }
}

TEST(Classes, RefuseWhatTheyCannotGive) {
  const Matrix x = uniform(12, 2, 1);
  const Posterior posterior = GP(rbf({1.0}), SoftmaxLikelihood()).condition(x, sectors_of(x));
  EXPECT_FAILS(Unsupported, "predict_probabilities", posterior.predict(x));
  EXPECT_FAILS(Unsupported, "predict_probabilities", posterior.fantasize(x, sectors_of(x)));
  EXPECT_FAILS(InvalidArgument, "3", posterior.update(x.topRows(1), Vector{{3}}));
  EXPECT_FAILS(InvalidArgument, "whole number", posterior.model().fit(x, Vector::Constant(12, 0.5)));
  EXPECT_FAILS(InvalidArgument, "classes", SoftmaxLikelihood(1));
  EXPECT_FAILS(InvalidArgument, "epsilon", RobustMaxLikelihood(3, 0));
  EXPECT_FAILS(InvalidArgument, "Laplace", LaplaceGP(rbf(), SoftmaxLikelihood()));
  EXPECT_FAILS(Unsupported, "labels", GP().condition(x, wave(x, 0)).predict_probabilities(x));
}

}  // namespace
}  // namespace krig::test

#include <random>

#include "support/devices.hpp"
#include "support/models.hpp"

namespace krig::test {
namespace {

class Likelihoods : public OnEveryBackend {};
KRIG_ON_EVERY_DEVICE(Likelihoods);

Vector counts_of(const Vector& latent, bool are_labels) {
  std::mt19937_64 engine(77);
  return latent.unaryExpr([&](double f) -> double {
    return are_labels ? static_cast<int>(std::bernoulli_distribution(1 / (1 + std::exp(-f)))(engine))
                      : std::poisson_distribution(std::exp(f))(engine);
  });
}

struct LaplaceCase {
  Likelihood likelihood;
  Vector y;
  std::function<double(double y, double f)> density;
};

std::vector<LaplaceCase> laplace_cases(const Matrix& x) {
  Vector outlying = wave(x, 0.1);
  outlying(0) += 4;
  return {{BernoulliLikelihood(), counts_of(2 * wave(x, 0), true),
           [](double y, double f) { return 1 / (1 + std::exp(y == 1 ? -f : f)); }},
          {PoissonLikelihood(), counts_of(wave(x, 0).array() + 1, false),
           [](double y, double f) { return std::exp(y * f - std::exp(f) - std::lgamma(y + 1)); }},
          {StudentTLikelihood(0.04, 4), outlying,
           [](double y, double f) { return 3.0 / 8 / 0.2 * std::pow(1 + (y - f) * (y - f) / 0.16, -2.5); }}};
}

// With Fisher information the Student-t mode moves no determinant, so its gradient is exact too.
TEST_P(Likelihoods, GradientsEqualDifferences) {
  const Matrix x = uniform(20, 2, 1);
  for (const LaplaceCase& own : laplace_cases(x)) {
    const LaplaceGP gp(1.3 * rbf({{0.7, 0.9}}), own.likelihood, Mean::constant(0.2));
    const Posterior posterior = gp.condition(x, own.y, options());
    const auto evidence = [&](const Matrix& values) {
      return with_parameter_values(gp, values).condition(x, own.y).log_marginal_likelihood();
    };
    EXPECT_TRUE(near(values_of(posterior.log_marginal_likelihood_gradient()),
                     differences(evidence, values_of(posterior.parameters())), 1e-5));
    EXPECT_TRUE(near(gp.condition(x.topRows(15), own.y.head(15), options())
                         .update(x.bottomRows(5), own.y.tail(5))
                         .predict(x),
                     posterior.predict(x), 1e-9));
  }
}

TEST_P(Likelihoods, TheModeIsStationary) {
  const Matrix x = uniform(20, 1, 1);
  for (const LaplaceCase& own : laplace_cases(x)) {
    const Vector mode = LaplaceGP(rbf({0.5}), own.likelihood).condition(x, own.y, options()).predict_mean(x);
    // f = K ∇log p(y | f)
    Vector want = Vector::Zero(20);
    for (Index j = 0; j < 20; ++j) {
      const double slope =
          std::log(own.density(own.y(j), mode(j) + 1e-5) / own.density(own.y(j), mode(j) - 1e-5)) / 2e-5;
      want += slope * (-2 * (x.array() - x(j)).square()).exp().matrix();
    }
    EXPECT_TRUE(near(mode, want, 1e-5));
  }
}

TEST(Likelihood, PredictionsOfObservationsEqualPlainSums) {
  const Matrix x = uniform(20, 1, 1);
  const Matrix at = Matrix::Constant(1, 1, 1.1);
  for (const LaplaceCase& own : laplace_cases(x)) {
    const Posterior posterior = GP(rbf({0.5}), own.likelihood).condition(x, own.y);
    const Prediction latent = posterior.predict(at);
    const auto density = [&](double y) {
      double sum = 0;
      for (int k = -160; k <= 160; ++k)
        sum += std::exp(-k * k / 800.0) *
               own.density(y, latent.mean(0) + k / 20.0 * std::sqrt(latent.variance(0)));
      return sum / 20 / std::sqrt(2 * M_PI);
    };
    EXPECT_NEAR(posterior.log_predictive_density(at, Vector::Ones(1))(0), std::log(density(1)), 1e-8);
    const Interval interval = posterior.predict_interval(at, 0.9);
    if (own.likelihood.kind() == Likelihood::Kind::student_t) {
      const double width = (interval.upper(0) - interval.lower(0)) / 400;
      double mass = 0;
      for (int k = 0; k < 400; ++k) mass += width * density(interval.lower(0) + (k + 0.5) * width);
      EXPECT_NEAR(mass, 0.9, 1e-5);
      continue;
    }
    double mass = 0;
    double mean = 0;
    double square = 0;
    for (int y = 0; y < (own.likelihood.kind() == Likelihood::Kind::poisson ? 300 : 2); ++y) {
      EXPECT_EQ(mass < 0.95, y <= interval.upper(0));
      mass += density(y);
      EXPECT_EQ(mass >= 0.05, y >= interval.lower(0));
      mean += y * density(y);
      square += y * y * density(y);
    }
    EXPECT_TRUE(near(posterior.predict_noisy(at),
                     {Vector::Constant(1, mean), Vector::Constant(1, square - mean * mean)}, 1e-6));
  }
}

TEST_P(Likelihoods, FitsRecoverTheTruth) {
  const Matrix x = uniform(90, 1, 1);
  const auto error = [&](const Likelihood& likelihood, const Vector& y, const Vector& truth) {
    const Fit fit = GP(matern(), likelihood).fit(x, y, options());
    EXPECT_TRUE(fit.summary.converged);
    return (fit.posterior.predict_mean(x) - truth).norm() / std::sqrt(90);
  };
  const Vector log_rate = wave(x, 0).array() + 3;
  EXPECT_LT(error(PoissonLikelihood(), counts_of(log_rate, false), log_rate), 0.1);
  EXPECT_LT(error(BernoulliLikelihood(), counts_of(2 * wave(x, 0), true), 2 * wave(x, 0)), 0.7);
  Vector outlying = wave(x, 0.05);
  outlying.head(6) += 30 * normal(6, 1, 2);
  EXPECT_LT(error(StudentTLikelihood(), outlying, wave(x, 0)), 0.03);
}

// These push the noise down or the variance up, to where rounding can lead the search for the mode astray.
TEST(Likelihood, FitsSurviveTargetsWithoutNoise) {
  for (unsigned seed = 1; seed <= 6; ++seed) {
    const Matrix x = uniform(60, 1, seed);
    const Vector y = wave(2 * x, 0);
    EXPECT_TRUE(near(GP(matern(), StudentTLikelihood()).fit(x, y).posterior.predict_mean(x), y, 1e-3));
    const Vector counts = (5 * y.array() + 12).exp().round();
    EXPECT_TRUE(near(GP(rbf(), PoissonLikelihood()).fit(x, counts).posterior.predict_mean(x),
                     counts.array().log(), 1e-3));
    const Vector labels = (y.array() > 0).cast<double>();
    const Fit separable = GP(rbf(), BernoulliLikelihood()).fit(x, labels, {}, {.default_priors = false});
    EXPECT_LT((separable.posterior.predict_noisy(x).mean - labels).cwiseAbs().mean(), 0.3);
  }
}

TEST(Likelihood, ThirtyZerosDoNotRuleOutAOne) {
  const Matrix x = uniform(30, 1, 1);
  for (const Likelihood& likelihood : std::vector<Likelihood>{BernoulliLikelihood(), PoissonLikelihood()}) {
    const double chance = GP(rbf(), likelihood).fit(x, Vector::Zero(30)).posterior.predict_noisy(x).mean(0);
    EXPECT_GT(chance, 1e-3);
    EXPECT_LT(chance, 0.1);
  }
}

TEST(Likelihood, LearnsHowNoiseVaries) {
  const Matrix x = uniform(400, 1, 1);
  const Vector deviation = 0.1 * (1.5 * x.array()).exp();
  const Posterior posterior = GP(matern(), HeteroskedasticLikelihood())
                                  .fit(x, wave(x, 0) + deviation.cwiseProduct(normal(400, 1, 2)))
                                  .posterior;
  const Vector ratio = (posterior.predict_noisy(x).variance - posterior.predict(x).variance)
                           .cwiseSqrt()
                           .cwiseQuotient(deviation);
  EXPECT_LT(ratio.array().log().abs().mean(), 0.15);
}

// Far from the data the log rate has its prior, which the quantiles of a large count follow.
TEST(Likelihood, GivesIntervalsOfLargeCounts) {
  const auto far_interval = [](double variance, double rate) {
    return GP(variance * rbf({.lengthscale = 1}), PoissonLikelihood(), Mean::constant(std::log(rate)))
        .condition(Matrix{{0}}, Matrix{{rate}})
        .predict_interval(Matrix{{100}});
  };
  const Interval wide = far_interval(25, 1e11);
  EXPECT_NEAR(std::log(wide.upper(0) / 1e11), 5 * 1.959964, 1e-4);
  EXPECT_NEAR(std::log(wide.lower(0) / 1e11), -5 * 1.959964, 1e-4);
  // SciPy's poisson.ppf
  const Interval narrow = far_interval(1e-16, 2e5);
  EXPECT_EQ(narrow.lower(0), 199124);
  EXPECT_EQ(narrow.upper(0), 200877);
}

TEST(Likelihood, NamesTheRowOfABadLabelOrCount) {
  const Matrix x = uniform(3, 1, 1);
  EXPECT_FAILS(InvalidArgument, "2 at row 1",
               GP(rbf(), BernoulliLikelihood()).fit(x, Eigen::Vector3d(0, 2, 1)));
  EXPECT_FAILS(InvalidArgument, "0.5 at row 2",
               GP(rbf(), PoissonLikelihood()).condition(x, Eigen::Vector3d(0, 2, 0.5)));
  EXPECT_FAILS(InvalidArgument, "degrees_of_freedom", StudentTLikelihood(1, 2));
  EXPECT_FAILS(Unsupported, "leave-one-out",
               GP(rbf(), PoissonLikelihood()).condition(x, Vector::Ones(3)).leave_one_out());
}

}  // namespace
}  // namespace krig::test

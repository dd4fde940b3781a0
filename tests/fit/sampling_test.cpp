#include "support/devices.hpp"
#include "support/models.hpp"

namespace krig::test {
namespace {

class Sampling : public OnEveryBackend {
 protected:
  const Matrix x = uniform(8, 1, 1);
  const Vector y = wave(x, 0.1);
  const Matrix at = 1.3 * uniform(3, 1, 2);
  Posterior mixture() const {
    const GP gp(fixed(1.0) * matern(), GaussianLikelihood(fixed(0.01)), Mean::zero());
    const Fit fit = gp.fit(x, y, {.device = Device::cpu()}, {.hyperparameter_samples = 6});
    return from_bytes(to_bytes(fit.posterior), options());
  }
};
KRIG_ON_EVERY_DEVICE(Sampling);

// The priors are densities of the natural values, so the grid over their logarithms has a Jacobian.
TEST(SampledHyperparameters, AgreeWithQuadrature) {
  const Matrix x = uniform(6, 1, 1);
  const Vector y = wave(x, 0.1);
  const Prior of_variance = Prior::gamma(2, 1);
  const Prior of_lengthscale = Prior::log_normal(0, 0.7);
  const auto model = [](const Value& variance, const Value& lengthscale) {
    return GP(variance * rbf({lengthscale}), GaussianLikelihood(fixed(0.02)), Mean::zero());
  };
  const auto moments = [](double a, double b) { return Vector{{1, a, b, a * a, b * b}}; };
  Vector want = Vector::Zero(5);
  for (int i = -25; i < 20; ++i) {
    for (int j = -25; j < 15; ++j) {
      const double a = 0.2 * i;
      const double b = 0.1 * j;
      want += moments(a, b) *
              std::exp(model(std::exp(a), std::exp(b)).condition(x, y).log_marginal_likelihood() + a + b +
                       of_variance.log_density(std::exp(a)) + of_lengthscale.log_density(std::exp(b)));
    }
  }
  want /= want(0);
  const Parameters names = model(1, 1).kernel().parameters();
  const Fit fit = model(1, 1).fit(x, y, {},
                                  {.priors = {{names[0].name, of_variance}, {names[1].name, of_lengthscale}},
                                   .hyperparameter_samples = 1000});
  Vector got = Vector::Zero(5);
  for (const Posterior& member : fit.posterior.members())
    got += moments(std::log(member.parameters()[0].value), std::log(member.parameters()[1].value)) / 1000;
  EXPECT_LT(fit.summary.r_hat, 1.02);
  for (const Index k : {1, 2}) {
    const double deviation = std::sqrt(want(k + 2) - want(k) * want(k));
    EXPECT_NEAR(got(k), want(k), 4 * deviation / std::sqrt(1000));
    EXPECT_NEAR(std::sqrt(got(k + 2) - got(k) * got(k)), deviation, 0.1 * deviation);
  }
}

TEST(SampledHyperparameters, AreSeededOnAnyThreadCountAndWidenIntervals) {
  const Matrix x = uniform(6, 2, 1);
  const Vector y = wave(x, 0.1);
  const Matrix at = uniform(50, 2, 2);
  const auto variances = [&](int threads, std::uint64_t seed) {
    const Fit fit = GP().fit(x, y, {.threads = threads, .seed = seed}, {.hyperparameter_samples = 16});
    EXPECT_EQ(fit.summary.hyperparameter_samples, 16);
    EXPECT_FALSE(warns_of(fit.summary, "hyperparameter_samples"));
    return Vector(fit.posterior.predict_noisy(at).variance);
  };
  const Vector first = variances(1, 0);
  EXPECT_EQ(variances(3, 0), first);
  EXPECT_NE(variances(1, 1), first);
  const Fit point = GP().fit(x, y);
  EXPECT_TRUE(warns_of(point.summary, "hyperparameter_samples"));
  EXPECT_GT(first.sum(), point.posterior.predict_noisy(at).variance.sum());
}

TEST_P(Sampling, PredictionsAverageOverTheMembers) {
  const Posterior posterior = mixture();
  const Vector y_test = wave(at, 0.1);
  const Interval interval = posterior.predict_interval(at, 0.9);
  Vector mean = Vector::Zero(3);
  Vector density = mean;
  Vector below = mean;
  Matrix second = Matrix::Zero(3, 3);
  for (const Posterior& member : posterior.members()) {
    const Gaussian joint = member.predict_joint(at);
    mean += joint.mean() / 6;
    second += (joint.covariance() + joint.mean() * joint.mean().transpose()) / 6;
    density += member.log_predictive_density(at, y_test).array().exp().matrix() / 6;
    const Prediction noisy = member.predict_noisy(at);
    for (Index i = 0; i < 3; ++i)
      below(i) += std::erfc((noisy.mean(i) - interval.upper(i)) / std::sqrt(2 * noisy.variance(i))) / 12;
  }
  const Matrix covariance = second - mean * mean.transpose();
  EXPECT_TRUE(near(posterior.predict(at), {mean, covariance.diagonal()}, 1e-10));
  EXPECT_TRUE(near(posterior.predict_joint(at).covariance(), covariance, 1e-10));
  EXPECT_TRUE(near(posterior.log_predictive_density(at, y_test), density.array().log(), 1e-10));
  EXPECT_TRUE(near(below, Vector::Constant(3, 0.95), 1e-8));
  const Matrix draws = posterior.sample(at, 4000, 1).colwise() - mean;
  EXPECT_TRUE(near(draws * draws.transpose() / 4000, covariance, 0.15));
  const auto spread = [&](const Matrix& points) { return posterior.predict(points).variance.sum(); };
  EXPECT_TRUE(near(posterior.predict_with_gradient(at).variance_gradient, differences(spread, at), 1e-6));
}

TEST_P(Sampling, UpdatesWeighTheMembersByBayessRule) {
  const Posterior posterior = mixture();
  const Vector y_new{{0.4}};
  Vector want(6);
  for (Index k = 0; k < 6; ++k)
    want(k) = std::exp(posterior.members()[k].log_predictive_density(at.topRows(1), y_new)(0));
  const Posterior updated = from_bytes(to_bytes(posterior.update(at.topRows(1), y_new)));
  EXPECT_TRUE(near(updated.member_weights(), want / want.sum(), 1e-9));
  EXPECT_EQ(updated.members().back().y().size(), 9);
  EXPECT_FAILS(Unsupported, "members()", posterior.fantasize(at, wave(at, 0)));
}

TEST_P(Sampling, ExpectedImprovementAveragesOverTheMembers) {
  const Posterior posterior = mixture();
  const Box box{Vector{{-2}}, Vector{{2}}};
  Vector want = Vector::Zero(3);
  for (const Posterior& member : posterior.members())
    want += log_expected_improvement(member, box, {.best = 0.5}).value(at).array().exp().matrix() / 6;
  const Acquisition acquisition = log_expected_improvement(posterior, box, {.best = 0.5});
  EXPECT_TRUE(near(acquisition.value(at), want.array().log(), 1e-9));
  const auto total = [&](const Matrix& points) { return acquisition.value(points).sum(); };
  EXPECT_TRUE(near(acquisition.value_with_gradient(at).gradient, differences(total, at), 1e-5));
}

TEST(SampledHyperparameters, RefuseWhatHasNoMarginalLikelihood) {
  const Matrix x = uniform(8, 1, 1);
  EXPECT_FAILS(InvalidArgument, "hyperparameter_samples", GP().fit(x, x, {}, {.hyperparameter_samples = -1}));
  EXPECT_FAILS(Unsupported, "inducing",
               SparseGP(rbf(), GaussianLikelihood(), 3).fit(x, x, {}, {.hyperparameter_samples = 4}));
}

}  // namespace
}  // namespace krig::test

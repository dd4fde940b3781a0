#include <thread>

#include "support/devices.hpp"
#include "support/models.hpp"

namespace krig::test {
namespace {

class Posteriors : public OnEveryBackend {
 protected:
  Posterior simple(Index rows = 20) const {
    const Matrix x = uniform(rows, 2, 1);
    return ExactGP(1.5 * rbf({0.6}), GaussianLikelihood(0.05)).condition(x, wave(x, 0.1), options());
  }
  static Posterior exact(const GP& gp, const Matrix& x, const Vector& y) {
    return gp.condition(x, y, {.device = Device::cpu()});
  }
};
KRIG_ON_EVERY_BACKEND(Posteriors);

TEST(Posterior, AGradientOfManyPanelsIsRightOnAnyThreads) {
  const Matrix x = uniform(250, 2, 1);
  const Vector y = wave(x, 0.1);
  const GP gp(1.5 * rbf({0.6}), GaussianLikelihood(0.05));
  const Posterior serial = gp.condition(x, y, {.threads = 1});
  const Matrix gradient = values_of(serial.log_marginal_likelihood_gradient());
  const auto evidence = [&](const Matrix& values) {
    return with_parameter_values(gp, values).condition(x, y).log_marginal_likelihood();
  };
  EXPECT_TRUE(near(gradient, differences(evidence, values_of(serial.parameters())), 1e-6));
  EXPECT_TRUE(gradient ==
              Matrix(values_of(gp.condition(x, y, {.threads = 3}).log_marginal_likelihood_gradient())));
}

TEST_P(Posteriors, GradientsEqualDifferencesForEveryModel) {
  for (const Model& model : gaussian_models()) {
    SCOPED_TRACE(model.name);
    const Matrix x = model.points(17, 1);
    const Vector y = wave(x, 0.1);
    const Posterior posterior = model.gp.condition(x, y, options());
    const double allowed = 1e-6 + tolerance(300);
    const auto evidence = [&](const Matrix& values) {
      return exact(with_parameter_values(model.gp, values), x, y).log_marginal_likelihood();
    };
    EXPECT_TRUE(near(values_of(posterior.log_marginal_likelihood_gradient()),
                     differences(evidence, values_of(posterior.parameters())), allowed));
    const Matrix x_test = model.points(3, 2);
    const Posterior want = exact(model.gp, x, y);
    const PredictionWithGradient got = posterior.predict_with_gradient(x_test);
    EXPECT_TRUE(near(
        got.mean_gradient,
        model.differences_by_points([&](const Matrix& at) { return want.predict_mean(at).sum(); }, x_test),
        allowed));
    EXPECT_TRUE(near(got.variance_gradient,
                     model.differences_by_points(
                         [&](const Matrix& at) { return want.predict(at).variance.sum(); }, x_test),
                     allowed));
  }
}

TEST_P(Posteriors, GradientsByTheDataEqualDifferencesForEveryModel) {
  for (const Model& model : gaussian_models()) {
    SCOPED_TRACE(model.name);
    const Matrix x = model.points(7, 1);
    const Vector y = wave(x, 0.1);
    const Posterior posterior = model.gp.condition(x, y, options());
    if (!posterior.summary().trend.empty() || model.name == "heteroskedastic") {
      EXPECT_FAILS(Unsupported, "gradient by the data", posterior.log_marginal_likelihood_data_gradient());
      continue;
    }
    const DataGradient got = posterior.log_marginal_likelihood_data_gradient();
    const double allowed = 1e-6 + tolerance(300);
    EXPECT_TRUE(
        near(got.x,
             model.differences_by_points(
                 [&](const Matrix& at) { return exact(model.gp, at, y).log_marginal_likelihood(); }, x),
             allowed));
    EXPECT_TRUE(near(
        got.y,
        differences([&](const Matrix& at) { return exact(model.gp, x, at).log_marginal_likelihood(); }, y),
        allowed));
    if (model.name != "outputs")
      EXPECT_TRUE(near(got.noise.sum(), posterior.log_marginal_likelihood_gradient().value("noise"), allowed,
                       got.noise.norm()));
  }
}

TEST_P(Posteriors, UpdatesAndLeaveOneOutEqualRefitsForEveryModel) {
  for (const Model& model : gaussian_models()) {
    SCOPED_TRACE(model.name);
    const Matrix x = model.points(17, 1);
    const Vector y = wave(x, 0.1);
    const Posterior all = model.gp.condition(x.topRows(10), y.head(10), options())
                              .update(x.middleRows(10, 6), y.segment(10, 6))
                              .update(x.row(16), y.row(16));
    const Posterior want = exact(model.gp, x, y);
    EXPECT_TRUE(near(all.predict(model.points(4, 2)), want.predict(model.points(4, 2)), tolerance(300)));
    EXPECT_TRUE(near(all.log_marginal_likelihood(), want.log_marginal_likelihood(), tolerance(300)));
    const Prediction each = all.leave_one_out();
    EXPECT_TRUE(near({each.mean.tail(1), each.variance.tail(1)},
                     exact(model.gp, x.topRows(16), y.head(16)).predict_noisy(x.row(16)), tolerance(300)));
  }
}

TEST_P(Posteriors, NoisyAndLatentDifferByTheNoise) {
  const Posterior posterior = simple();
  const Matrix& x = posterior.x();
  const Prediction latent = posterior.predict(x);
  EXPECT_TRUE(near(posterior.predict_noisy(x), {latent.mean, latent.variance.array() + 0.05}, 0));
  const Vector noise = uniform(20, 1, 2).cwiseAbs();
  EXPECT_TRUE(near(posterior.predict_noisy(x, noise).variance, latent.variance + noise, 0));
  EXPECT_TRUE(near(posterior.predict_joint_noisy(x).covariance(),
                   posterior.predict_joint(x).covariance() + 0.05 * Matrix::Identity(20, 20), 0));
  EXPECT_TRUE(near(posterior.predict_interval(x).upper,
                   latent.mean.array() + 1.959963984540054 * (latent.variance.array() + 0.05).sqrt(), 1e-14));
}

TEST_P(Posteriors, PredictInChunksAndAtNoPoints) {
  const Posterior posterior = simple(5);
  const Matrix x_test = uniform(8300, 2, 2);
  const Prediction all = posterior.predict(x_test);
  EXPECT_TRUE(
      near({all.mean.tail(3), all.variance.tail(3)}, posterior.predict(x_test.bottomRows(3)), tolerance(10)));
  EXPECT_EQ(posterior.predict(Matrix(0, 2)).mean.size(), 0);
  EXPECT_EQ(posterior.predict_with_gradient(Matrix(0, 2)).mean_gradient.size(), 0);
  EXPECT_EQ(posterior.predict_joint(Matrix(0, 2)).sample(3).size(), 0);
}

TEST_P(Posteriors, SampleASingularJointDistribution) {
  const Matrix x_test = uniform(4, 2, 2).replicate(2, 1);
  const Gaussian joint = simple().predict_joint(x_test);
  const Matrix samples = joint.sample(5, 3);
  EXPECT_TRUE(near(samples, joint.sample(5, 3), 0));
  EXPECT_TRUE(near(samples.topRows(4), samples.bottomRows(4), std::sqrt(tolerance(10))));
}

TEST_P(Posteriors, GiveConcurrentThreadsTheSerialAnswers) {
  const Matrix x_test = uniform(7, 2, 2);
  const auto work = [&](const Posterior& posterior) {
    const Matrix fantasy = posterior.fantasize(x_test.row(0), Matrix::Ones(1, 2))
                               .gradient(x_test, Matrix::Ones(7, 2), Matrix())
                               .x_new;
    return Matrix(
        above(above(posterior.predict(x_test).variance, posterior.predict_mean(x_test)),
              above(fantasy.transpose(), posterior.update(x_test, x_test.col(0)).predict_mean(x_test))));
  };
  const Matrix want = work(simple(70));
  const Posterior shared = simple(70);
  std::vector<Matrix> got(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(got.size());
    for (Matrix& own : got) threads.emplace_back([&] { own = work(shared); });
  }
  for (const Matrix& own : got) EXPECT_TRUE(near(own, want, 0));
}

TEST_P(Posteriors, NameBadInput) {
  const Matrix x = uniform(4, 2, 1);
  const Vector y = x.col(0);
  Matrix holed = x;
  holed(2, 1) = std::nan("");
  const ExactGP gp(rbf({1}), GaussianLikelihood(0.1));
  EXPECT_FAILS(InvalidArgument, "x is not finite at row 2, column 1", gp.condition(holed, y, options()));
  EXPECT_FAILS(InvalidArgument, "y is 4 x 2", gp.fit(x, x, options()));
  EXPECT_FAILS(InvalidArgument, "y is 3 x 1", gp.condition(x, y.head(3), options()));
  EXPECT_FAILS(InvalidArgument, "no rows", gp.fit(Matrix(0, 2), Vector(), options()));
  EXPECT_FAILS(InvalidArgument, "reads column 2", GP(rbf({.dims = {2}})).fit(x, y, options()));
  EXPECT_FAILS(InvalidArgument, "rbf.lengthscale has 3", GP(rbf({{1, 2, 3}})).fit(x, y, options()));
  EXPECT_FAILS(InvalidArgument, "index of an output", GP(coregional()).condition(x, y, options()));
  EXPECT_FAILS(InvalidArgument, "overflow", GP(polynomial({9, 1})).condition(1e60 * x, y, options()));
  EXPECT_FAILS(InvalidArgument, "Gaussian noise", ExactGP(rbf(), PoissonLikelihood()));
  const Posterior posterior = gp.condition(x, y, options());
  EXPECT_FAILS(InvalidArgument, "x_test is not finite at row 2, column 1", posterior.predict(holed));
  EXPECT_FAILS(InvalidArgument, "x_test is 4 x 1", posterior.predict_joint(y));
  EXPECT_FAILS(InvalidArgument, "y_new", posterior.update(x, holed.col(1)));
  EXPECT_FAILS(InvalidArgument, "level", posterior.predict_interval(x, 1.0));
  const GP per_row(rbf({1}), GaussianLikelihood::per_row(Vector::Ones(4)));
  EXPECT_FAILS(InvalidArgument, "noise is 4 x 1", per_row.condition(x.topRows(3), y.head(3), options()));
  EXPECT_FAILS(InvalidArgument, "noise_new", per_row.condition(x, y, options()).update(x, y));
}

// Universal kriging is the limit of a polynomial kernel of great variance.
TEST(Means, TrendsCarryTheirCoefficientsUncertainty) {
  const Matrix x = uniform(25, 2, 1);
  const Vector y = wave(x, 0.1) + 5 * x.col(0);
  const Matrix far = 3 * uniform(4, 2, 2);
  for (const int degree : {1, 2}) {
    const GP trend(rbf({0.5}), GaussianLikelihood(0.1), degree == 1 ? Mean::linear() : Mean::quadratic());
    const GP limit(rbf({0.5}) + 1e7 * polynomial({degree, 1}), GaussianLikelihood(0.1));
    EXPECT_TRUE(near(trend.condition(x, y).predict(far), limit.condition(x, y).predict(far), 1e-5));
  }
}

TEST(Outputs, IndependentOnesEqualSeparateModels) {
  const Matrix x = uniform(15, 2, 1);
  Matrix y = normal(15, 2, 2);
  y(14, 1) = std::nan("");
  const StackedOutputs data = stack_outputs(x, y);
  ASSERT_EQ(data.y.size(), 29);
  const Posterior both =
      GP(rbf({0.5}) * coregional({.rank = 0, .kappa = {1, 2}}), GaussianLikelihood({0.1, 0.3}))
          .condition(data.x, data.y);
  const Posterior second =
      GP(2 * rbf({0.5}), GaussianLikelihood(0.3)).condition(x.topRows(14), y.col(1).head(14));
  EXPECT_TRUE(near(both.predict_noisy(at_output(x, 1)), second.predict_noisy(x), 1e-12));
}

TEST(Diagnostics, ScoreCalibrationAndRelevance) {
  const Matrix x = uniform(150, 3, 1);
  const Matrix x_test = uniform(2000, 3, 2);
  const auto target = [](const Matrix& at, unsigned seed) {
    return Vector(wave(at.col(0), 0.1, seed) + 0.3 * at.col(1));
  };
  const Posterior posterior = ExactGP().fit(x, target(x, 3)).posterior;
  const Score scored = score(posterior, x_test, target(x_test, 4));
  const Prediction noisy = posterior.predict_noisy(x_test);
  const Vector squares = (noisy.mean - target(x_test, 4)).array().square();
  EXPECT_NEAR(scored.rmse, std::sqrt(squares.mean()), 1e-12);
  EXPECT_NEAR(
      scored.nlpd,
      (squares.array() / noisy.variance.array() + (2 * M_PI * noisy.variance.array()).log()).mean() / 2,
      1e-12);
  for (const Coverage& coverage : scored.calibration) EXPECT_NEAR(coverage.observed, coverage.level, 0.08);
  EXPECT_NEAR(score_leave_one_out(posterior).rmse, 0.1, 0.02);
  // The two parts have variances 0.595 and 0.03.
  EXPECT_TRUE(near(input_relevance(posterior), Eigen::Vector3d(0.952, 0.048, 0), 0.02));
}

}  // namespace
}  // namespace krig::test

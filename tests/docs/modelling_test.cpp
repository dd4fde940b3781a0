// The samples of the tutorial and of the pages on kernels, models, fitting and fantasies.

#include <filesystem>

#include "support/cases.hpp"

namespace {

using krig::test::near;

class Samples : public ::testing::Test {
 protected:
  const krig::Matrix x = krig::test::uniform(30, 2, 1);
  const krig::Vector y = krig::test::wave(x, 0.1);
  const krig::Matrix x_test = krig::test::uniform(7, 2, 2);
  const krig::Matrix x_new = krig::test::uniform(2, 2, 3);
  const krig::Vector y_new = krig::test::wave(x_new, 0.1);
};

TEST_F(Samples, Tutorial) {
  const std::filesystem::path path = ::testing::TempDir() + "tutorial" + std::to_string(getpid()) + ".krig";

  const krig::Fit fit = krig::ExactGP().fit(x, y);  // x: n × d, y: n × 1
  const krig::Posterior& posterior = fit.posterior;
  const double noise = posterior.parameters().value("noise");

  const krig::Vector means = posterior.predict_mean(x_test);       // The cheapest
  const krig::Prediction latent = posterior.predict(x_test);       // .mean, .variance: without noise
  const krig::Prediction noisy = posterior.predict_noisy(x_test);  // Of a new observation
  const krig::Interval band = posterior.predict_interval(x_test, 0.95);
  const krig::Matrix draws = posterior.predict_joint(x_test).sample(10, /*seed=*/1);  // m × 10
  const krig::Matrix slopes = posterior.predict_with_gradient(x_test).mean_gradient;  // m × d

  const krig::Posterior more = posterior.update(x_new, y_new);
  krig::save(more, path);
  const krig::Posterior loaded = krig::load(path);

  const krig::Kernel kernel = krig::Kernel::parse("2.5 * matern(nu=2.5, lengthscale=[0.5, 1.2])");
  const krig::ExactGP gp(kernel, krig::GaussianLikelihood(0.05));  // A noise variance
  const krig::Options options{
      .device = krig::Device::cpu(), .precision = krig::Precision::float32, .threads = 2};
  const krig::Posterior given = gp.condition(x, y, options);
  const double slope = given.log_marginal_likelihood_gradient().value("matern.lengthscale[1]");

  std::filesystem::remove(path);
  EXPECT_TRUE(near(noisy, {means, latent.variance.array() + noise}, 1e-9));
  EXPECT_TRUE(near((band.lower + band.upper) / 2, means, 1e-9));
  EXPECT_EQ(draws.size() + slopes.size(), 7 * 12);
  EXPECT_TRUE(near(loaded.predict(x_test), more.predict(x_test), 1e-9));
  EXPECT_TRUE(near(slope, gp.condition(x, y).log_marginal_likelihood_gradient()[2].value, 1e-3));
}

TEST_F(Samples, Kernels) {
  const krig::Kernel text = krig::Kernel::parse(
      "2.5 * rbf(lengthscale=[0.5, 1.2]) + matern(nu=1.5, dims=[0]) * periodic(period=fixed(2), dims=[1])");
  const krig::Kernel code =
      2.5 * krig::rbf({.lengthscale = {0.5, 1.2}}) +
      krig::matern({.nu = 1.5, .dims = {0}}) * krig::periodic({.period = krig::fixed(2), .dims = {1}});

  EXPECT_EQ(text.to_string(), code.to_string());
}

TEST_F(Samples, Fitting) {
  const krig::FitOptions fit_options{.priors = {{"noise", krig::Prior::gamma(2, 100)}},
                                     .bounds = {{"matern.lengthscale", {0.1, 1.5}}}};
  const krig::Options options{.progress = [](const krig::Progress& now) { return now.step < 1000; }};
  const krig::Fit fit = krig::ExactGP().fit(x, y, options, fit_options);

  const krig::Score left_out = krig::score_leave_one_out(fit.posterior);  // .rmse, .nlpd, .calibration
  const krig::Vector shares = krig::input_relevance(fit.posterior);       // d × 1, summing to 1

  EXPECT_LE(fit.posterior.parameters().value("matern.lengthscale[0]"), 1.5);
  EXPECT_LT(left_out.rmse, 0.3);
  EXPECT_NEAR(shares.sum(), 1, 1e-12);
}

TEST_F(Samples, Likelihoods) {
  const krig::Vector labels = (x.col(0).array() > 0).cast<double>();

  const krig::Posterior classifier =
      krig::GP(krig::matern(), krig::BernoulliLikelihood()).fit(x, labels).posterior;
  const krig::Vector probability = classifier.predict_noisy(x_test).mean;

  const krig::Mean plane = krig::Mean::function(
      "plane", {.value = [](const krig::MatrixRef& at) { return krig::Vector(2 * at.col(0)); }});
  const krig::ExactGP gp(krig::rbf(), krig::GaussianLikelihood(), plane);

  EXPECT_GT((probability.array() - 0.5).matrix().dot(x_test.col(0)), 0.5);
  EXPECT_NEAR(gp.fit(x, y).posterior.predict_mean(krig::Matrix{{100, 0}})(0), 200, 1e-6);
}

TEST_F(Samples, OutputsAndDerivatives) {
  krig::Matrix outputs(30, 3);
  outputs << krig::test::wave(x, 0), 2 * (2 * x.rowwise().sum()).array().cos().replicate(1, 2);
  const krig::Matrix& values_and_slopes = outputs;

  const krig::StackedOutputs data = krig::stack_outputs(x, outputs);  // outputs: n × 3, NaN where missing
  const krig::Kernel kernel = krig::matern() * krig::coregional({.outputs = 3, .rank = 1});
  const krig::Posterior posterior = krig::ExactGP(kernel).fit(data.x, data.y).posterior;
  const krig::Prediction third = posterior.predict(krig::at_output(x_test, 2));

  const krig::StackedOutputs rows = krig::stack_outputs(x, values_and_slopes);  // n × (1 + d), with d = 2
  const krig::Posterior smooth = krig::ExactGP(krig::rbf({.derivative = 2})).fit(rows.x, rows.y).posterior;
  const krig::Prediction values = smooth.predict(krig::at_output(x_test, 0));

  EXPECT_TRUE(near(third.mean, 2 * (2 * x_test.rowwise().sum()).array().cos(), 0.2));
  EXPECT_TRUE(near(values.mean, krig::test::wave(x_test, 0), 1e-3));
}

TEST_F(Samples, Fantasies) {
  const krig::Posterior posterior = krig::ExactGP().fit(x, y).posterior;
  const krig::Matrix candidates = krig::test::uniform(32 * 4, 2, 4);

  // 32 sets of 4 points, each with 16 samples drawn from the posterior.
  const krig::Fantasy batch =
      posterior.fantasize({.x_new = candidates, .sets = 32, .base_samples = krig::sobol_normal(4, 16)});
  const krig::FantasyWeights weights{.variance = krig::Vector::Ones(32 * x_test.rows()), .by_x_test = false};
  const krig::FantasyGradient g = batch.gradient(x_test, weights);  // g.x_new: 128 × d, and g.prediction

  krig::OnlinePosterior stream(posterior, /*window=*/25);
  stream.add(x_new, y_new);
  const krig::Prediction now = stream.predict(x_test);

  EXPECT_TRUE(near(g.prediction.variance.tail(7), batch.to_posterior(0, 31).predict(x_test).variance, 1e-9));
  EXPECT_TRUE(near(now, stream.snapshot().predict(x_test), 1e-9));
}

}  // namespace

#include <filesystem>
#include <random>

#include "methods/agreement.hpp"
#include "support/devices.hpp"

namespace krig::test {
namespace {

const Options kByFilter{.solver = Solver::state_space};
const Options kByFactor{.device = Device::cpu(), .solver = Solver::cholesky};

// Unsorted, with repeats and a long gap.
Matrix times_of(Index rows, unsigned seed) {
  Matrix x = 3 * uniform(rows, 1, seed);
  x.topRows(rows / 8) = x.bottomRows(rows / 8);
  x.middleRows(rows / 2, rows / 8).array() += 12;
  return x;
}

// Before, among, exactly at and after the rows.
Matrix times_around(const Matrix& x) {
  return above(above(6 * uniform(40, 1, 8), x.topRows(5)), Matrix{{16.0}});
}

ExactGP series_model(const std::string& kernel, const Mean& mean = Mean::constant(0.3)) {
  return ExactGP(Kernel::parse(kernel), GaussianLikelihood(0.05), mean);
}

void expect_cholesky_answers(const GP& gp, const Matrix& x, const Matrix& x_test) {
  const Vector y = wave(x, 0.2);
  const Posterior got = gp.condition(x, y, kByFilter);
  const Posterior want = gp.condition(x, y, kByFactor);
  EXPECT_EQ(got.summary().solver, Solver::state_space);
  expect_same_predictions(got, want, x_test, 1e-8);
  EXPECT_TRUE(near(got.leave_one_out(), want.leave_one_out(), 1e-8));
  EXPECT_TRUE(near(values_of(got.log_marginal_likelihood_gradient()),
                   values_of(want.log_marginal_likelihood_gradient()), 1e-8));
}

TEST(StateSpace, GivesCholeskysAnswersForEveryKernel) {
  // A multiple of the rows between checkpoints, and not.
  for (const Matrix& x : {times_of(96, 1), times_of(75, 2)}) {
    for (const std::string kernel :
         {"2 * matern(nu=0.5, lengthscale=0.7)", "2 * matern(nu=1.5, lengthscale=[0.7])",
          "2 * matern(nu=2.5, lengthscale=0.7)", "matern(nu=7.5, lengthscale=0.9)",
          "cosine(period=3) + constant(value=0.5) + 0.1 * linear() + 0.2 * white()",
          "1.5 * periodic(lengthscale=0.6, period=2.1)",
          "0 * matern(nu=0.5, lengthscale=1) + cosine(period=2)",
          "cosine(period=2) * cosine(period=2) * matern(nu=1.5, lengthscale=4)",
          "0.01 * linear() * linear() * matern(nu=0.5, lengthscale=2) + white() * cosine(period=1)",
          "matern(nu=2.5, lengthscale=9) * periodic(lengthscale=2, period=3) * cosine(period=7)"}) {
      SCOPED_TRACE(kernel);
      expect_cholesky_answers(series_model(kernel), x, times_around(x));
    }
  }
}

TEST(StateSpace, GivesCholeskysAnswersForRandomSumsAndProducts) {
  std::mt19937 engine(4);
  const auto number = [&] { return 0.5 + static_cast<double>(engine() % 100) / 25; };
  const auto leaf = [&] {
    const std::array leaves{matern({.nu = 0.5 + static_cast<double>(engine() % 3), .lengthscale = number()}),
                            cosine({.period = number()}), constant({number()}), 0.05 * linear(), white()};
    return engine() % 3 == 0 ? leaves[0] : leaves[engine() % leaves.size()];
  };
  const auto sum = [&] { return leaf() + leaf(); };
  for (unsigned round = 0; round < 25; ++round) {
    const Kernel kernel = number() * sum() * sum() + matern({.nu = 1.5, .lengthscale = number()}) * leaf();
    SCOPED_TRACE(kernel.to_string());
    const Matrix x = times_of(20 + 3 * round, round);
    expect_cholesky_answers(ExactGP(kernel, GaussianLikelihood(0.05), Mean::zero()), x, times_around(x));
  }
}

TEST(StateSpace, ServesEveryMeanAndNoise) {
  const Matrix x = times_of(70, 3);
  const std::string kernel = "2 * matern(nu=1.5, lengthscale=0.7)";
  for (const Mean& mean : {Mean::zero(), Mean::linear(), Mean::quadratic()})
    expect_cholesky_answers(series_model(kernel, mean), x, times_around(x));
  const Vector noise = 0.1 + 0.05 * uniform(70, 1, 4).array();
  expect_cholesky_answers(ExactGP(Kernel::parse(kernel), GaussianLikelihood::per_row(noise), Mean::zero()), x,
                          times_around(x));
  // The other column only enters the mean.
  expect_cholesky_answers(series_model("matern(nu=2.5, lengthscale=1, dims=[1])", Mean::linear()),
                          normal(50, 2, 5), normal(9, 2, 6));
  expect_cholesky_answers(series_model(kernel), Matrix{{1.0}}, Matrix{{0.0}, {1.0}, {2.0}});
}

TEST(StateSpace, PredictsManyPointsBetweenTwoRows) {
  const Matrix x = times_of(8, 1);
  const Matrix x_test = 20 + uniform(2500, 1, 2).array();
  const ExactGP gp = series_model("matern(nu=1.5, lengthscale=9)");
  EXPECT_TRUE(near(gp.condition(x, wave(x, 0.1), kByFilter).predict(x_test),
                   gp.condition(x, wave(x, 0.1), kByFactor).predict(x_test), 1e-10));
}

TEST(StateSpace, DoesNotDependOnTheUnitOfTime) {
  const Matrix x = times_of(60, 1);
  const auto predicted = [&](double unit) {
    const ExactGP gp(matern({.lengthscale = unit}) * cosine({.period = 2 * unit}), GaussianLikelihood(0.05));
    return gp.condition(unit * x, wave(x, 0.1), kByFilter).predict(unit * times_around(x));
  };
  for (const double unit : {1e-100, 1e100}) EXPECT_TRUE(near(predicted(unit), predicted(1), 1e-10));
}

TEST(StateSpace, KeepsItsDigitsWithLittleNoise) {
  const Matrix x = Vector::LinSpaced(400, 0, 10);
  const Vector y = x.col(0).array().sin();
  const Matrix x_test = 5 + 5 * uniform(50, 1, 1).array();
  const ExactGP gp(matern({.lengthscale = 2}), GaussianLikelihood(1e-8));
  const Prediction got = gp.condition(x, y, kByFilter).predict(x_test);
  const Prediction want = gp.condition(x, y, kByFactor).predict(x_test);
  EXPECT_TRUE(near(got.mean, want.mean, 1e-9));
  EXPECT_TRUE(near(got.variance, want.variance, 1e-5));
}

TEST(StateSpace, KeepsItsDigitsBeforeTheFirstRowAndAtTheEndOfAGap) {
  const Matrix x = above(Vector::LinSpaced(100, 0, 3), Vector::LinSpaced(100, 25, 28));
  const Matrix x_test{{-0.1}, {-0.01}, {0}, {0.01}, {1.5}, {24.9}, {24.99}, {25}, {25.01}};
  for (const std::string kernel :
       {"2e7 * matern(nu=2.5, lengthscale=30)", "1e9 * matern(nu=0.5, lengthscale=1e12)",
        "1e5 * linear() + constant(value=5e7) + matern(nu=1.5, lengthscale=1)"}) {
    SCOPED_TRACE(kernel);
    const ExactGP gp = series_model(kernel);
    const PredictionWithGradient got = gp.condition(x, wave(x, 0.2), kByFilter).predict_with_gradient(x_test);
    const PredictionWithGradient want =
        gp.condition(x, wave(x, 0.2), kByFactor).predict_with_gradient(x_test);
    // Rounding the prior variance costs either solver up to about 1e-7.
    EXPECT_TRUE(near(got.variance.cwiseQuotient(want.variance), Vector::Ones(x_test.rows()), 1e-3));
    EXPECT_TRUE(near(got.variance_gradient, want.variance_gradient, 1e-3));
    EXPECT_TRUE(near(got.mean, want.mean, 1e-3));
    EXPECT_TRUE(near(got.mean_gradient, want.mean_gradient, 1e-3));
  }
}

TEST(StateSpace, ReportsJitterAndOverflow) {
  const Matrix x = times_of(40, 1);
  const ExactGP exact(matern({.lengthscale = 1}), GaussianLikelihood(fixed(0.0)));
  const Posterior posterior = exact.condition(x, wave(x, 0), kByFilter);
  EXPECT_EQ(posterior.summary().jitter, exact.condition(x, wave(x, 0), kByFactor).summary().jitter);
  EXPECT_TRUE(warns_of(posterior.summary(), "jitter"));
  EXPECT_TRUE(near(posterior.predict_mean(x), wave(x, 0), 1e-3));
  EXPECT_FAILS(InvalidArgument, "overflowed", series_model("linear()").condition(1e200 * x, x, kByFilter));
}

TEST(StateSpace, SaysWhyItCannotServe) {
  const Matrix x = times_of(20, 1);
  const auto conditioned = [&](const std::string& kernel, const Matrix& at) {
    return series_model(kernel).condition(at, x, kByFilter);
  };
  EXPECT_FAILS(Unsupported, "rbf has no state-space form", conditioned("rbf()", x));
  EXPECT_FAILS(Unsupported, "half-integer", conditioned("matern(nu=2)", x));
  EXPECT_FAILS(Unsupported, "smoother than nu = 7.5", conditioned("matern(nu=4.5) * matern(nu=4.5)", x));
  EXPECT_FAILS(Unsupported, "more than one column", conditioned("matern()", uniform(20, 2, 1)));
  EXPECT_FAILS(Unsupported, "over 1024 states", conditioned("periodic(lengthscale=1e-6, period=1)", x));
}

TEST(StateSpace, IsChosenWhereItIsQuicker) {
  const auto chosen = [](const std::string& kernel, Index rows) {
    const Matrix x = times_of(rows, 1);
    return series_model(kernel).condition(x, wave(x, 0.2)).summary();
  };
  const Summary summary = chosen("matern(lengthscale=1)", 300);
  EXPECT_EQ(summary.solver, Solver::state_space);
  EXPECT_EQ(summary.device, Device::cpu());
  EXPECT_EQ(summary.device_reason, "the state-space solver runs on the CPU");
  EXPECT_EQ(chosen("matern(lengthscale=1)", 100).solver, Solver::cholesky);
  EXPECT_EQ(chosen("periodic(lengthscale=0.1, period=2)", 300).solver, Solver::cholesky);
  EXPECT_EQ(chosen("periodic(lengthscale=1e-4, period=2)", 300).solver, Solver::cholesky);
}

TEST(StateSpace, FitsAllRowsToCholeskysOptimum) {
  const Matrix x = times_of(600, 1);
  const Vector y = wave(x, 0.2);
  const Fit got = ExactGP().fit(x, y);
  EXPECT_EQ(got.summary.solver, Solver::state_space);
  EXPECT_NEAR(got.posterior.log_marginal_likelihood(),
              ExactGP().fit(x, y, kByFactor).posterior.log_marginal_likelihood(), 0.05);

  const Matrix many = Vector::LinSpaced(40000, 0, 4000);
  const Fit large = ExactGP().fit(many, wave(many, 0.2));
  EXPECT_EQ(large.summary.fit_rows, 40000);
  EXPECT_TRUE(large.summary.converged);
  EXPECT_NEAR(large.posterior.parameters().value("noise"), 0.04, 0.004);
}

TEST(StateSpace, FitsByLeaveOneOutAsCholeskyDoes) {
  const Matrix x = times_of(260, 1);
  const FitOptions settings{.objective = Objective::leave_one_out, .restarts = false};
  EXPECT_TRUE(near(values_of(ExactGP().fit(x, wave(x, 0.2), {}, settings).posterior.parameters()),
                   values_of(ExactGP().fit(x, wave(x, 0.2), kByFactor, settings).posterior.parameters()),
                   1e-9));
}

TEST(StateSpace, IsSavedAsItWasAskedFor) {
  const Matrix x = times_of(40, 1);
  const Posterior posterior = series_model("matern(lengthscale=1)").condition(x, wave(x, 0.2), kByFilter);
  const std::string path = ::testing::TempDir() + "state_space_test.krig";
  save(posterior, path);
  const Posterior loaded = load(path);
  std::filesystem::remove(path);
  EXPECT_EQ(loaded.summary().solver, Solver::state_space);
  expect_same_predictions(loaded, posterior, times_around(x), 0);
}

TEST(StateSpace, StreamsAsCholeskyRefits) {
  const Matrix x = above(Vector::LinSpaced(50, 0, 8), Matrix{{8.0}, {9.5}, {9.0}, {3.0}, {10.0}});
  const Vector y = wave(x, 0.2);
  const Matrix ahead{{12.0}, {10.0}, {10.5}};
  for (const Mean& mean : {Mean::constant(0.3), Mean::quadratic()}) {
    const ExactGP gp = series_model("matern(lengthscale=2) + 0.5 * cosine(period=3) + 0.1 * white()", mean);
    for (const Index window : {0, 30}) {
      OnlinePosterior stream(gp.condition(x.topRows(40), y.head(40), kByFilter), window);
      const auto expect_rows = [&](Index first, Index end) {
        const Posterior want =
            gp.condition(x.middleRows(first, end - first), y.segment(first, end - first), kByFactor);
        EXPECT_TRUE(near(stream.log_marginal_likelihood(), want.log_marginal_likelihood(), 1e-9));
        EXPECT_TRUE(near(stream.predict_noisy(ahead), want.predict_noisy(ahead), 1e-9));
        EXPECT_TRUE(near(stream.predict(x), want.predict(x), 1e-9));
        EXPECT_TRUE(near(stream.snapshot().x(), want.x(), 0));
        EXPECT_EQ(stream.summary().solver, Solver::state_space);
      };
      // Later rows, a repeated time, an unsorted pair, and an earlier row.
      Index end = 40;
      for (const Index count : {1, 9, 1, 2, 1, 1}) {
        stream.add(x.middleRows(end, count), y.segment(end, count));
        end += count;
        expect_rows(window > 0 ? end - window : 0, end);
      }
      stream.remove(0);
      expect_rows(window > 0 ? end - window + 1 : 1, end);
    }
  }
}

TEST(StateSpace, StreamsASingularRowWithJitter) {
  const Matrix x = Vector::LinSpaced(10, 0, 9);
  const ExactGP gp(matern({.lengthscale = 1}), GaussianLikelihood(fixed(0.0)));
  OnlinePosterior stream(gp.condition(x, x, kByFilter));
  stream.add(x.bottomRows(1), x.bottomRows(1));
  EXPECT_TRUE(warns_of(stream.summary(), "jitter"));
  EXPECT_TRUE(near(stream.predict(x).mean, x, 1e-6));
}

}  // namespace
}  // namespace krig::test

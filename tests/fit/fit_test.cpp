#include <fstream>

#include "support/devices.hpp"
#include "support/models.hpp"

namespace krig::test {
namespace {

class Fits : public OnEveryBackend {};
KRIG_ON_EVERY_BACKEND(Fits);

double rms(const Vector& errors) { return std::sqrt(errors.array().square().mean()); }

// Columns: year, CO2.
Matrix mauna_loa() {
  std::ifstream file("examples/mauna-loa-co2.csv");
  std::string header;
  std::getline(file, header);
  Matrix table(820, 2);
  char comma = 0;
  for (auto row : table.rowwise()) file >> row(0) >> comma >> row(1);
  return table;
}

TEST_P(Fits, LearnASignalAndItsNoiseRepeatably) {
  const Matrix x = uniform(60, 2, 1);
  const Fit fit = ExactGP().fit(x, wave(x, 0.1), options());
  EXPECT_TRUE(fit.summary.converged);
  EXPECT_TRUE(fit.summary.warnings.empty());
  EXPECT_EQ(fit.summary.fit_rows, 60);
  EXPECT_EQ(fit.summary.precision, GetParam().precision);
  EXPECT_NEAR(std::sqrt(fit.posterior.parameters().value("noise")), 0.1, 0.03);
  EXPECT_LT(rms(fit.posterior.predict_mean(x) - wave(x, 0)), 0.07);
  EXPECT_TRUE(near(values_of(ExactGP().fit(x, wave(x, 0.1), options()).posterior.parameters()),
                   values_of(fit.posterior.parameters()), 0));
}

TEST(Fit, ChangesOnlyByTheUnitsOfTheData) {
  for (const Index rows : {40, 600}) {
    for (const char* text : {"matern()", "rq(dims=[1]) + rbf() * periodic(dims=[0])"}) {
      const Matrix x = uniform(rows, 2, 1);
      const Vector y = wave(x, 0.1) + 0.5 * wave(6 * x.col(0), 0);
      const auto converted = [](Matrix points) {
        points.col(0) = 1e6 * points.col(0).array() + 3e9;
        points.col(1) *= 1e-7;
        return points;
      };
      const GP gp(Kernel::parse(text));
      const Prediction want = gp.fit(x, y).posterior.predict(uniform(9, 2, 2));
      const Prediction got =
          gp.fit(converted(x), 1e-9 * y.array() + 1e-6).posterior.predict(converted(uniform(9, 2, 2)));
      EXPECT_TRUE(near({1e9 * (got.mean.array() - 1e-6), 1e18 * got.variance}, want, 1e-4)) << text << rows;
    }
  }
}

TEST(Fit, EndsWhereTheGradientVanishesForEveryModel) {
  for (const Model& model : gaussian_models()) {
    SCOPED_TRACE(model.name);
    const Matrix x = model.points(40, 1);
    const Vector y = wave(x, 0.2);
    const Posterior fitted = model.gp.fit(x, y, {}, {.default_priors = false, .tolerance = 1e-9}).posterior;
    EXPECT_GT(fitted.log_marginal_likelihood(), model.gp.condition(x, y).log_marginal_likelihood());
    if (model.name == "heteroskedastic") continue;
    const Vector by_logs =
        values_of(fitted.log_marginal_likelihood_gradient()).cwiseProduct(values_of(fitted.parameters()));
    EXPECT_LT(by_logs.cwiseAbs().maxCoeff(), 0.02);
  }
}

TEST(Fit, DoesNotStopEarlyAfterAVeryPoorStart) {
  const Matrix x = uniform(60, 2, 1);
  const Vector y = wave(x, 0.2);
  const Fit fit =
      GP(0.01 * matern({.lengthscale = {5, 5}}), GaussianLikelihood(1e-7)).fit(x, y, {}, {.restarts = false});
  EXPECT_NEAR(fit.posterior.log_marginal_likelihood(), GP().fit(x, y).posterior.log_marginal_likelihood(),
              0.05);
}

// On this many rows the last stage starts from a subset's optimum and curvature.
TEST(Fit, ReachesTheSameOptimumInFewerEvaluationsFromASubset) {
  const Matrix x = uniform(520, 4, 1);
  const Vector y = wave(x, 0.2);
  const GP gp(rbf());
  const Fit staged = gp.fit(x, y, {}, {.default_priors = false});
  const Fit direct = gp.fit(x, y, {}, {.default_priors = false, .restarts = false});
  EXPECT_GT(staged.posterior.log_marginal_likelihood(), direct.posterior.log_marginal_likelihood() - 0.02);
  EXPECT_LT(staged.summary.evaluations, direct.summary.evaluations);

  // A bound between the subset's optimum and that of all rows, on one side or the other.
  const double noise = staged.posterior.parameters().value("noise");
  for (const Bounds bounds : {Bounds{1.01 * noise, 1}, Bounds{1e-6, 0.99 * noise}}) {
    const Fit held = gp.fit(x, y, {}, {.default_priors = false, .bounds = {{"noise", bounds}}});
    EXPECT_TRUE(held.summary.converged);
    EXPECT_NEAR(held.posterior.parameters().value("noise"), std::clamp(noise, bounds.lower, bounds.upper),
                0.005 * noise);
  }
}

TEST(Fit, CanMaximiseLeaveOneOut) {
  const Matrix x = uniform(40, 2, 1);
  const Vector y = wave(x, 0.2);
  for (const Mean& mean : {Mean::constant(), Mean::linear()}) {
    const FitOptions by{.objective = Objective::leave_one_out, .default_priors = false, .tolerance = 1e-10};
    const Posterior fitted = GP(rbf(), GaussianLikelihood(), mean).fit(x, y, {}, by).posterior;
    const Vector values = values_of(fitted.parameters());
    const auto loss = [&](const Matrix& shares) {
      return score_leave_one_out(
                 with_parameter_values(fitted.model(), values.cwiseProduct(shares)).condition(x, y))
          .nlpd;
    };
    EXPECT_LT(differences(loss, Vector::Ones(values.size())).cwiseAbs().maxCoeff(), 1e-3);
  }
}

TEST(Fit, HonoursFixedValuesBoundsAndPriors) {
  const Matrix x = uniform(40, 2, 1);
  const Vector y = wave(x, 0.2);
  const Parameters held =
      GP(fixed(2) * rq({.alpha = fixed(3)}), GaussianLikelihood(fixed(0.5)), Mean::constant(fixed(1)))
          .fit(x, y, {}, {.bounds = {{"rq.lengthscale", {0.1, 0.2}}}})
          .posterior.parameters();
  EXPECT_TRUE(near(values_of(held), Eigen::Matrix<double, 6, 1>(2, 0.2, 0.2, 3, 0.5, 1), 1e-15));
  for (const Prior& prior : {Prior::normal(0.3, 0.02), Prior::log_normal(-1, 0.1), Prior::gamma(30, 100),
                             Prior::half_cauchy(0.01)}) {
    const Posterior fitted =
        GP(rbf())
            .fit(x, y, {}, {.default_priors = false, .priors = {{"noise", prior}}, .tolerance = 1e-10})
            .posterior;
    const double noise = fitted.parameters().value("noise");
    const double slope = (prior.log_density(noise + 1e-7) - prior.log_density(noise - 1e-7)) / 2e-7;
    EXPECT_NEAR(noise * fitted.log_marginal_likelihood_gradient().value("noise"), -noise * slope, 0.01);
  }
  EXPECT_FAILS(InvalidArgument, "no parameter 'nois'",
               GP().fit(x, y, {}, {.priors = {{"nois", Prior::gamma(1, 1)}}}));
  EXPECT_FAILS(InvalidArgument, "leave noise no valid value",
               GP().fit(x, y, {}, {.bounds = {{"noise", {2, 1}}}}));
}

// From SciPy.
TEST(Priors, HaveTheirTextbookDensities) {
  EXPECT_NEAR(Prior::normal(1, 2).log_density(0.5), -1.643335713764618, 1e-14);
  EXPECT_NEAR(Prior::log_normal(1, 2).log_density(0.5), -1.277281955084434, 1e-14);
  EXPECT_NEAR(Prior::gamma(3, 2).log_density(0.5), -1.0, 1e-14);
  EXPECT_NEAR(Prior::half_cauchy(2).log_density(0.5), -1.205354507665835, 1e-14);
  EXPECT_FAILS(InvalidArgument, "rate", Prior::gamma(1, 0));
}

TEST(Fit, ReportsProgressAndCanBeCancelled) {
  const Matrix x = uniform(500, 1, 1);
  std::vector<std::string> stages;
  const auto note = [&](const Progress& progress) {
    stages.push_back(progress.stage);
    return progress.stage != "fitting on 500 rows";
  };
  EXPECT_FAILS(Cancelled, "fitting", GP().fit(x, wave(x, 0.1), {.progress = note}));
  EXPECT_EQ(stages.front(), "racing starts on 304 rows");
}

TEST(Fit, WarnsOfWhatItCouldNotDo) {
  const Matrix x = uniform(60, 1, 1);
  const Summary short_fit = GP().fit(x, wave(x, 0.1), {}, {.max_evaluations = 2}).summary;
  EXPECT_FALSE(short_fit.converged);
  EXPECT_TRUE(warns_of(short_fit, "without converging"));
  EXPECT_TRUE(warns_of(GP().fit(x, Vector::Constant(60, 3e7)).summary, "do not vary"));
  EXPECT_TRUE(warns_of(GP(linear()).fit(x, normal(60, 1, 2)).summary, "as noise"));
}

TEST(Fit, UsesJitterWhereTheNoiseIsFixedAtZero) {
  const Matrix x = uniform(25, 1, 1).replicate(2, 1);
  const Fit fit = GP(rbf(), GaussianLikelihood(fixed(0))).fit(x, wave(x, 0));
  EXPECT_GT(fit.summary.jitter, 0);
  EXPECT_LT(rms(fit.posterior.predict_mean(0.9 * x) - wave(0.9 * x, 0)), 1e-4);
}

// A few hundred random rows of this look like noise.
TEST(Fit, FindsDetailFinerThanASubsetShows) {
  const Matrix x = uniform(1500, 1, 1);
  EXPECT_LT(rms(GP(rbf()).fit(x, wave(300 * x, 0.1)).posterior.predict_mean(x) - wave(300 * x, 0)), 0.1);
}

TEST(Fit, LearnsWithinFarApartSitesAndDespiteAFarInput) {
  for (const Index columns : {1, 2}) {
    const Matrix x = uniform(80, columns, 1);
    Matrix sites = x;
    sites.col(0).tail(40).array() += 1e8;
    Matrix filled = x;
    filled(0, 0) = -999999;
    for (const Matrix& inputs : {sites, filled}) {
      const Fit fit = GP().fit(inputs, wave(x, 0.05));
      EXPECT_NEAR(std::sqrt(fit.posterior.parameters().value("noise")), 0.05, 0.025) << columns;
      EXPECT_LT(rms(fit.posterior.predict_mean(inputs) - wave(x, 0)), 0.05) << columns;
    }
  }
}

TEST(Fit, IsConfidentOfLabelsThatCanBeSeparated) {
  const Vector x = Vector::LinSpaced(40, -1, 1);
  const Posterior posterior =
      GP(matern(), BernoulliLikelihood()).fit(x, (x.array() > 0).cast<double>().matrix()).posterior;
  const Vector ends = posterior.predict_noisy(Matrix{{-0.9}, {0.9}}).mean;
  EXPECT_LT(ends(0), 0.1);
  EXPECT_GT(ends(1), 0.9);
}

TEST(Fit, DoesNotTakeOutputsOfUnlikeUnitsForBadConditioning) {
  const Matrix x = uniform(30, 1, 1);
  Matrix y(30, 2);
  y << wave(x, 0.1), 1e8 * wave(2 * x, 0.1);
  const auto [points, values] = stack_outputs(x, y);
  const Posterior posterior = GP(matern() * coregional()).fit(points, values).posterior;
  EXPECT_FALSE(warns_of(posterior.summary(), "badly conditioned"));
  const Posterior more = posterior.update(at_output(Matrix{{0.3}}, 0), Matrix{{0.5}});
  EXPECT_FALSE(warns_of(more.summary(), "badly conditioned"));
}

TEST(Fit, LearnsFromDerivativesAndFromRelatedOutputs) {
  const Matrix x = uniform(12, 1, 1);
  const Matrix x_test = 0.8 * uniform(30, 1, 2);
  Matrix y(12, 2);
  y << wave(3 * x, 0), 6 * (6 * x).array().cos();
  StackedOutputs data = stack_outputs(x, y);
  EXPECT_LT(rms(GP(rbf({.derivative = 1})).fit(data.x, data.y).posterior.predict_mean(at_output(x_test, 0)) -
                wave(3 * x_test, 0)),
            1e-3);

  // The second output is seen on one side alone, and in other units.
  const Matrix dense = uniform(50, 1, 3);
  y.resize(50, 2);
  y << wave(3 * dense, 0.02),
      (dense.array() < 0).select(500 - 1000 * wave(3 * dense, 0.02, 4).array(), std::nan(""));
  data = stack_outputs(dense, y);
  const Vector second =
      GP(matern() * coregional()).fit(data.x, data.y).posterior.predict_mean(at_output(x_test, 1));
  EXPECT_LT(rms(second.array() - 500 + 1000 * wave(3 * x_test, 0).array()), 50);
}

TEST(Fit, StartsASpectralMixtureFromThePeriodogram) {
  const auto signal = [](const Matrix& at) { return Vector(wave(10 * at, 0) + 0.5 * wave(23 * at, 0)); };
  const Matrix x = uniform(120, 1, 1);
  const Matrix beyond = 0.5 * uniform(30, 1, 2).array() + 1.5;
  const Posterior posterior =
      GP(spectral_mixture({.components = 2})).fit(x, signal(x) + 0.05 * normal(120, 1, 3)).posterior;
  EXPECT_LT(rms(posterior.predict_mean(beyond) - signal(beyond)), 0.1);
}

TEST(Fit, FindsThePeriodWhenAHarmonicIsStronger) {
  const Matrix x = uniform(150, 1, 1);
  for (const int harmonic : {2, 3}) {
    const Vector y = 0.4 * wave(4 * M_PI * x, 0) + wave(harmonic * 4 * M_PI * x, 0.1);
    EXPECT_NEAR(GP(periodic()).fit(x, y).posterior.parameters().value("periodic.period"), 0.25, 1e-3);
  }
}

TEST(MaunaLoa, ThePeriodIsFoundToBeAYear) {
  const Matrix table = mauna_loa();
  for (const Kernel& kernel : {periodic(), rbf() + periodic()}) {
    EXPECT_NEAR(GP(kernel).fit(table.col(0), table.col(1)).posterior.parameters().value("periodic.period"), 1,
                0.005);
  }
}

// Taking the seasons for noise is a local optimum, at −1820.
TEST(MaunaLoa, TheDefaultModelFollowsTheSeasons) {
  const Matrix table = mauna_loa();
  EXPECT_GT(GP().fit(table.col(0), table.col(1)).posterior.log_marginal_likelihood(), -1200);
}

TEST(MaunaLoa, MaximumLikelihoodReachesThatOfScikitLearn) {
  const Matrix table = mauna_loa();
  const GP gp(
      Kernel::parse(
          "2500 * rbf(lengthscale=50) + 4 * rbf(lengthscale=100) * periodic(lengthscale=1, period=fixed(1))"
          " + 0.25 * rq(lengthscale=1, alpha=1) + 0.01 * rbf(lengthscale=0.1)"),
      GaussianLikelihood(0.01), Mean::constant());
  EXPECT_NEAR(gp.condition(table.col(0), table.col(1)).log_marginal_likelihood(), -745.507, 1e-3);
  EXPECT_GE(
      gp.fit(table.col(0), table.col(1), {}, {.default_priors = false}).posterior.log_marginal_likelihood(),
      -213.9);
}

}  // namespace
}  // namespace krig::test

// What conjugate gradients do at their limits, and in fits, updates and files. None of it depends on the back
// end.

#include <thread>

#include "methods/iterative_support.hpp"

namespace krig::test {
namespace {

using testing::Contains;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::ThrowsMessage;

class IterativeUse : public testing::Test {
 protected:
  Posterior cg(IterativeOptions iterative = {}) const {
    return readings_model().condition(data.x, data.y, by_cg({.device = Device::cpu()}, std::move(iterative)));
  }
  void expect_agreement(const GP& gp, const MatrixRef& x, const Vector& y, const MatrixRef& at) const {
    const double spread = std::sqrt((y.array() - y.mean()).square().mean());
    expect_within_tolerance(gp.condition(x, y, by_cg()).predict(at),
                            gp.condition(x, y, by_cholesky()).predict(at), spread);
  }

  const Readings data{240, 1};
  const Matrix points = 1.3 * Readings(12, 3).x;
};

TEST_F(IterativeUse, KeepsItsPromisesForManyKernelsNoisesAndSizes) {
  const std::array kernels{
      "2 * rbf(lengthscale=0.7)", "1 * matern(nu=0.5, lengthscale=3)", "1 * rbf(lengthscale=0.02)",
      "0.5 * linear() + 1 * periodic(lengthscale=2, period=1.7) * rq(lengthscale=2, alpha=1)"};
  std::uint64_t seed = 0;
  for (const char* kernel : kernels) {
    for (const auto& [rows, noise] : {std::pair{2, 0.1}, {7, 1e-5}, {150, 3.0}, {150, 1e-5}}) {
      SCOPED_TRACE(std::string(kernel) + ", " + std::to_string(rows) + " rows, noise " +
                   std::to_string(noise));
      const Readings own(rows, ++seed);
      expect_agreement(ExactGP(Kernel::parse(kernel), GaussianLikelihood(noise)), own.x, own.y, points);
    }
  }
}

TEST_F(IterativeUse, ServesNoiseThatVariesByRowOverSixDecades) {
  const Vector noise = (1e-3 * (2 * Readings(240, 9).x.col(0)).array().exp()).matrix();
  expect_agreement(readings_model(GaussianLikelihood::per_row(noise)), data.x, data.y, points);
}

TEST_F(IterativeUse, ZeroNoiseIsAnsweredWithReportedJitter) {
  const Posterior posterior = readings_model(GaussianLikelihood(0.0)).condition(data.x, data.y, by_cg());
  EXPECT_DOUBLE_EQ(posterior.summary().jitter, 1.3e-10);
  EXPECT_THAT(posterior.summary().warnings, Contains(HasSubstr("jitter")));
  const Posterior exact =
      readings_model(GaussianLikelihood(1.3e-10)).condition(data.x, data.y, by_cholesky());
  EXPECT_LT(largest_gap(posterior.predict_mean(points), exact.predict_mean(points)), 1e-3 * data.spread());
  const Vector ratios = posterior.predict(points).variance.cwiseQuotient(exact.predict(points).variance);
  EXPECT_LT(largest_gap(ratios, Vector::Ones(12)), 0.01);
  EXPECT_EQ(posterior.update(points.topRows(1), Vector::Ones(1)).summary().warnings.size(),
            posterior.summary().warnings.size());
}

TEST_F(IterativeUse, NoiseFreeFitsInterpolate) {
  const auto truth = [](const Matrix& x) -> Vector { return x.col(0).array().sin() + x.col(1).array(); };
  const Matrix x = 0.5 * data.x.topRows(120);
  const Matrix inside = 0.3 * points;
  for (const Likelihood& likelihood : {GaussianLikelihood(), GaussianLikelihood(fixed(0.0))}) {
    const Fit fit = ExactGP(matern(), likelihood).fit(x, truth(x), by_cg());
    EXPECT_LT(largest_gap(fit.posterior.predict_mean(inside), truth(inside)), 1e-3);
  }
}

TEST_F(IterativeUse, TargetsThatEqualTheMeanNeedNoIteration) {
  const Posterior posterior = readings_model().condition(data.x, Vector::Constant(240, 0.2), by_cg());
  EXPECT_EQ(posterior.summary().iterative.iterations, 0);
  EXPECT_EQ(posterior.predict_mean(points), Vector::Constant(12, 0.2));
  EXPECT_TRUE(std::isfinite(posterior.log_marginal_likelihood_gradient()[0].value));
}

TEST_F(IterativeUse, MissingTheToleranceIsNeverSilent) {
  const auto names_residual = ContainsRegex("did not converge .* residual is [0-9]");
  EXPECT_THAT([&] { cg({.max_iterations = 2}); }, ThrowsMessage<NotConverged>(names_residual));
  const Posterior rough = cg({.max_iterations = 2, .preconditioner_rank = 5, .allow_unconverged = true});
  EXPECT_FALSE(rough.summary().converged);
  EXPECT_THAT(rough.summary().warnings, Contains(names_residual));
  EXPECT_LT(largest_gap(rough.predict_mean(points), cg().predict_mean(points)),
            rough.summary().iterative.mean_error * data.spread());
  EXPECT_THAT([&] { rough.predict(points); }, ThrowsMessage<NotConverged>(names_residual));
  EXPECT_THROW(rough.predict_joint(points), NotConverged);
  EXPECT_THROW(rough.leave_one_out(), NotConverged);
  EXPECT_THROW(rough.log_marginal_likelihood(), NotConverged);
  EXPECT_THROW(rough.log_marginal_likelihood_gradient(), NotConverged);
  EXPECT_FALSE(from_bytes(to_bytes(rough)).summary().converged);
}

TEST_F(IterativeUse, ResidualToleranceStopsSooner) {
  const IterativeSummary early = cg({.residual_tolerance = 0.01}).summary().iterative;
  EXPECT_LE(early.residual, 0.01);
  EXPECT_LT(early.iterations, cg().summary().iterative.iterations);
}

TEST_F(IterativeUse, RefusesBadOptionsByName) {
  const std::vector<std::pair<IterativeOptions, const char*>> cases{
      {{.tolerance = 0}, "iterative.tolerance"},
      {{.variance_tolerance = NAN}, "variance_tolerance"},
      {{.residual_tolerance = 1}, "residual_tolerance"},
      {{.max_iterations = 0}, "max_iterations"},
      {{.preconditioner_rank = -1}, "preconditioner_rank"},
      {{.probes = 1}, "probes"}};
  for (const auto& item : cases) {
    EXPECT_THAT([&] { cg(item.first); }, ThrowsMessage<InvalidArgument>(HasSubstr(item.second)));
  }
}

TEST_F(IterativeUse, ShowsProgressAndCancelsAtAnyReport) {
  std::vector<Progress> reports;
  Options options = by_cg();
  options.progress = [&](const Progress& progress) { return reports.push_back(progress), true; };
  const Posterior posterior = readings_model().condition(data.x, data.y, options);
  EXPECT_THAT(reports.front().stage, HasSubstr("preconditioner"));
  EXPECT_EQ(reports.back().step, posterior.summary().iterative.iterations);
  EXPECT_NEAR(reports.back().value, posterior.summary().iterative.residual, 1e-9);
  EXPECT_EQ(reports.back().fraction, 1);
  for (const std::size_t allowed : {std::size_t{0}, reports.size() - 1}) {
    options.progress = [seen = std::size_t{0}, allowed](const Progress&) mutable { return seen++ < allowed; };
    EXPECT_THROW(readings_model().condition(data.x, data.y, options), Cancelled);
  }
  EXPECT_THROW(posterior.with_variance_cache(0.01, [](const Progress&) { return false; }), Cancelled);
}

TEST_F(IterativeUse, RepeatsForASeedOnAnyThreadAndInAnyBatch) {
  const Posterior posterior = cg();
  const Prediction serial = cg().predict(points);
  const double likelihood = cg().log_marginal_likelihood();
  std::vector<std::jthread> threads;
  threads.reserve(3);
  for (int i = 0; i < 3; ++i) {
    threads.emplace_back([&] {
      EXPECT_EQ(posterior.log_marginal_likelihood(), likelihood);
      EXPECT_EQ(posterior.predict(points).variance, serial.variance);
    });
  }
  threads.clear();
  EXPECT_NEAR(posterior.predict(points.topRows(1)).variance(0), serial.variance(0), 1e-9);
  EXPECT_NE(readings_model()
                .condition(data.x, data.y, by_cg({.device = Device::cpu(), .seed = 1}))
                .log_marginal_likelihood(),
            likelihood);
}

TEST_F(IterativeUse, LeaveOneOutAgreesWithAndWithoutACache) {
  const Readings few(60, 1);
  const Prediction wanted = readings_model().condition(few.x, few.y, by_cholesky()).leave_one_out();
  const Posterior posterior = readings_model().condition(few.x, few.y, by_cg());
  for (const Prediction& got :
       {posterior.leave_one_out(), posterior.with_variance_cache(0.9).leave_one_out()}) {
    EXPECT_LT(largest_gap(got.mean, wanted.mean), 1e-3);
    EXPECT_LT(largest_gap(got.variance.cwiseQuotient(wanted.variance), Vector::Ones(60)), 1e-3);
  }
}

TEST_F(IterativeUse, CacheOfASmoothKernelIsSmallAndHoldsAwayFromItsCheckPoints) {
  const ExactGP gp(Kernel::parse("1 * rbf(lengthscale=1.5)"), GaussianLikelihood(0.01));
  const Readings many(700, 1);
  const Posterior cached = gp.condition(many.x, many.y, by_cg()).with_variance_cache();
  EXPECT_LT(cached.summary().iterative.variance_cache_rank, 175);
  const Matrix fresh = Readings(200, 8).x;
  expect_within_tolerance(cached.predict(fresh), gp.condition(many.x, many.y, by_cholesky()).predict(fresh),
                          many.spread());
  EXPECT_EQ(cached.update(points.topRows(1), Vector::Ones(1)).summary().iterative.variance_cache_rank, 0);
}

TEST_F(IterativeUse, CacheOutgrowsAWeakPreconditioner) {
  const ExactGP gp(Kernel::parse("1.5 * rbf(lengthscale=3)"), GaussianLikelihood(0.01));
  for (const Index rows : {1, 30, 90}) {
    const Readings few(rows, 1);
    const Posterior cached =
        gp.condition(few.x, few.y, by_cg({.device = Device::cpu()}, {.preconditioner_rank = 3}))
            .with_variance_cache();
    EXPECT_THAT(cached.summary().warnings, testing::IsEmpty()) << rows;
    expect_within_tolerance(cached.predict(points), gp.condition(few.x, few.y, by_cholesky()).predict(points),
                            1);
  }
}

TEST_F(IterativeUse, ServesRepeatedRowsAndFarOffsets) {
  Matrix x(240, 2);
  x << data.x.topRows(120), data.x.topRows(120);
  expect_agreement(readings_model(), x.array() + 1e9, data.y, points.array() + 1e9);
}

TEST_F(IterativeUse, UpdateStartsWarmAndEqualsARefit) {
  const IterativeOptions weak{.preconditioner_rank = 20};
  const Posterior parent = readings_model().condition(data.x.topRows(239), data.y.head(239),
                                                      by_cg({.device = Device::cpu()}, weak));
  const Vector before = parent.predict_mean(points);
  const Posterior child = parent.update(data.x.bottomRows(1), data.y.tail(1));
  expect_within_tolerance(child.predict(points),
                          readings_model().condition(data.x, data.y, by_cholesky()).predict(points),
                          data.spread());
  EXPECT_EQ(child.summary().solver, Solver::cg);
  EXPECT_EQ(child.summary().rows, 240);
  EXPECT_LT(child.summary().iterative.iterations, cg(weak).summary().iterative.iterations);
  EXPECT_EQ(parent.predict_mean(points), before);
}

TEST_F(IterativeUse, LoadingRepeatsNoSolveUnlessMoreIsAskedFor) {
  const Posterior saved =
      cg({.variance_tolerance = 1e-4, .preconditioner_rank = 30, .probes = 8, .estimate_likelihood = true});
  int reports = 0;
  Options options{.device = Device::cpu(), .progress = [&](const Progress&) { return ++reports > 0; }};
  const Posterior loaded = from_bytes(to_bytes(saved), options);
  EXPECT_EQ(reports, 0);
  EXPECT_EQ(loaded.log_marginal_likelihood(), saved.log_marginal_likelihood());
  EXPECT_EQ(loaded.summary().iterative.log_likelihood_error, saved.summary().iterative.log_likelihood_error);
  EXPECT_EQ(loaded.summary().iterative.residual, saved.summary().iterative.residual);
  EXPECT_EQ(loaded.predict(points).mean, saved.predict(points).mean);
  EXPECT_EQ(loaded.predict(points).variance, saved.predict(points).variance);
  options.iterative.tolerance = 1e-8;
  EXPECT_LE(from_bytes(to_bytes(saved), options).summary().iterative.mean_error, 1e-8);
  EXPECT_GT(reports, 0);
}

TEST_F(IterativeUse, FitMatchesCholeskysAndRepeats) {
  const Readings test(200, 5);
  const Fit exact = ExactGP().fit(data.x, data.y, by_cholesky());
  // From a poor start and with no warm-up, every step is taken by conjugate gradients.
  const ExactGP poor(Kernel::parse("5 * matern(nu=2.5, lengthscale=[0.3, 0.3])"), GaussianLikelihood(0.5));
  const Fit fit = poor.fit(data.x, data.y, by_cg(), {.restarts = false});
  EXPECT_TRUE(fit.summary.converged);
  EXPECT_EQ(fit.summary.fit_rows, 240);
  EXPECT_GT(fit.summary.iterative.log_likelihood_error.value(), 0);
  EXPECT_NEAR(fit.posterior.model().condition(data.x, data.y, by_cholesky()).log_marginal_likelihood(),
              exact.posterior.log_marginal_likelihood(), 1);
  EXPECT_NEAR(score(fit.posterior, test.x, test.y).rmse / score(exact.posterior, test.x, test.y).rmse, 1,
              0.02);
  EXPECT_EQ(poor.fit(data.x, data.y, by_cg(), {.restarts = false}).posterior.kernel().to_string(),
            fit.posterior.kernel().to_string());
}

TEST_F(IterativeUse, AutomaticKeepsCholeskyWhereOtherLibrariesSwitch) {
  const Readings many(801, 1);
  EXPECT_EQ(readings_model().condition(many.x, many.y, {.device = Device::cpu()}).summary().solver,
            Solver::cholesky);
}

// Cholesky would need terabytes. The first report of work shows the choice, and cancels.
TEST_F(IterativeUse, AutomaticTakesCgWhereCholeskyCannotFit) {
  Matrix x(400000, 1);
  for (Index i = 0; i < x.rows(); ++i) x(i) = static_cast<double>(i);
  std::string stage;
  const Options options{
      .device = Device::cpu(),
      .progress = [&](const Progress& progress) { return stage = progress.stage, stage == "estimating"; },
      .iterative = {.preconditioner_rank = 1}};
  EXPECT_THROW(
      ExactGP(Kernel::parse("1 * rbf(lengthscale=1)"), GaussianLikelihood(1e-6)).condition(x, x, options),
      Cancelled);
  EXPECT_THAT(stage, HasSubstr("preconditioner"));
}

}  // namespace
}  // namespace krig::test

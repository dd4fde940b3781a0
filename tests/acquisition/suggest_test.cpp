#include <cmath>
#include <set>
#include <thread>

#include "support.hpp"

namespace krig::test {
namespace {

SearchOptions quick_search() { return {.raw_samples = 64, .starts = 4}; }

double least_distance(const Matrix& x) {
  double least = HUGE_VAL;
  for (Index i = 0; i < x.rows(); ++i) {
    for (Index j = 0; j < i; ++j) least = std::min(least, (x.row(i) - x.row(j)).norm());
  }
  return least;
}

class Suggestions : public OnEveryBackend {};
KRIG_ON_EVERY_BACKEND(Suggestions);

TEST_P(Suggestions, BeatAFineGrid) {
  const auto references = every_acquisition(rippled(5, 1), unit_box(1), Goal::minimize);
  const auto acquisitions = every_acquisition(rippled(5, 1, options()), unit_box(1), Goal::minimize);
  for (std::size_t i = 0; i < acquisitions.size(); ++i) {
    const Suggestion next = suggest(acquisitions[i].acquisition, 1, quick_search());
    const Acquisition& reference = references[i].acquisition;
    const Vector on_grid = reference.value(unit_grid(101));
    const double slack = (is_float32() ? 1e-3 : 1e-6) * std::abs(on_grid.maxCoeff());
    EXPECT_GE(reference.value(next.x)(0), on_grid.maxCoeff() - slack) << acquisitions[i].name;
    EXPECT_NEAR(next.value(0), reference.value(next.x)(0), slack) << acquisitions[i].name;
  }
}

TEST(Suggest, BatchesHaveNoRepeatsEvenWhenOneCornerIsBest) {
  const Matrix x = unit_points(20, 2, 1);
  const Posterior slope =
      ExactGP(9 * rbf({.lengthscale = 3.0}), GaussianLikelihood(1e-4)).condition(x, x.rowwise().sum());
  const Matrix pending{{1.0, 1.0}};
  for (const auto& [name, acquisition] : every_acquisition(slope, unit_box(2), Goal::maximize, pending)) {
    const Suggestion next = suggest(acquisition, 4, quick_search());
    ASSERT_EQ(next.x.rows(), 4);
    EXPECT_GT(least_distance(above(pending, next.x)), 1e-4) << name;
    EXPECT_TRUE(next.x.minCoeff() >= 0 && next.x.maxCoeff() <= 1) << name;
  }
}

TEST(Suggest, ABatchIsRefinedAsAWhole) {
  const Posterior unknown =
      ExactGP(rbf({.lengthscale = 0.3}), GaussianLikelihood(0.01)).condition(Matrix{{9.0}}, Matrix{{0.0}});
  const Acquisition acquisition = variance_reduction(unknown, unit_box(1), {.points = unit_grid(41)});
  EXPECT_NEAR(suggest(acquisition).x(0), 0.5, 1e-3);
  const Suggestion pair = suggest(acquisition, 2, quick_search());
  EXPECT_NEAR(pair.x.sum(), 1, 1e-3);
  EXPECT_NEAR(pair.value.sum(), acquisition.value(pair.x, 2)(0), 1e-12);
}

TEST(Suggest, UnitsAndTheGoalsSignChangeNothing) {
  const Posterior plain = rippled(9, 2);
  const auto convert = [](Matrix x) {
    x.col(0) = 1e-6 * x.col(0);
    x.col(1) = 3e5 * x.col(1).array() + 1.7e9;
    return x;
  };
  const Matrix ends = convert(Matrix{{0, 0}, {1, 1}});
  const Box box{ends.row(0).transpose(), ends.row(1).transpose()};
  const auto expected = every_acquisition(plain, unit_box(2));
  for (const double unit : {1e-9, -1e7}) {
    const Posterior other = ExactGP(1.5 * unit * unit * matern({.lengthscale = {0.25e-6, 0.75e5}}),
                                    GaussianLikelihood(0.02 * unit * unit), Mean::constant(50.25 * unit))
                                .condition(convert(plain.x()), unit * (plain.y().array() + 50).matrix());
    const auto actual = every_acquisition(other, box, unit > 0 ? Goal::maximize : Goal::minimize);
    for (std::size_t i = 0; i < actual.size(); ++i) {
      // A change of sign mirrors the random draws, so only what has none must stay.
      if (unit < 0 && (actual[i].name == "kg" || actual[i].name == "thompson")) continue;
      const Index count = unit > 0 ? 2 : 1;
      const Matrix difference = suggest(actual[i].acquisition, count, quick_search()).x -
                                convert(suggest(expected[i].acquisition, count, quick_search()).x);
      EXPECT_LT((difference * (box.upper - box.lower).cwiseInverse().asDiagonal()).cwiseAbs().maxCoeff(),
                1e-3)
          << actual[i].name << " in units of " << unit;
    }
  }
}

TEST(Suggest, FindsTheBestMixOfIntegersCategoriesAndHeldInputs) {
  Matrix x = unit_points(25, 4, 3);
  const Vector y = ripples(x);
  x.col(1) = (40 * x.col(1)).array().round();
  x.col(2) = (4 * x.col(2)).array().floor();
  const Kernel kernel = matern({.lengthscale = {0.3, 12, 1}, .dims = {0, 1, 3}}) *
                        categorical({.lengthscale = 2.0, .dims = {2}});
  const Posterior posterior = ExactGP(kernel, GaussianLikelihood(0.01)).condition(x, y);
  const Box box{Vector{{0, 2.5, 0, 0.37}}, Vector{{1, 38.2, 3, 0.37}}, {1}};
  Matrix grid(21 * 36 * 4, 4);
  for (Index i = 0; i < grid.rows(); ++i) {
    const Index category = i / 21 / 36;
    grid.row(i) << i % 21 / 20.0, 3 + i / 21 % 36, category, 0.37;
  }
  for (const auto& [name, acquisition] : every_acquisition(posterior, box)) {
    const Suggestion next = suggest(acquisition, 1, {.raw_samples = 128, .starts = 8});
    EXPECT_THAT(next.x(1),
                testing::AllOf(testing::Eq(std::round(next.x(1))), testing::Ge(3), testing::Le(38)))
        << name;
    EXPECT_THAT(next.x(2), testing::AnyOf(0, 1, 2, 3)) << name;
    EXPECT_EQ(next.x(3), 0.37) << name;
    if (name == "ei" || name == "ucb" || name == "thompson") {
      EXPECT_GE(next.value(0), acquisition.value(grid).maxCoeff() - 1e-9) << name;
    }
  }
}

TEST(Suggest, UsesUpASmallGridAndThenRefuses) {
  const Box box{Vector{{0, 0}}, Vector{{2, 1}}, {0, 1}};
  for (const NamedAcquisition& named :
       every_acquisition(rippled(9, 2), box, Goal::maximize, Matrix{{1, 1}})) {
    const Matrix x = suggest(named.acquisition, 5).x;
    std::set<double> cells;
    for (Index i = 0; i < x.rows(); ++i) cells.insert(x(i, 0) + 3 * x(i, 1));
    EXPECT_THAT(cells, testing::ElementsAre(0, 1, 2, 3, 5)) << named.name;
    EXPECT_FAILS(InvalidArgument, "count is 6, but the box has too few distinct points",
                 suggest(named.acquisition, 6));
  }
}

// Output 0 is 10 + x, and output 1 peaks at x = 0.3.
Posterior two_outputs() {
  const Matrix x = unit_grid(8);
  Matrix y(8, 2);
  y << x.array() + 10, -4 * (x.array() - 0.3).square();
  const StackedOutputs data = stack_outputs(x, y);
  return ExactGP(rbf({.lengthscale = 0.6}) * coregional({.rank = 0, .kappa = {1, 1}}),
                 GaussianLikelihood(1e-4), Mean::constant({10, 0}))
      .condition(data.x, data.y);
}

TEST(Suggest, OptimisesOneOutputUnderAConstraintOnAnother) {
  const Posterior posterior = two_outputs();
  const auto at = [](double output) { return Box{Vector{{0, output}}, Vector{{1, output}}}; };
  const Suggestion peak = suggest(log_expected_improvement(posterior, at(1)));
  EXPECT_NEAR(peak.x(0), 0.3, 0.02);
  EXPECT_EQ(peak.x(1), 1);
  EXPECT_GT(peak.value(0), -10);
  EXPECT_NEAR(
      suggest(log_expected_improvement(posterior, at(0), {.constraints = {{posterior, {.lower = -0.49}, 1}}}))
          .x(0),
      0.65, 0.02);

  const Box both{Vector{{0, 0}}, Vector{{1, 1}}};
  EXPECT_FAILS(InvalidArgument, "box must hold the index column, 1,",
               log_expected_improvement(posterior, both));
  EXPECT_FAILS(InvalidArgument, "box.lower has 2", log_expected_improvement(posterior, at(2)));
  EXPECT_EQ(suggest(variance_reduction(posterior, both, {.points = at_output(unit_grid(9), 1)})).x(1), 1);
}

TEST(Suggest, SeeksFeasibilityWhileNoRowHasIt) {
  const Matrix x{{0.0}, {0.1}, {0.2}, {0.3}};
  const ExactGP gp(rbf({.lengthscale = 0.5}), GaussianLikelihood(1e-4));
  const Posterior objective = gp.condition(x, -x);
  const Posterior limit = gp.condition(x, 2 * x);
  EXPECT_GT(
      suggest(log_expected_improvement(objective, unit_box(1), {.constraints = {{limit, {.lower = 1}}}}))
          .x(0),
      0.5);
}

TEST(Suggest, ServesLabelsInBatches) {
  const Matrix x = unit_grid(21);
  const Vector labels = ((x.array() - 0.6).abs() < 0.17).cast<double>();
  const Posterior posterior = GP(4 * rbf({.lengthscale = 0.2}), BernoulliLikelihood()).condition(x, labels);
  for (const Acquisition& acquisition :
       {log_expected_improvement(posterior, unit_box(1)), upper_confidence_bound(posterior, unit_box(1))}) {
    const Matrix next = suggest(acquisition, 2, quick_search()).x;
    EXPECT_LT((next.array() - 0.6).abs().maxCoeff(), 0.2);
    EXPECT_GT(least_distance(next), 0.01);
  }
  EXPECT_FAILS(Unsupported, "the knowledge gradient needs Gaussian noise",
               knowledge_gradient(posterior, unit_box(1)));
  EXPECT_FAILS(Unsupported, "variance reduction needs Gaussian noise",
               variance_reduction(posterior, unit_box(1)));
}

TEST(Suggest, AgreesAcrossSolversAndKindsOfNoise) {
  const Matrix x{{0.2, 0.1}, {0.7, 0.9}, {0.2, 0.5}, {0.7, 0.1}, {0.2, 0.9}, {0.7, 0.5}};
  const Kernel kernel = rbf({.lengthscale = {0.3, 0.4}});
  const ExactGP gp(kernel, GaussianLikelihood(0.05));
  const Matrix pending = unit_points(1, 2, 2);
  const Matrix at = unit_points(3, 2, 3);
  const auto expected = every_acquisition(gp.condition(x, ripples(x)), unit_box(2), Goal::maximize, pending);
  for (const Posterior& posterior :
       {gp.condition(x, ripples(x), {.solver = Solver::cg, .iterative = {.tolerance = 1e-9}}),
        gp.condition(x, ripples(x), {.solver = Solver::kronecker}),
        ExactGP(kernel, GaussianLikelihood::per_row(Vector::Constant(6, 0.05))).condition(x, ripples(x))}) {
    for (std::size_t i = 0; const auto& [name, acquisition] :
                            every_acquisition(posterior, unit_box(2), Goal::maximize, pending)) {
      const AcquisitionGradient actual = acquisition.value_with_gradient(at);
      const AcquisitionGradient reference = expected[i++].acquisition.value_with_gradient(at);
      EXPECT_LT(relative_error(actual.value, reference.value), 1e-6) << name;
      EXPECT_LT(relative_error(actual.gradient, reference.gradient), name == "kg" ? 5e-3 : 1e-6) << name;
    }
  }
}

TEST(Suggest, RepeatsForASeedOnAnyThread) {
  const Posterior posterior = rippled(9, 2);
  const auto others = every_acquisition(posterior, unit_box(2), Goal::maximize, {}, 1);
  for (std::size_t i = 0; const NamedAcquisition& named : every_acquisition(posterior, unit_box(2))) {
    Matrix beside;
    std::thread thread([&] { beside = suggest(named.acquisition, 2, quick_search()).x; });
    const Matrix x = suggest(named.acquisition, 2, quick_search()).x;
    thread.join();
    EXPECT_EQ(x, beside) << named.name;
    EXPECT_NE(x, suggest(others[i++].acquisition, 2, quick_search()).x) << named.name;
  }
}

TEST(Suggest, ReportsProgressAndCanBeCancelled) {
  const Acquisition acquisition = log_expected_improvement(rippled(9, 2), unit_box(2));
  std::set<std::string> stages;
  SearchOptions options = quick_search();
  options.progress = [&](const Progress& progress) {
    stages.insert(progress.stage);
    return progress.fraction >= 0 && progress.fraction <= 1 && std::isfinite(progress.value);
  };
  const Matrix x = suggest(acquisition, 2, options).x;
  EXPECT_THAT(stages,
              testing::ElementsAre("choosing point 1 of 2", "choosing point 2 of 2", "refining the batch"));
  options.progress = [](const Progress& progress) { return progress.step < 3; };
  EXPECT_FAILS(Cancelled, "choosing point 1 of 2", suggest(acquisition, 2, options));
  EXPECT_EQ(suggest(acquisition, 2, quick_search()).x, x);
}

TEST(Suggest, ErrorsNameTheArgument) {
  const Posterior p = rippled(5, 2);
  const Box box = unit_box(2);
  const Vector zeros = Vector::Zero(2);
  const auto bad_box = [&](const Box& given, const std::string& cause) {
    EXPECT_FAILS(InvalidArgument, cause, log_expected_improvement(p, given));
  };
  bad_box({}, "box.lower is 0 x 1");
  bad_box({zeros, Vector::Ones(3)}, "box.upper is 3 x 1");
  bad_box({zeros, Vector{{1, HUGE_VAL}}}, "box.upper is not finite at row 1");
  bad_box({zeros, Vector{{1, -1}}}, "box is reversed at column 1");
  bad_box({Vector{{-1e308, 0}}, Vector{{1e308, 1}}}, "box is too wide at column 0");
  bad_box({zeros, zeros, {2}}, "box.integers has 2");
  bad_box({Vector{{0, 0.2}}, Vector{{1, 0.8}}, {1}}, "box has no whole number at column 1");

  const auto bad_improvement = [&](const ExpectedImprovementArguments& given, const std::string& cause) {
    EXPECT_FAILS(InvalidArgument, cause, log_expected_improvement(p, box, given));
  };
  bad_improvement({.best = NAN}, "best is not finite");
  bad_improvement({.pending = Matrix::Zero(1, 3)}, "pending is 1 x 3");
  bad_improvement({.pending = Matrix{{0, NAN}}}, "pending is not finite");
  bad_improvement({.samples = 0}, "samples is 0");
  bad_improvement({.constraints = {{p}, {rippled(5, 1)}}}, "constraints[1].posterior has 1 inputs");
  bad_improvement({.constraints = {{p, {1, 0}}}}, "constraints[0].bounds");
  bad_improvement({.constraints = {{p, {NAN, 0}}}}, "constraints[0].bounds");
  bad_improvement({.constraints = {{p, {}, 1}}}, "constraints[0].output is 1");
  EXPECT_FAILS(InvalidArgument, "deviations is -1", upper_confidence_bound(p, box, {.deviations = -1}));
  EXPECT_FAILS(InvalidArgument, "samples is 1", knowledge_gradient(p, box, {.samples = 1}));
  EXPECT_FAILS(InvalidArgument, "features is 0", thompson_sampling(p, box, {.features = 0}));
  EXPECT_FAILS(InvalidArgument, "points is 2 x 1",
               variance_reduction(p, box, {.points = Matrix::Zero(2, 1)}));
  EXPECT_FAILS(InvalidArgument, "weights is 2 x 1",
               variance_reduction(p, box, {.points = p.x(), .weights = zeros}));
  EXPECT_FAILS(InvalidArgument, "weights is -1 at row 0",
               variance_reduction(p, box, {.points = p.x(), .weights = -Vector::Ones(5)}));

  const Acquisition bound = upper_confidence_bound(p, box);
  EXPECT_FAILS(InvalidArgument, "x is 2 x 3", bound.value(Matrix::Zero(2, 3)));
  EXPECT_FAILS(InvalidArgument, "x is not finite", bound.value_with_gradient(Matrix{{0, NAN}}));
  EXPECT_FAILS(InvalidArgument, "q is 0", bound.value(p.x(), 0));
  EXPECT_FAILS(InvalidArgument, "not a multiple of q = 2", bound.value(p.x(), 2));
  EXPECT_FAILS(Unsupported, "one point at a time", bound.value(p.x(), 5));
  EXPECT_FAILS(InvalidArgument, "count is 0", suggest(bound, 0));
  EXPECT_FAILS(InvalidArgument, "raw_samples is 0", suggest(bound, 1, {.raw_samples = 0}));
  EXPECT_FAILS(InvalidArgument, "starts is 0", suggest(bound, 1, {.starts = 0}));
  EXPECT_FAILS(InvalidArgument, "max_evaluations is 0", suggest(bound, 1, {.max_evaluations = 0}));
  for (const auto& [name, acquisition] : every_acquisition(p, box))
    EXPECT_EQ(acquisition.value_with_gradient(Matrix(0, 2)).value.size(), 0) << name;
}

}  // namespace
}  // namespace krig::test

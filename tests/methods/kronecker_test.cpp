#include <filesystem>
#include <random>

#include "methods/agreement.hpp"
#include "support/devices.hpp"

namespace krig::test {
namespace {

// Every combination of one row of each block, shuffled.
Matrix grid_of(const std::vector<Matrix>& blocks) {
  Matrix x(1, 0);
  for (const Matrix& block : blocks) {
    Matrix larger(x.rows() * block.rows(), x.cols() + block.cols());
    for (Index i = 0; i < larger.rows(); ++i) {
      larger.row(i).head(x.cols()) = x.row(i % x.rows());
      larger.row(i).tail(block.cols()) = block.row(i / x.rows());
    }
    x = larger;
  }
  std::mt19937 engine(1);
  for (Index i = x.rows() - 1; i > 0; --i) x.row(i).swap(x.row(static_cast<Index>(engine() % (i + 1))));
  return x;
}

Matrix line_of(Index count, Index columns = 1) { return normal(count, columns, 10 + count); }
Matrix labels_to(Index count) { return Vector::LinSpaced(count, 0, static_cast<double>(count - 1)); }

Vector targets_on(const Matrix& x) {
  return (2 * x.col(0)).array().sin() + x.col(x.cols() - 1).array().cos() +
         0.2 * normal(x.rows(), 1, 3).array();
}

struct GridCase {
  std::string name;
  GP gp;
  Matrix x;
  bool is_labelled = false;  // The last column holds outputs or categories

  // Scattered points.
  Matrix points(Index count, unsigned seed) const {
    Matrix result = normal(count, x.cols(), seed);
    for (Index i = 0; is_labelled && i < count; ++i) result(i, x.cols() - 1) = static_cast<double>(i % 2);
    return result;
  }
};

std::vector<GridCase> grid_cases() {
  const auto model = [](const char* text, const Likelihood& noise = GaussianLikelihood(0.1),
                        const Mean& mean = Mean::zero()) { return GP(Kernel::parse(text), noise, mean); };
  const Matrix plane = grid_of({line_of(5), line_of(7)});
  Matrix repeated = line_of(6, 2);
  repeated.row(4) = repeated.row(1);
  const Matrix latin{{0, 0, 0}, {0, 1, 1}, {1, 0, 1}, {1, 1, 0}};
  return {
      {"one lengthscale", model("1.5 * rbf(lengthscale=0.8)", GaussianLikelihood(0.1), Mean::constant(0.4)),
       plane},
      {"padded columns", model("rbf(lengthscale=[0.8, 1.1])"), grid_of({line_of(23), line_of(3)})},
      {"three axes", model("2 * rbf(lengthscale=[0.7, 1, 1.3])"),
       grid_of({line_of(3), line_of(5), line_of(2)})},
      {"one level", model("rbf(lengthscale=[0.7, 1])"), grid_of({line_of(1), line_of(5)})},
      {"one row", model("rbf(lengthscale=[0.7, 1])"), line_of(1, 2)},
      {"space and time",
       model("matern(lengthscale=[1, 2], dims=[0, 2]) * (0.5 * periodic(lengthscale=1, period=2, dims=[1]) + "
             "0.3 * linear(dims=[1])) * 1.2"),
       grid_of({line_of(7, 2), line_of(3)})(Eigen::all, std::vector<int>{0, 2, 1})},
      {"no variance at 0", model("polynomial(degree=2, offset=0.5, dims=[0]) * linear(dims=[1])"),
       grid_of({line_of(4), labels_to(3)})},
      {"repeats and an unread column", model("rbf(lengthscale=1, dims=[0, 2])"),
       grid_of({line_of(4), line_of(2), line_of(3)})},
      {"crossed only in pairs", model("rbf(lengthscale=1.2)"), grid_of({latin, line_of(3)})},
      {"linear mean", model("rbf(lengthscale=0.8)", GaussianLikelihood(0.1), Mean::linear()), plane},
      {"noise by row",
       model("rbf(lengthscale=0.8)", GaussianLikelihood::per_row(0.1 + plane.col(0).array().square())),
       plane},
      {"categories", model("rq(lengthscale=1, alpha=2, dims=[0]) * categorical(lengthscale=0.7, dims=[1])"),
       grid_of({line_of(5), labels_to(3)}), true},
      {"coregional",
       model("rbf(lengthscale=[1, 0.7]) * coregional(outputs=3, w=[1, -0.5, 0.3], kappa=[0.2, 0.4, 0.1])",
             GaussianLikelihood({0.1, 0.3, 0.05})),
       grid_of({repeated, labels_to(3)}), true},
      {"independent outputs",
       model("matern(lengthscale=1) * coregional(outputs=2, rank=0, kappa=[2, 0.5])",
             GaussianLikelihood({0.2, 0.1})),
       grid_of({line_of(9, 2), labels_to(2)}), true}};
}

class Kronecker : public OnEveryBackend {
 protected:
  Options on_grid() const {
    Options result = options();
    result.solver = Solver::kronecker;
    return result;
  }
  void for_each_case(
      const std::function<void(const GridCase&, const Posterior& got, const Posterior& want)>& check) {
    for (const GridCase& one : grid_cases()) {
      SCOPED_TRACE(one.name);
      const Vector y = targets_on(one.x);
      const Posterior got = one.gp.condition(one.x, y, on_grid());
      ASSERT_EQ(got.summary().solver, Solver::kronecker);
      check(one, got, one.gp.condition(one.x, y, kDense));
    }
  }
  double allowed() const { return tolerance(500); }

  inline static const Options kDense{.device = Device::cpu(), .solver = Solver::cholesky};
};

TEST_P(Kronecker, PredictsAsCholesky) {
  for_each_case([&](const GridCase& one, const Posterior& got, const Posterior& want) {
    expect_same_predictions(got, want, one.points(9, 1), allowed());
    // Points on a grid take another path, also where cells are missing.
    const Matrix cells = one.x.topRows(one.x.rows() - one.x.rows() / 5);
    EXPECT_TRUE(near(got.predict(cells).mean, want.predict(cells).mean, allowed()));
    EXPECT_TRUE(near(got.predict(cells).variance, want.predict(cells).variance, allowed()));
  });
}

TEST_P(Kronecker, HasCholeskysGradientAndLeaveOneOut) {
  for_each_case([&](const GridCase&, const Posterior& got, const Posterior& want) {
    EXPECT_TRUE(near(values_of(got.log_marginal_likelihood_gradient()),
                     values_of(want.log_marginal_likelihood_gradient()), allowed()));
    EXPECT_TRUE(near(got.leave_one_out().mean, want.leave_one_out().mean, allowed()));
    EXPECT_TRUE(near(got.leave_one_out().variance, want.leave_one_out().variance, allowed()));
  });
}

TEST_P(Kronecker, FantasisesAndUpdatesAsCholesky) {
  for_each_case([&](const GridCase& one, const Posterior& got, const Posterior& want) {
    const Matrix x_new = one.points(3, 2);
    const Matrix x_test = one.points(4, 3);
    const Matrix samples = normal(3, 2, 4);
    const Vector noise = Vector::Constant(3, 0.2);
    const auto gradient = [&](const Posterior& posterior) {
      return posterior.fantasize(x_new, samples, noise).gradient(x_test, normal(4, 2, 5), Vector::Ones(4));
    };
    const FantasyGradient own = gradient(got);
    const FantasyGradient dense = gradient(want);
    EXPECT_TRUE(near(own.prediction.mean, dense.prediction.mean, allowed()));
    EXPECT_TRUE(near(own.prediction.variance, dense.prediction.variance, allowed()));
    EXPECT_TRUE(near(own.x_new, dense.x_new, allowed()));
    EXPECT_TRUE(near(own.y_new, dense.y_new, allowed()));
    EXPECT_TRUE(near(own.x_test, dense.x_test, allowed()));
    EXPECT_TRUE(near(got.update(x_new, samples.col(0), noise).predict_mean(x_test),
                     dense.prediction.mean.col(0), allowed()));
  });
}

TEST_P(Kronecker, SavesAndLoads) {
  const std::string path =
      ::testing::TempDir() + "kronecker-" + std::to_string(std::random_device()()) + ".krig";
  const GridCase one = grid_cases().back();
  const Posterior saved = one.gp.condition(one.x, targets_on(one.x), on_grid());
  // An update off the grid must load too.
  for (const Posterior& posterior : {saved, saved.update(one.points(1, 1), Vector::Ones(1))}) {
    save(posterior, path);
    const Posterior loaded = load(path, {.device = GetParam().device});
    EXPECT_EQ(loaded.summary().solver, posterior.summary().solver);
    expect_same_predictions(loaded, posterior, one.points(5, 2), allowed());
  }
  std::filesystem::remove(path);
}

TEST_P(Kronecker, ReportsTheJitterThatNoNoiseNeeds) {
  const Matrix x = grid_of({labels_to(12) / 12, labels_to(11) / 11});
  const Vector y = x.col(0) - x.col(1);
  const Posterior got = ExactGP(rbf({.lengthscale = 1}), GaussianLikelihood(0)).condition(x, y, on_grid());
  EXPECT_GT(got.summary().jitter, 0);
  EXPECT_LT(got.summary().jitter, 1e-9);
  EXPECT_TRUE(warns_of(got.summary(), "jitter"));
  EXPECT_TRUE(near(got.predict_mean(x), y, 1e-4));
}

KRIG_ON_EVERY_BACKEND(Kronecker);

TEST(KroneckerOnCpu, FitsAsCholesky) {
  for (const GridCase& one : {grid_cases()[1], grid_cases().back()}) {
    const auto fit = [&](Solver solver) { return one.gp.fit(one.x, targets_on(one.x), {.solver = solver}); };
    const Fit got = fit(Solver::kronecker);
    EXPECT_EQ(got.summary.solver, Solver::kronecker);
    EXPECT_TRUE(got.summary.converged);
    EXPECT_NEAR(got.posterior.log_marginal_likelihood(),
                fit(Solver::cholesky).posterior.log_marginal_likelihood(), 0.02);
  }
}

TEST(KroneckerOnCpu, IsAutomaticWhereItPaysAndWhileUpdatesKeepTheGrid) {
  const ExactGP gp(rbf({.lengthscale = 1}), GaussianLikelihood(0.1));
  const auto on = [&](const Matrix& x) { return gp.condition(x, targets_on(x)); };
  const Posterior grid = on(grid_of({line_of(20), line_of(15)}));
  EXPECT_EQ(grid.summary().solver, Solver::kronecker);
  EXPECT_EQ(on(grid.x().topRows(299)).summary().solver, Solver::cholesky);
  EXPECT_EQ(on(grid_of({line_of(300), line_of(1)})).summary().solver, Solver::cholesky);
  const Matrix slice = grid_of({line_of(20), line_of(1)});
  EXPECT_EQ(grid.update(slice, targets_on(slice)).summary().solver, Solver::kronecker);
  EXPECT_EQ(grid.update(slice.topRows(1), Vector::Ones(1)).summary().solver, Solver::cholesky);
}

TEST(KroneckerOnCpu, OutputsMayHaveAnyUnits) {
  const Matrix x = grid_of({line_of(70, 2), labels_to(3)});
  const Vector units = (1e6 * Vector::Ones(x.rows()).array()).pow(x.col(2).array() - 1);
  const Kernel kernel = Kernel::parse(
      "matern(nu=0.5, lengthscale=1) * coregional(outputs=3, w=[1e-6, -1, 1e6], kappa=[1e-12, 1, 1e12])");
  // Without noise the eigenvalues span too much, and Cholesky is chosen.
  for (const double noise : {0.01, 0.0}) {
    const ExactGP gp(kernel, GaussianLikelihood({1e-12 * noise, noise, 1e12 * noise}));
    const Vector y = targets_on(x).cwiseProduct(units);
    const Posterior got = gp.condition(x, y);
    EXPECT_EQ(got.summary().solver, noise > 0 ? Solver::kronecker : Solver::cholesky);
    EXPECT_EQ(got.summary().jitter, 0);
    const Prediction own = got.leave_one_out();
    const Prediction want = gp.condition(x, y, {.solver = Solver::cholesky}).leave_one_out();
    EXPECT_TRUE(near(own.mean.cwiseQuotient(units), want.mean.cwiseQuotient(units), 1e-10));
    EXPECT_TRUE(near(own.variance.cwiseQuotient(want.variance), Vector::Ones(x.rows()), 1e-10));
  }
}

TEST(KroneckerOnCpu, ManyScatteredPointsAgreeWithFew) {
  const Matrix x = grid_of({line_of(9), line_of(4), line_of(3)});
  const Posterior posterior = ExactGP(rbf({.lengthscale = 1}), GaussianLikelihood(0.1))
                                  .condition(x, targets_on(x), {.solver = Solver::kronecker});
  const Matrix x_test = normal(8200, 3, 1);
  const Prediction all = posterior.predict(x_test);
  const PredictionWithGradient last = posterior.predict_with_gradient(x_test.bottomRows(20));
  EXPECT_TRUE(near(all.mean.tail(20), last.mean, 1e-12));
  EXPECT_TRUE(near(all.variance.tail(20), last.variance, 1e-12));
}

TEST(KroneckerOnCpu, SaysWhyItCannotServe) {
  const Matrix x = grid_of({line_of(4), line_of(3)});
  const auto expect_refusal = [](const char* kernel, const Likelihood& likelihood, const Matrix& rows,
                                 const char* words) {
    const GP gp(Kernel::parse(kernel), likelihood);
    const Options options{.solver = Solver::kronecker};
    EXPECT_FAILS(Unsupported, words, gp.condition(rows, targets_on(rows), options));
    if (kernel[0] == '0') return;  // A fit moves off a variance of 0
    EXPECT_FAILS(Unsupported, words, gp.fit(rows, targets_on(rows), options));
  };
  const GaussianLikelihood noise(0.1);
  expect_refusal("matern()", noise, x, "not a product");
  expect_refusal("rbf(dims=[0]) + rbf(dims=[1])", noise, x, "not a product");
  expect_refusal("rbf()", noise, x.topRows(11), "not a complete grid");
  // As many rows as cells, but one twice.
  Matrix doubled = x;
  doubled.row(0) = doubled.row(1);
  expect_refusal("rbf()", noise, doubled, "not a complete grid");
  expect_refusal("rbf()", GaussianLikelihood::per_row(x.rowwise().squaredNorm()), x, "more than one axis");
  expect_refusal("rbf()", HeteroskedasticLikelihood(), x, "heteroskedastic");
  expect_refusal("rbf(derivative=1)", noise, grid_of({line_of(4), labels_to(2)}), "derivatives");
  expect_refusal("0 * rbf(lengthscale=1)", noise, x, "0 at every row");
}

}  // namespace
}  // namespace krig::test

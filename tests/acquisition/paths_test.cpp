#include <cmath>

#include "support.hpp"

namespace krig::test {
namespace {

// Each sample mean and covariance must lie within 4.5 of its own standard errors of the posterior's.
void expect_moments(const Posterior& posterior, const Matrix& x, Index count = 1500, Index features = 16) {
  const Gaussian joint = posterior.predict_joint(x);
  const Matrix draws = SamplePaths(posterior, count, 5, features).value(x);
  const Matrix centred = (draws.colwise() - joint.mean()).transpose();
  const auto expect_average = [&](const Vector& terms, double expected, double scale) {
    const double error = std::sqrt((terms.squaredNorm() / count - terms.mean() * terms.mean()) / count);
    EXPECT_NEAR(terms.mean(), expected, 4.5 * error);
    EXPECT_LT(error, 0.08 * scale);
  };
  for (Index i = 0; i < x.rows(); ++i) {
    expect_average(centred.col(i), 0, std::sqrt(joint.covariance()(i, i)));
    for (Index j = 0; j <= i; ++j) {
      expect_average(centred.col(i).cwiseProduct(centred.col(j)), joint.covariance()(i, j),
                     std::sqrt(joint.covariance()(i, i) * joint.covariance()(j, j)));
    }
  }
}

// By the first `columns` columns.
void expect_slopes(const Posterior& posterior, const Matrix& x, Index columns) {
  const SamplePaths paths(posterior, 2, 6, 16);
  const auto values = [&](const Matrix& moved) -> Vector {
    Matrix at = x;
    at.leftCols(columns) = moved;
    return paths.value(at).col(1);
  };
  EXPECT_LT(relative_error(paths.gradient(x, 1).leftCols(columns),
                           numerical_gradient(values, x.leftCols(columns), 1, 1e-7)),
            1e-5);
}

const Matrix& probe_points() {
  static const Matrix points{{0.1, 0.2}, {0.25, 0.3}, {0.6, 0.9}, {1.4, -0.3}};
  return points;
}

TEST(SamplePaths, HaveThePosteriorsMomentsAndSlopesForEachKernel) {
  const Matrix x = unit_points(3, 2, 1);
  for (const char* text :
       {"2 * rbf(lengthscale=[0.3, 0.6])", "matern(nu=0.5, lengthscale=0.5)",
        "matern(nu=1.5, lengthscale=0.4)", "matern(nu=2.5, lengthscale=0.3)",
        "matern(nu=0.8, lengthscale=0.4)", "matern(nu=12, lengthscale=0.3)", "rq(lengthscale=0.3, alpha=0.6)",
        "periodic(lengthscale=0.9, period=[0.7, 1.3])", "cosine(period=[0.9, 2])",
        "linear() + constant(value=0.5)", "polynomial(degree=3, offset=0.7)",
        "spectral_mixture(components=1, weight=[2], frequency=[1, 0.5], bandwidth=[0.3, 0.2])",
        "(rbf(lengthscale=0.4, dims=[0]) + 0.5 * linear()) * matern(nu=1.5, lengthscale=0.7, dims=[1])"}) {
    SCOPED_TRACE(text);
    const Posterior posterior =
        ExactGP(Kernel::parse(text), GaussianLikelihood(0.3)).condition(x, ripples(x));
    expect_moments(posterior, probe_points());
    expect_slopes(posterior, probe_points(), 2);
  }
}

TEST(SamplePaths, ServeCategoriesOutputsAndDerivatives) {
  const Matrix x{{0.1, 0}, {0.5, 1}, {0.8, 0}};
  const Matrix at{{0.3, 0}, {0.3, 1}, {0.45, 1}, {1.0, 0}};
  for (const char* text :
       {"rbf(lengthscale=0.3, dims=[0]) * categorical(lengthscale=1.5, dims=[1]) + 0.4 * white(dims=[1])",
        "matern(lengthscale=0.3) * coregional(outputs=2, rank=1, w=[1, -0.8], kappa=[0.2, 0.5])",
        "rbf(lengthscale=0.3, derivative=1) + constant(value=0.5)",
        "2 * matern(lengthscale=0.4, derivative=1)"}) {
    SCOPED_TRACE(text);
    const Posterior posterior =
        ExactGP(Kernel::parse(text), GaussianLikelihood(0.3)).condition(x, ripples(x));
    expect_moments(posterior, at);
    expect_slopes(posterior, at, 1);
  }
}

TEST(SamplePaths, ServeEachMethodOfInference) {
  const Kernel kernel =
      1.5 * rbf({.lengthscale = 0.4, .dims = {0}}) * matern({.lengthscale = 0.5, .dims = {1}});
  const Matrix x{{0.2, 0.1}, {0.7, 0.9}, {0.2, 0.5}, {0.7, 0.1}, {0.2, 0.9}, {0.7, 0.5}};
  const Vector y = ripples(x);
  const ExactGP gp(kernel, GaussianLikelihood(0.2), Mean::constant(3.0));
  const std::vector<std::pair<std::string, Posterior>> posteriors{
      {"trend", ExactGP(kernel, GaussianLikelihood(0.2), Mean::linear()).condition(x, y)},
      {"row noise", ExactGP(kernel, GaussianLikelihood::per_row(x.col(1))).condition(x, y)},
      {"cg", gp.condition(x, y, {.solver = Solver::cg})},
      {"cg with a trend",
       ExactGP(kernel, GaussianLikelihood(0.2), Mean::linear()).condition(x, y, {.solver = Solver::cg})},
      {"kronecker", gp.condition(x, y, {.solver = Solver::kronecker})},
      {"sgpr", SparseGP(kernel, GaussianLikelihood(0.2), unit_points(3, 2, 2)).condition(x, y)},
      {"laplace", GP(kernel, PoissonLikelihood()).condition(x, Vector{{0, 3, 1, 7, 2, 4}})}};
  for (const auto& [name, posterior] : posteriors) {
    SCOPED_TRACE(name);
    expect_moments(posterior, probe_points());
    expect_slopes(posterior, probe_points(), 2);
  }
}

// Between dense data only the far tail of the spectrum is uncertain. Features that rarely reach it would
// leave most paths much too close to the mean.
TEST(SamplePaths, KeepTheirSpreadBetweenDenseData) {
  const Matrix x = unit_grid(30);
  const Posterior posterior =
      ExactGP(matern({.lengthscale = 1.0}), GaussianLikelihood(1e-12)).condition(x, ripples(x));
  const Matrix at{{0.5}};
  const Prediction moments = posterior.predict(at);
  const Matrix draws = SamplePaths(posterior, 200, 0, 256).value(at);
  const auto beyond =
      ((draws.array() - moments.mean(0)).abs() > 0.6745 * std::sqrt(moments.variance(0))).count();
  EXPECT_NEAR(static_cast<double>(beyond), 100, 25);
}

class PathsOnEveryBackend : public OnEveryBackend {};
KRIG_ON_EVERY_BACKEND(PathsOnEveryBackend);

TEST_P(PathsOnEveryBackend, AgreeWithTheCpu) {
  const Kernel kernel = 1.5 * matern({.lengthscale = 0.3});
  const Matrix x = unit_points(8, 2, 1);
  for (const GP& gp : {GP(kernel, GaussianLikelihood(0.2), Mean::linear()),
                       GP(SparseGP(kernel, GaussianLikelihood(0.2), unit_points(3, 2, 2))),
                       GP(kernel, StudentTLikelihood(0.2, 5.0))}) {
    const SamplePaths actual(gp.condition(x, ripples(x), options()), 3, 1, 32);
    const SamplePaths expected(gp.condition(x, ripples(x), {.device = Device::cpu()}), 3, 1, 32);
    EXPECT_LT(relative_error(actual.value(probe_points()), expected.value(probe_points())), tolerance(3e3));
    EXPECT_LT(relative_error(actual.gradient(probe_points(), 2), expected.gradient(probe_points(), 2)),
              tolerance(3e3));
  }
}

TEST(SamplePaths, AreFixedFunctionsOfTheirSeed) {
  const Posterior posterior = rippled(9, 2);
  const SamplePaths paths(posterior, 3, 7, 32);
  const Matrix x = unit_points(70, 2, 2);
  EXPECT_EQ(paths.count(), 3);
  EXPECT_EQ(paths.value(x), SamplePaths(posterior, 3, 7, 32).value(x));
  EXPECT_GT(relative_error(SamplePaths(posterior, 3, 8, 32).value(x), paths.value(x)), 0.1);
  EXPECT_LT(relative_error(paths.value(x.bottomRows(1)), paths.value(x).bottomRows(1)), 1e-13);
  EXPECT_EQ(paths.value(Matrix(0, 2)).size(), 0);
  EXPECT_EQ(paths.gradient(Matrix(0, 2)).size(), 0);
}

TEST(SamplePaths, RefuseWhatTheyCannotDraw) {
  const Matrix x = unit_points(3, 2, 1);
  const auto paths_of = [&](const char* text) {
    return SamplePaths(ExactGP(Kernel::parse(text), GaussianLikelihood(0.3)).condition(x, ripples(x)));
  };
  EXPECT_FAILS(Unsupported, "a Wendland kernel", paths_of("rbf(lengthscale=1) + wendland(lengthscale=1)"));
  EXPECT_FAILS(Unsupported, "so high a degree", paths_of("polynomial(degree=12, offset=1)"));
  const Posterior posterior = rippled(3, 2);
  EXPECT_FAILS(InvalidArgument, "count is 0", SamplePaths(posterior, 0));
  EXPECT_FAILS(InvalidArgument, "features is -1", SamplePaths(posterior, 1, 0, -1));
  EXPECT_FAILS(InvalidArgument, "x is 1 x 3", SamplePaths(posterior).value(Matrix::Zero(1, 3)));
  EXPECT_FAILS(InvalidArgument, "path is 1", SamplePaths(posterior).gradient(x, 1));
}

}  // namespace
}  // namespace krig::test

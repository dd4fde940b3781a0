// Vecchia's approximation: exact with all neighbours, and consistent with itself with few.

#include <numeric>

#include "methods/agreement.hpp"
#include "support/devices.hpp"
#include "support/models.hpp"

namespace krig::test {
namespace {

VecchiaGP as_vecchia(const GP& gp, VecchiaOptions options) {
  return VecchiaGP(gp.kernel(), gp.likelihood(), std::move(options), gp.mean());
}

const GP& rough_field() {
  static const GP gp(1.5 * matern({.nu = 1.5, .lengthscale = {0.4, 0.6}}), GaussianLikelihood(0.05),
                     Mean::constant(0.2));
  return gp;
}

class VecchiaOnDevices : public OnEveryBackend {};
KRIG_ON_EVERY_DEVICE(VecchiaOnDevices);

void expect_exact(const GP& gp, const Matrix& x, const Matrix& x_test, const Options& options) {
  const Vector y = wave(x, 0.3);
  const Posterior exact = gp.condition(x, y, {.device = Device::cpu()});
  const Posterior got = as_vecchia(gp, {x.rows() - 1}).condition(x, y, options);
  expect_same_predictions(got, exact, x_test, 1e-7);
  EXPECT_TRUE(near(values_of(got.log_marginal_likelihood_gradient()),
                   values_of(exact.log_marginal_likelihood_gradient()), 1e-9));
  EXPECT_TRUE(near(got.with_joint_prediction().predict(x_test), exact.predict(x_test), 1e-9));
  EXPECT_TRUE(
      near(got.latent_covariance(x_test).to_dense(), exact.latent_covariance(x_test).to_dense(), 1e-9));
  EXPECT_TRUE(near(got.leave_one_out(), exact.leave_one_out(), 1e-9));
}

TEST_P(VecchiaOnDevices, WithAllNeighboursIsCholeskyForEveryModel) {
  for (const Model& model : gaussian_models()) {
    SCOPED_TRACE(model.name);
    expect_exact(model.gp, model.points(13, 1), model.points(3, 2), options());
  }
  const GP per_row(rough_field().kernel(),
                   GaussianLikelihood::per_row(0.2 + 0.1 * uniform(13, 1, 3).array()));
  expect_exact(per_row, uniform(13, 2, 1), uniform(3, 2, 2), options());
}

TEST(Vecchia, SetsTooLargeToFuseAreCholeskyToo) {
  expect_exact(rough_field(), uniform(100, 2, 1), uniform(3, 2, 2), {});
}

// The likelihood's sets stay as they are under steps this small.
TEST(Vecchia, ItsGradientsAreThoseOfItsOwnValues) {
  for (const Model& model : gaussian_models()) {
    SCOPED_TRACE(model.name);
    const Matrix x = model.points(40, 1);
    const Vector y = wave(x, 0.3);
    const auto conditioned = [&](const GP& gp) { return as_vecchia(gp, {4, 7}).condition(x, y); };
    const Posterior posterior = conditioned(model.gp);
    const auto likelihood = [&](const Matrix& values) {
      return conditioned(with_parameter_values(model.gp, values)).log_marginal_likelihood();
    };
    EXPECT_TRUE(near(values_of(posterior.log_marginal_likelihood_gradient()),
                     differences(likelihood, values_of(posterior.parameters()), 1e-6), 1e-6));

    const Matrix x_test = model.points(3, 2);
    const Matrix x_new = model.points(2, 3);
    const Vector weights = normal(3, 1, 4);
    const auto loss = [&](const Matrix& added, const Matrix& at) {
      const FantasyPrediction p = posterior.fantasize(added, y.head(2)).predict(at);
      return weights.dot(p.mean.col(0)) + weights.reverse().dot(p.variance);
    };
    const FantasyGradient got =
        posterior.fantasize(x_new, y.head(2)).gradient(x_test, weights, Vector(weights.reverse()));
    EXPECT_TRUE(near(got.x_new,
                     model.differences_by_points([&](const Matrix& at) { return loss(at, x_test); }, x_new),
                     1e-6));
    EXPECT_TRUE(near(got.x_test,
                     model.differences_by_points([&](const Matrix& at) { return loss(x_new, at); }, x_test),
                     1e-6));
  }
}

TEST(Vecchia, SamplePathsHaveThePosteriorsMomentsAndTheirOwnSlopes) {
  const Matrix x = uniform(40, 2, 1);
  const Matrix x_test = 1.5 * uniform(3, 2, 2);
  const Posterior posterior = VecchiaGP(rough_field().kernel(), GaussianLikelihood(0.3), {4}, Mean::linear())
                                  .condition(x, wave(x, 0.3));
  const SamplePaths paths(posterior, 2000, 1, 32);
  const Gaussian drawn = Gaussian::from_samples(paths.value(x_test));
  EXPECT_TRUE(near(drawn.mean(), posterior.predict_mean(x_test), 0.1, 1));
  EXPECT_TRUE(near(drawn.covariance(), posterior.latent_covariance(x_test).to_dense(), 0.12));
  const SamplePaths one(posterior, 1, 2, 32);
  EXPECT_TRUE(near(one.gradient(x_test, 0),
                   differences([&](const Matrix& at) { return one.value(at).sum(); }, x_test, 1e-6), 1e-6));
}

// Rows on a ring, and in the hole a grid of points, moved so that no distances tie.
struct Gap {
  Matrix x = Matrix::NullaryExpr(400, 2, [spread = uniform(400, 1, 1)](Index i, Index j) {
    return (1.1 + 0.2 * spread(i)) * std::cos(static_cast<double>(i) + M_PI / 2 * static_cast<double>(j));
  });
  Vector y = wave(x, 0.2);
  Matrix grid = Matrix::NullaryExpr(225, 2,
                                    [](Index i, Index j) {
                                      return 0.09 * static_cast<double>(j == 0 ? i % 15 : i / 15) - 0.63;
                                    }) +
                1e-3 * uniform(225, 2, 2);
};

TEST(Vecchia, JointPredictionIsNearerTheExactOneInsideAGap) {
  const Gap gap;
  const GP gp(1.5 * matern({.nu = 0.5, .lengthscale = 2}), GaussianLikelihood(0.01));
  const Prediction exact = gp.condition(gap.x, gap.y).predict(gap.grid);
  const Posterior posterior = as_vecchia(gp, {}).condition(gap.x, gap.y);
  const Prediction joint = posterior.with_joint_prediction().predict(gap.grid);
  const Prediction own = posterior.predict(gap.grid);
  EXPECT_LT((joint.mean - exact.mean).norm(), 0.5 * (own.mean - exact.mean).norm());
  EXPECT_LT((joint.variance - exact.variance).norm(), 0.5 * (own.variance - exact.variance).norm());
  const Matrix reversed = gap.grid.colwise().reverse();
  EXPECT_TRUE(near(posterior.with_joint_prediction().predict_mean(reversed).reverse(), joint.mean, 1e-12));
  EXPECT_FAILS(Unsupported, "predicts jointly",
               posterior.with_joint_prediction().predict_with_gradient(gap.grid));
}

TEST(Vecchia, SimulationsHaveTheExactCovarianceForRoughAndSmoothKernels) {
  const Gap gap;
  for (const Kernel& kernel :
       {matern({.nu = 0.5, .lengthscale = 1}), matern({.lengthscale = 0.5}), rbf({0.3})}) {
    SCOPED_TRACE(kernel.to_string());
    const GP gp(kernel, GaussianLikelihood(0.04), Mean::linear());
    const Matrix exact = gp.condition(gap.x, gap.y).predict_joint(gap.grid).covariance();
    const Posterior posterior = as_vecchia(gp, {30, 90}).condition(gap.x, gap.y);
    const Gaussian joint = posterior.predict_joint(gap.grid);
    EXPECT_TRUE(near(joint.covariance(), exact, 0.1));
    const Matrix draws = posterior.sample(gap.grid, 2000, 3);
    const Gaussian drawn = Gaussian::from_samples(draws);
    EXPECT_TRUE(near(drawn.mean(), joint.mean(), 0.1, 1));
    EXPECT_TRUE(near(drawn.covariance(), exact, 0.2));
    EXPECT_TRUE(near(posterior.sample(gap.grid, 2, 3), draws.leftCols(2), 1e-12));
  }
  const Posterior exact = rough_field().condition(gap.x, gap.y);
  EXPECT_EQ(exact.sample(gap.grid, 2, 5), exact.predict_joint(gap.grid).sample(2, 5));
}

TEST(Vecchia, AFitNearsTheExactOneAndSolvesForTheMean) {
  const Matrix x = uniform(600, 2, 1);
  const GP truth(matern({.nu = 0.5, .lengthscale = {0.5, 4}}), GaussianLikelihood(0.01));
  const Vector y = 5 + Gaussian(Vector::Zero(600), truth.covariance(x).to_dense()).sample(1, 2).array();
  const Kernel kernel = matern({.nu = 0.5});
  const Fit fit = VecchiaGP(kernel, GaussianLikelihood(), {20}).fit(x, y);
  EXPECT_EQ(fit.summary.method, Method::vecchia);
  EXPECT_EQ(fit.summary.fit_rows, 600);
  EXPECT_EQ(fit.summary.neighbours, 20);
  EXPECT_EQ(fit.summary.prediction_neighbours, 40);
  const GP learned(fit.posterior.kernel(), fit.posterior.likelihood(), fit.posterior.mean());
  EXPECT_NEAR(learned.condition(x, y).log_marginal_likelihood(),
              ExactGP(kernel).fit(x, y).posterior.log_marginal_likelihood(), 1);

  // One lengthscale keeps the sets the same throughout, and a loose fit would leave the mean where it
  // started.
  const VecchiaGP round(matern({.nu = 0.5, .lengthscale = 1}), GaussianLikelihood(), {10}, Mean::constant(0));
  const FitOptions loose{.restarts = false, .tolerance = 0.1};
  EXPECT_NEAR(round.fit(x, y, {}, loose).posterior.log_marginal_likelihood_gradient().value("mean"), 0, 1e-8);
  FitOptions bounded = loose;
  bounded.bounds["mean"] = {-1, 1};
  EXPECT_LE(round.fit(x, y, {}, bounded).posterior.parameters().value("mean"), 1);
}

TEST(Vecchia, ResultsDoNotDependOnThreadsUnitsOrTheRowsOrder) {
  const Matrix x = uniform(700, 2, 1);
  const Vector y = wave(x, 0.3);
  const VecchiaGP gp = as_vecchia(rough_field(), {6});
  const Posterior one = gp.condition(x, y, {.threads = 1});
  const Posterior several = gp.condition(x, y, {.threads = 3});
  EXPECT_EQ(values_of(several.log_marginal_likelihood_gradient()),
            values_of(one.log_marginal_likelihood_gradient()));
  EXPECT_EQ(several.with_joint_prediction().predict(-x).variance,
            one.with_joint_prediction().predict(-x).variance);
  const double likelihood = one.log_marginal_likelihood();
  EXPECT_NEAR(gp.condition(x.colwise().reverse(), y.reverse()).log_marginal_likelihood(), likelihood, 1e-9);
  const VecchiaGP stretched(1.5 * matern({.nu = 1.5, .lengthscale = {0.4e150, 0.6e-150}}), gp.likelihood(),
                            {6}, gp.mean());
  EXPECT_NEAR(stretched.condition(x * Vector{{1e150, 1e-150}}.asDiagonal(), y).log_marginal_likelihood(),
              likelihood, 1e-9);
}

TEST(Vecchia, UpdatesAndFilesKeepTheOrderAndTheNeighbours) {
  const Matrix x = uniform(30, 2, 1);
  const Vector y = wave(x, 0.3);
  std::vector<Index> order(25);
  std::iota(order.rbegin(), order.rend(), 0);
  const VecchiaGP gp(rough_field().kernel(), GaussianLikelihood(0.1), {3, 5, order}, Mean::linear());
  const Posterior updated = gp.condition(x.topRows(25), y.head(25)).update(x.bottomRows(5), y.tail(5));
  order.insert(order.end(), {25, 26, 27, 28, 29});
  const Posterior whole = as_vecchia(gp, {3, 5, order}).condition(x, y);
  expect_same_predictions(updated, whole, -x, 1e-12);
  const std::string bytes = to_bytes(updated);
  EXPECT_EQ(bytes[8], 3);
  expect_same_predictions(from_bytes(bytes), whole, -x, 1e-12);
  EXPECT_EQ(to_bytes(from_bytes(bytes)), bytes);
  expect_same_predictions(whole.with_prediction_neighbours(9), as_vecchia(gp, {3, 9, order}).condition(x, y),
                          -x, 1e-12);
}

TEST(Vecchia, RepeatedRowsWithoutNoiseGetJitterAndOneRowIsEnough) {
  const Matrix x = uniform(5, 2, 1).replicate(40, 1);
  const Posterior posterior = VecchiaGP(rbf({1.0}), GaussianLikelihood(0)).condition(x, x.col(0));
  EXPECT_TRUE(warns_of(posterior.summary(), "jitter"));
  EXPECT_TRUE(std::isfinite(posterior.log_marginal_likelihood()));
  EXPECT_TRUE(near(posterior.with_joint_prediction().predict(x).mean, x.col(0), 1e-6));
  EXPECT_TRUE(near(posterior.sample(x, 1), x.col(0), 1e-3));
  const Matrix one = x.topRows(1);
  expect_same_predictions(as_vecchia(rough_field(), {}).condition(one, one.col(0)),
                          rough_field().condition(one, one.col(0)), -x.topRows(2), 1e-8);
  EXPECT_EQ(posterior.sample(Matrix(0, 2), 3).cols(), 3);
}

TEST(Vecchia, RefusesWhatItCannotServe) {
  const Matrix x = uniform(3, 2, 1);
  const GP& gp = rough_field();
  EXPECT_FAILS(InvalidArgument, "neighbours must be from 1 to 2000", as_vecchia(gp, {0}));
  EXPECT_FAILS(InvalidArgument, "prediction_neighbours must be", as_vecchia(gp, {3, -1}));
  EXPECT_FAILS(InvalidArgument, "1 twice", as_vecchia(gp, {3, 0, {1, 1, 0}}));
  EXPECT_FAILS(InvalidArgument, "but has 2", as_vecchia(gp, {3, 0, {0, 2}}));
  EXPECT_FAILS(InvalidArgument, "order has 4 rows",
               as_vecchia(gp, {3, 0, {0, 1, 2, 3}}).condition(x, x.col(0)));
  EXPECT_FAILS(InvalidArgument, "Gaussian noise", VecchiaGP(gp.kernel(), PoissonLikelihood()));
  EXPECT_FAILS(Unsupported, "cholesky solver",
               as_vecchia(gp, {}).condition(x, x.col(0), {.solver = Solver::cg}));
  EXPECT_FAILS(Unsupported, "exact inference", OnlinePosterior(as_vecchia(gp, {}).condition(x, x.col(0))));
  EXPECT_FAILS(Unsupported, "only Vecchia", gp.condition(x, x.col(0)).with_prediction_neighbours(5));
}

}  // namespace
}  // namespace krig::test

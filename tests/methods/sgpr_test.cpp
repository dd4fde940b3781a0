#include <filesystem>
#include <random>

#include "methods/agreement.hpp"
#include "support/devices.hpp"

namespace krig::test {
namespace {

Vector wavy_targets(const Matrix& x) {
  return (2 * x.col(0)).array().sin() + 0.5 * x.col(1).array() + 0.1 * normal(x.rows(), 1, 3).array();
}

// Two inputs and an output's index.
Matrix labelled_points(Index count, unsigned seed) {
  Matrix x = normal(count, 3, seed);
  for (Index i = 0; i < count; ++i) x(i, 2) = static_cast<double>(i % 2);
  return x;
}

const Kernel& two_output_kernel() {
  static const Kernel kernel = Kernel::parse(
      "matern(lengthscale=[0.9, 1.4]) * coregional(outputs=2, w=[1, -0.6], kappa=[0.3, 0.5]) + 0.2 * "
      "linear()");
  return kernel;
}

// From the kernel's parameters, a noise for each output, a constant mean and the inducing points.
SparseGP sparse_of(const Vector& p) {
  const Index k = std::ssize(two_output_kernel().parameters());
  return {two_output_kernel().with_parameters({p.data(), p.data() + k}), GaussianLikelihood({p[k], p[k + 1]}),
          Matrix::Map(p.data() + k + 3, (p.size() - k - 3) / 3, 3), Mean::constant(p[k + 2])};
}

class Sgpr : public OnEveryBackend {
 protected:
  // What the nugget on the inducing points and rounding leave.
  double allowed() const { return is_float32() ? 3e-4 : 1e-9; }

  const Matrix x_ = labelled_points(41, 1);
  const Vector y_ = wavy_targets(x_);
  const Matrix x_test_ = labelled_points(5, 2);
  const SparseGP gp_{two_output_kernel(), GaussianLikelihood({0.2, 0.1}), labelled_points(7, 4),
                     Mean::constant(0.3)};
};

TEST_P(Sgpr, IsExactWhenEveryRowIsInducing) {
  const Vector by_row = 0.1 + x_.col(0).array().square();
  for (const GaussianLikelihood& noise :
       {GaussianLikelihood({0.2, 0.1}), GaussianLikelihood::per_row(by_row)}) {
    const Posterior got = SparseGP(two_output_kernel(), noise, x_).condition(x_, y_, options());
    const Posterior want = ExactGP(two_output_kernel(), noise).condition(x_, y_);
    EXPECT_EQ(got.summary().method, Method::sgpr);
    expect_same_predictions(got, want, x_test_, allowed());
    const Vector gradient = values_of(want.log_marginal_likelihood_gradient());
    EXPECT_TRUE(
        near(values_of(got.log_marginal_likelihood_gradient()).head(gradient.size()), gradient, allowed()));
  }
}

TEST_P(Sgpr, HasTheGradientOfFiniteDifferences) {
  const Posterior posterior = gp_.condition(x_, y_, options());
  const Vector p = values_of(posterior.parameters());
  // The inducing points' indices come last, and have no slope.
  const auto bound = [&](const Matrix& moved) {
    return sparse_of(above(moved, p.tail(7))).condition(x_, y_).log_marginal_likelihood();
  };
  const Vector want = above(differences(bound, p.head(p.size() - 7)), Vector::Zero(7));
  EXPECT_TRUE(near(values_of(posterior.log_marginal_likelihood_gradient()), want, 1e-7 + allowed()));
}

TEST_P(Sgpr, UpdatesEqualARefit) {
  const Posterior first = gp_.condition(x_.topRows(30), y_.head(30), options());
  const Posterior updated =
      first.update(x_.middleRows(30, 1), y_.segment(30, 1)).update(x_.bottomRows(10), y_.tail(10));
  expect_same_predictions(updated, gp_.condition(x_, y_), x_test_, allowed());
}

TEST_P(Sgpr, FantasiesEqualARefit) {
  const Matrix x_new = labelled_points(3, 5);
  const Matrix samples = normal(3, 2, 6);
  const Fantasy fantasy = gp_.condition(x_, y_, options()).fantasize(x_new, samples);
  const Gaussian want = gp_.condition(above(x_, x_new), above(y_, samples.col(1))).predict_joint(x_test_);
  const FantasyJointPrediction got = fantasy.predict_joint(x_test_);
  EXPECT_TRUE(near(got.mean.col(1), want.mean(), allowed()));
  EXPECT_TRUE(near(got.covariance, want.covariance(), allowed()));
  EXPECT_TRUE(near(fantasy.to_posterior(1).predict_mean(x_test_), want.mean(), allowed()));
}

TEST_P(Sgpr, FantasiesHaveTheGradientOfFiniteDifferences) {
  const Candidates candidates{.x_new = labelled_points(4, 5), .sets = 2, .base_samples = normal(2, 3, 6)};
  const FantasyWeights weights{normal(10, 3, 7), normal(10, 1, 8), normal(10, 5, 9)};
  const FantasyGradient got =
      gp_.condition(x_, y_, options()).fantasize(candidates).gradient(x_test_, weights);
  const Posterior exact = gp_.condition(x_, y_);
  const auto slope = [&](const Matrix& new_change, const Matrix& test_change) {
    const auto sum = [&](double step) {
      Candidates moved = candidates;
      moved.x_new += step * new_change;
      const Fantasy fantasy = exact.fantasize(moved);
      const Matrix points = x_test_ + step * test_change;
      const FantasyJointPrediction joint = fantasy.predict_joint(points);
      return joint.mean.cwiseProduct(weights.mean).sum() +
             joint.covariance.cwiseProduct(weights.covariance).sum() +
             fantasy.predict(points).variance.dot(weights.variance);
    };
    return (sum(1e-5) - sum(-1e-5)) / 2e-5;
  };
  Matrix new_change = normal(4, 3, 10);
  Matrix test_change = normal(5, 3, 11);
  new_change.col(2).setZero();
  test_change.col(2).setZero();
  EXPECT_NEAR(got.x_new.cwiseProduct(new_change).sum(), slope(new_change, 0 * test_change), 1e-7 + allowed());
  EXPECT_NEAR(got.x_test.cwiseProduct(test_change).sum(), slope(0 * new_change, test_change),
              1e-7 + allowed());
}

TEST_P(Sgpr, RepeatedInducingPointsChangeNothing) {
  const Matrix twice = gp_.inducing_points().replicate(2, 1);
  const Posterior got =
      SparseGP(gp_.kernel(), gp_.likelihood(), twice, gp_.mean()).condition(x_, y_, options());
  expect_same_predictions(got, gp_.condition(x_, y_), x_test_, allowed());
}

TEST_P(Sgpr, SavesAndLoads) {
  const std::string path = ::testing::TempDir() + "sgpr-" + std::to_string(std::random_device()()) + ".krig";
  const Posterior saved = gp_.condition(x_, y_, options());
  save(saved, path);
  const Posterior loaded = load(path, {.device = GetParam().device});
  std::filesystem::remove(path);
  EXPECT_EQ(loaded.summary().method, Method::sgpr);
  expect_same_predictions(loaded, saved, x_test_, tolerance(100));
}

KRIG_ON_EVERY_BACKEND(Sgpr);

// Two copies of a row weigh as much as one with half the noise. 130 inducing points and 8,200 rows make
// two bands and two chunks.
TEST(SgprOnCpu, ChunksAddUp) {
  const Matrix x = normal(4100, 2, 1);
  const Vector y = wavy_targets(x);
  const auto condition = [&](Index copies) {
    return SparseGP(matern({.nu = 1.5, .lengthscale = 1}),
                    GaussianLikelihood(0.1 * static_cast<double>(copies)), normal(130, 2, 2))
        .condition(x.replicate(copies, 1), y.replicate(copies, 1), {.device = Device::cpu()});
  };
  const Posterior once = condition(1);
  const Posterior twice = condition(2);
  EXPECT_TRUE(near(twice.predict_mean(x.topRows(9)), once.predict_mean(x.topRows(9)), 1e-10));
  EXPECT_TRUE(near(values_of(twice.log_marginal_likelihood_gradient()).tail(260),
                   values_of(once.log_marginal_likelihood_gradient()).tail(260), 1e-8));
}

TEST(SgprOnCpu, AFitMovesTheInducingPointsAndNearsTheExactModel) {
  const Matrix x = normal(300, 2, 1);
  const Vector y = wavy_targets(x);
  const Fit fit = SparseGP(rbf(), GaussianLikelihood(), 20).fit(x, y);
  const Posterior& got = fit.posterior;
  ASSERT_EQ(got.model().inducing_points().rows(), 20);
  const double exact =
      ExactGP(got.kernel(), got.likelihood(), got.mean()).condition(x, y).log_marginal_likelihood();
  const double unmoved =
      SparseGP(got.kernel(), got.likelihood(), 20, got.mean()).condition(x, y).log_marginal_likelihood();
  EXPECT_LE(got.log_marginal_likelihood(), exact);
  EXPECT_GT(got.log_marginal_likelihood(), exact - 5);
  EXPECT_GT(got.log_marginal_likelihood(), unmoved);
  // At the optimum no inducing point gains by moving.
  EXPECT_LT(values_of(got.log_marginal_likelihood_gradient()).tail(40).cwiseAbs().maxCoeff(), 0.5);
  EXPECT_NEAR(got.parameters().value("noise"), 0.01, 0.003);
}

// The exact model's noise is far too low for so few points, so the first bound is very poor.
TEST(SgprOnCpu, APoorStartDoesNotEndAFitEarly) {
  const Matrix x = normal(200, 3, 1);
  const Vector y = wave(x, 0);
  const Fit fit = SparseGP(matern(), GaussianLikelihood(), 10).fit(x, y);
  const Fit again = fit.posterior.model().fit(x, y, {}, {.restarts = false});
  EXPECT_TRUE(fit.summary.converged);
  EXPECT_NEAR(again.posterior.log_marginal_likelihood(), fit.posterior.log_marginal_likelihood(), 0.5);
}

TEST(SgprOnCpu, ChosenPointsCoverTheDataAndNeverRepeat) {
  // Four tight clusters of very different sizes.
  Matrix x = 1e-3 * normal(400, 2, 1);
  for (Index i = 1; i < 4; ++i) x(i, 0) += 10 * static_cast<double>(i);
  const auto chosen = [](const Matrix& rows, Index count) {
    const SparseGP gp(rbf({.lengthscale = 1}), GaussianLikelihood(0.1), count);
    return Matrix(gp.condition(rows, wavy_targets(rows)).model().inducing_points());
  };
  EXPECT_NEAR(chosen(x, 4).col(0).sum(), 60, 0.1);
  EXPECT_EQ(chosen(x, 4), chosen(x, 4));
  EXPECT_EQ(chosen(x.topRows(3).replicate(5, 1), 10).rows(), 3);
}

TEST(SgprOnCpu, SaysWhatItCannotDo) {
  const Matrix x = normal(20, 2, 1);
  const Vector y = wavy_targets(x);
  const SparseGP noiseless(rbf({.lengthscale = 1}), GaussianLikelihood(fixed(0)), 5);
  EXPECT_FAILS(InvalidArgument, "need noise above 0", noiseless.condition(x, y));
  EXPECT_FAILS(InvalidArgument, "need noise above 0", noiseless.fit(x, y));
  const SparseGP gp(rbf({.lengthscale = 1}), GaussianLikelihood(0.1), x.topRows(5));
  const Posterior posterior = gp.condition(x, y);
  EXPECT_FAILS(InvalidArgument, "need noise above 0",
               posterior.update(x.topRows(1), y.head(1), Vector::Zero(1)));
  EXPECT_THROW(posterior.leave_one_out(), Unsupported);
  EXPECT_THROW(gp.condition(x, y, {.solver = Solver::cg}), Unsupported);
  EXPECT_THROW(gp.condition(x, y, {.progress = [](const Progress&) { return false; }}), Cancelled);
  EXPECT_FAILS(InvalidArgument, "overflowed",
               SparseGP(polynomial({.degree = 64, .offset = 1}), GaussianLikelihood(1), 1e4 * x.topRows(5))
                   .condition(x, y));
}

}  // namespace
}  // namespace krig::test

// The operators that likelihoods, models and posteriors build, and borders.

#include "support/models.hpp"

#include "operators/twins.hpp"
#include "support/simulator.hpp"

namespace krig::test {
namespace {

class ModelOperators : public OnEveryBackend {
 protected:
  const GP gp{1.3 * matern({.lengthscale = {0.7, 1.1}}), GaussianLikelihood(0.1)};
  const Matrix x = uniform(15, 2, 1);
  const Vector y = wave(x, 0.1);
};
KRIG_ON_EVERY_BACKEND(ModelOperators);

TEST_P(ModelOperators, AreWhatEveryModelConditionsOn) {
  for (const Model& model : gaussian_models()) {
    SCOPED_TRACE(model.name);
    const Matrix rows = model.points(15, 1);
    const Matrix points = model.points(4, 2);
    const Posterior reference = model.gp.condition(rows, y, {.device = Device::cpu()});
    const Vector noise = reference.predict_noisy(rows).variance - reference.predict(rows).variance;
    const Matrix want = kernel_operator(model.gp.kernel(), rows).to_dense() + Matrix(noise.asDiagonal());
    const DenseInverse inverse(want);
    const Posterior posterior = model.gp.condition(rows, y, options());
    if (posterior.summary().precision != GetParam().precision) continue;
    for (const CovarianceOperator& a :
         {model.gp.covariance(rows, options()), posterior.training_covariance()}) {
      EXPECT_EQ(a.device(), GetParam().device);
      EXPECT_EQ(a.precision(), GetParam().precision);
      EXPECT_TRUE(near(a.to_dense(), want, tolerance()));
      EXPECT_TRUE(near(a.solve(y), times(inverse.inverse, y), tolerance(inverse.condition)));
    }
    EXPECT_TRUE(near(posterior.latent_covariance(points).multiply(Matrix::Identity(4, 4)),
                     reference.predict_joint(points).covariance(), tolerance(inverse.condition)));
  }
}

TEST_P(ModelOperators, GiveTheLikelihoodsGradient) {
  const CovarianceOperator a = gp.covariance(x, options());
  const Matrix alpha = a.solve(y);
  const Matrix identity = Matrix::Identity(15, 15);
  const Vector gradient =
      (a.gradient(alpha, alpha).parameters - a.gradient(a.solve(identity), identity).parameters) / 2;
  EXPECT_TRUE(
      near(gradient, values_of(gp.condition(x, y).log_marginal_likelihood_gradient()), tolerance(200)));
}

TEST_P(ModelOperators, HoldTheJitterAndOutliveTheirPosterior) {
  const Matrix twice = above(x, x);
  const GP noiseless(gp.kernel(), GaussianLikelihood(0.0));
  double jitter = 0;
  const CovarianceOperator a = [&] {
    const Posterior posterior = noiseless.condition(twice, above(y, y), options());
    jitter = posterior.summary().jitter;
    return posterior.training_covariance();
  }();
  EXPECT_GT(jitter, 0);
  EXPECT_EQ(a.parameters()(3), jitter);
  EXPECT_TRUE(std::isfinite(a.log_determinant().value));
  EXPECT_THROW(noiseless.covariance(twice, options()).log_determinant(), NotPositiveDefinite);
}

TEST_P(ModelOperators, ABorderIsAnUpdate) {
  const Matrix all = gp.covariance(x).to_dense();
  const CovarianceOperator a = gp.condition(x.topRows(11), y.head(11), options())
                                   .training_covariance()
                                   .bordered(all.topRightCorner(11, 4), all.bottomRightCorner(4, 4));
  EXPECT_TRUE(near(y.dot(a.solve(y).col(0)) + a.log_determinant().value + 15 * std::log(2 * M_PI),
                   -2 * gp.condition(x, y).log_marginal_likelihood(), tolerance(200)));
}

TEST_P(ModelOperators, ABorderThatRepeatsARowIsSingularAtItsPivot) {
  for (const CovarianceOperator& a : {gp.covariance(x, options()), 1.0 * gp.covariance(x, options())}) {
    const Matrix dense = a.to_dense();
    try {
      a.bordered(dense.col(2), dense.block(2, 2, 1, 1)).log_determinant();
      ADD_FAILURE() << "nothing was thrown";
    } catch (const NotPositiveDefinite& error) {
      EXPECT_EQ(error.pivot(), 15);
    }
  }
}

// At its own rows a noiseless posterior has no variance but rounding error, of either sign.
TEST_P(ModelOperators, ALatentCovarianceOfZeroCanBeSampled) {
  const CovarianceOperator a = GP(gp.kernel(), GaussianLikelihood(0.0))
                                   .condition(x.topRows(6), y.head(6), options())
                                   .latent_covariance(x.topRows(6));
  EXPECT_GE(a.diagonal().minCoeff(), 0);
  EXPECT_LT(largest(a.sample(3)), std::sqrt(tolerance(100)));
}

TEST_P(ModelOperators, MoveToOtherDevicesAndPrecisions) {
  const Options there{.device = Device::cpu(), .precision = Precision::float64};
  const Matrix points = uniform(4, 2, 2);
  const Posterior want = gp.condition(x, y, there);
  const Posterior posterior = gp.condition(x, y, options());
  EXPECT_TRUE(near(posterior.training_covariance().with_options(there).solve(y),
                   want.training_covariance().solve(y), 1e-12));
  EXPECT_TRUE(near(posterior.latent_covariance(points).with_options(there).to_dense(),
                   want.predict_joint(points).covariance(), 1e-12));
  const CovarianceOperator noisy =
      want.latent_covariance(points).with_options(options()) + gp.likelihood().noise_operator(4);
  EXPECT_EQ(noisy.device(), GetParam().device);
  EXPECT_TRUE(near(noisy.multiply(Matrix::Identity(4, 4)), want.predict_joint_noisy(points).covariance(),
                   tolerance(200)));
}

TEST(ModelOperator, TheNoiseIsItsParameters) {
  EXPECT_EQ(GaussianLikelihood(0.2).noise_operator(3).parameters(), Vector::Constant(1, 0.2));
  EXPECT_EQ(GaussianLikelihood(0.2).noise_operator(3).to_dense(), 0.2 * Matrix::Identity(3, 3));
  const Vector own{{0.1, 0.3}};
  EXPECT_EQ(GaussianLikelihood::per_row(own).noise_operator(2).diagonal(), own);
}

TEST(ModelOperator, NamesWhatItCannotBuild) {
  const Matrix x = uniform(3, 1, 1);
  EXPECT_FAILS(Unsupported, "poisson", PoissonLikelihood().noise_operator(3));
  EXPECT_FAILS(Unsupported, "student-t", GP(rbf({1.0}), StudentTLikelihood(1, 4)).covariance(x));
  EXPECT_FAILS(InvalidArgument, "left out", GaussianLikelihood().noise_operator(3));
  EXPECT_FAILS(InvalidArgument, "lengthscale is left out", GP(rbf(), GaussianLikelihood(0.1)).covariance(x));
  EXPECT_FAILS(InvalidArgument, "covariance(x)", GaussianLikelihood({0.1, 0.2}).noise_operator(2));
  EXPECT_FAILS(InvalidArgument, "noise", GaussianLikelihood::per_row(Vector::Ones(2)).noise_operator(3));
  EXPECT_FAILS(InvalidArgument, "negative", GaussianLikelihood(0.1).noise_operator(-1));
  const Posterior posterior = GP(rbf({1.0}), GaussianLikelihood(0.1)).condition(x, x);
  EXPECT_FAILS(InvalidArgument, "x_test", posterior.latent_covariance(Matrix::Zero(2, 2)));
  EXPECT_EQ(posterior.latent_covariance(Matrix(0, 1)).size(), 0);
  const CovarianceOperator a = posterior.training_covariance();
  EXPECT_FAILS(InvalidArgument, "cross", a.bordered(Matrix::Zero(2, 1), Matrix::Ones(1, 1)));
  EXPECT_FAILS(InvalidArgument, "corner", a.bordered(Matrix::Zero(3, 1), Matrix::Identity(2, 2)));
  EXPECT_FAILS(InvalidArgument, "corner is not symmetric",
               a.bordered(Matrix::Zero(3, 2), Matrix{{1, 0.5}, {0, 1}}));
  EXPECT_FAILS(InvalidArgument, "cross", a.bordered(Matrix::Constant(3, 1, NAN), Matrix::Ones(1, 1)));
}

// Its matrix would take 29 GB.
TEST(ModelOperator, ALatentProductStoresNoMatrix) {
  constexpr Index kPoints = 60000;
  const Matrix x = uniform(5, 1, 1);
  const Matrix points = Vector::LinSpaced(kPoints, -1, 1);
  const Posterior posterior =
      GP(rbf({0.5}), GaussianLikelihood(0.1)).condition(x, x, {.device = Device::cpu()});
  const Matrix column = posterior.latent_covariance(points).multiply(Vector::Unit(kPoints, 0));
  const std::array<Index, 3> some{0, 7000, kPoints - 1};
  EXPECT_TRUE(near(column(some, 0), posterior.predict_joint(points(some, 0)).covariance().col(0), 1e-10));
}

TEST(ModelOperator, AChainOfBordersIsNotDeep) {
  constexpr Index kRows = 300;
  const Matrix all = GP(rbf({0.3}), GaussianLikelihood(0.1)).covariance(uniform(kRows, 1, 1)).to_dense();
  CovarianceOperator a = dense_operator(all.topLeftCorner(1, 1));
  for (Index n = 1; n < kRows; ++n) a = a.bordered(all.block(0, n, n, 1), all.block(n, n, 1, 1));
  EXPECT_TRUE(near(a.log_determinant().value, dense_operator(all).log_determinant().value, 1e-12));
}

TEST(CudaOperators, ShareThePosteriorsFactor) {
  KRIG_SKIP_WITHOUT_SIMULATOR();
  const Matrix x = uniform(200, 1, 1);
  const auto factorisations = [] { return simulator_count("library calls: cusolver"); };
  const unsigned long before = factorisations();
  const Posterior posterior =
      GP(rbf({0.3}), GaussianLikelihood(0.1)).condition(x, x, {.device = Device::cuda()});
  const unsigned long after = factorisations();
  EXPECT_GT(after, before);
  const CovarianceOperator a = posterior.training_covariance();
  a.solve(x);
  a.bordered(Vector::Zero(200), Matrix::Ones(1, 1)).log_determinant();
  EXPECT_EQ(factorisations(), after);
}

}  // namespace
}  // namespace krig::test

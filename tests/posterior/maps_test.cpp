// Terms, a trend's coefficients and cross-validation.

#include <Eigen/LU>

#include "support/cases.hpp"
#include "support/devices.hpp"

namespace krig::test {
namespace {

class Maps : public OnEveryBackend {
 protected:
  Matrix prior_of(const Kernel& kernel, const Matrix& points) const {
    return kernel_operator(kernel, points).to_dense();
  }

  const Matrix x = (uniform(14, 2, 1).array() * 3 + 10).matrix();
  const Vector y = wave(x, 0.2) + 0.5 * x.col(0);
  const Kernel rough = 0.4 * matern({1.5, 1.2});
  const Kernel smooth = 0.9 * rbf({{3, 2}});
};
KRIG_ON_EVERY_DEVICE(Maps);

TEST_P(Maps, TermsAndCoefficientsAreThoseOfUniversalKriging) {
  Matrix basis = Matrix::Ones(14, 3);
  basis.rightCols(2) = x;
  const Matrix precision = (prior_of(rough + smooth, x) + 0.1 * Matrix::Identity(14, 14)).inverse();
  const Matrix covariance = (basis.transpose() * precision * basis).inverse();
  const Vector coefficients = covariance * basis.transpose() * precision * y;
  const Matrix projection = precision - precision * basis * covariance * basis.transpose() * precision;
  const Matrix own = prior_of(smooth, x);

  const GP exact(rough + smooth, GaussianLikelihood(0.1), Mean::linear());
  for (const GP& model : {exact, GP(VecchiaGP(exact.kernel(), exact.likelihood(), {}, exact.mean()))}) {
    const Posterior posterior =
        model.condition(x.topRows(10), y.head(10), options()).update(x.bottomRows(4), y.tail(4));
    EXPECT_EQ(posterior.kernel().terms()[1].to_string(), smooth.to_string());
    EXPECT_TRUE(near(posterior.predict_term(x, 1),
                     {own * projection * y, (own - own * projection * own).diagonal()}, 1e-9));
    const std::vector<TrendCoefficient> trend =
        posterior.with_columns({{{"east"}, {"north"}}}).summary().trend;
    ASSERT_EQ(trend.size(), 3);
    EXPECT_EQ(trend[0].name + " " + trend[2].name, "intercept north");
    for (Index k = 0; k < 3; ++k) {
      EXPECT_NEAR(trend[k].value, coefficients(k), 1e-8);
      EXPECT_NEAR(trend[k].standard_error, std::sqrt(covariance(k, k)), 1e-8);
    }
    EXPECT_FAILS(InvalidArgument, "terms 0 to 1", posterior.predict_term(x, 2));
  }
}

TEST(Trend, AQuadraticIsRecoveredAndSavedWithTheWeights) {
  const Matrix x = (uniform(1000, 2, 1).array() + 5).matrix();
  const Vector y = 2 - 3 * x.col(1).array() + 0.5 * x.col(0).array() * x.col(1).array();
  const Posterior posterior =
      GP(0.01 * matern({0.5, 0.1}), GaussianLikelihood(0.01), Mean::quadratic()).condition(x, y);
  const std::vector<TrendCoefficient> trend = from_bytes(to_bytes(posterior)).summary().trend;
  const std::map<std::string, double> truth{{"intercept", 2},   {"x[0]", 0},          {"x[1]", -3},
                                            {"x[0] * x[0]", 0}, {"x[0] * x[1]", 0.5}, {"x[1] * x[1]", 0}};
  ASSERT_EQ(trend.size(), truth.size());
  for (std::size_t k = 0; k < trend.size(); ++k) {
    EXPECT_NEAR(trend[k].value, truth.at(trend[k].name), 1e-7);
    EXPECT_EQ(trend[k].standard_error, posterior.summary().trend[k].standard_error);
  }
}

TEST_P(Maps, AFoldForEachRowIsLeaveOneOut) {
  const Vector noise = 0.1 + 0.05 * uniform(14, 1, 4).array();
  const Vector positive = y.array().exp().sqrt();
  for (const GP& model : {GP(rough, GaussianLikelihood::per_row(noise), Mean::linear()),
                          GP(rough, GaussianLikelihood(0.1)).with_transform(Transform::log())}) {
    const Posterior posterior = model.condition(x, positive, options());
    const CrossValidation got = cross_validate(posterior, {.folds = 14});
    EXPECT_TRUE(near({got.mean, got.variance}, posterior.leave_one_out(), 1e-9));
    EXPECT_NEAR(got.score.nlpd, score_leave_one_out(posterior).nlpd, 1e-8);
    EXPECT_NEAR(got.score.coverage95, score_leave_one_out(posterior).coverage95, 1e-12);
    EXPECT_FAILS(InvalidArgument, "from 2 to 14 folds", cross_validate(posterior, {.folds = 15}));
    EXPECT_FAILS(InvalidArgument, "groups has 2", cross_validate(posterior, {.groups = {0, 1}}));
  }
}

TEST(CrossValidation, BlocksAreNeighboursAndHarderToFill) {
  const Matrix x = uniform(120, 2, 1);
  const Posterior posterior = GP().fit(x, wave(3 * x, 0.05)).posterior;
  const CrossValidation random = cross_validate(posterior, {.folds = 4});
  const CrossValidation blocks = cross_validate(posterior, {.folds = 4, .blocks = true});
  EXPECT_GT(blocks.score.rmse, 2 * random.score.rmse);
  for (Index fold = 0; fold < 4; ++fold) {
    std::vector<Index> rows;
    for (Index row = 0; row < 120; ++row) {
      if (blocks.fold[row] == fold) rows.push_back(row);
    }
    ASSERT_EQ(rows.size(), 30);
    const Matrix own = x(rows, Eigen::all);
    EXPECT_LT((own.colwise().maxCoeff() - own.colwise().minCoeff()).maxCoeff(), 1.4);
  }
}

TEST(CrossValidation, ScoresClassesAndMixtures) {
  const Matrix x = uniform(30, 1, 1);
  const Vector labels = (1.5 * (x.array() + 1)).floor();
  const CrossValidation classes =
      cross_validate(GP(9 * rbf({0.5}), SoftmaxLikelihood(3)).condition(x, labels), {.folds = 3});
  EXPECT_GT(classes.score.accuracy.value_or(0), 0.8);
  EXPECT_NEAR(classes.score.nlpd, -classes.mean.array().log().mean(), 1e-12);

  const Posterior mixture = GP(rbf() + linear())
                                .fit(x.topRows(8), wave(x.topRows(8), 0.1), {}, {.hyperparameter_samples = 4})
                                .posterior;
  Vector means = Vector::Zero(8);
  Vector squares = Vector::Zero(30);
  for (const Posterior& member : mixture.members()) {
    means += cross_validate(member, {.folds = 2}).mean / 4;
    squares += (member.predict_term(x, 0).mean.cwiseAbs2() + member.predict_term(x, 0).variance) / 4;
  }
  EXPECT_TRUE(near(cross_validate(mixture, {.folds = 2}).mean, means, 1e-10));
  EXPECT_TRUE(near(mixture.predict_term(x, 0).mean.cwiseAbs2() + mixture.predict_term(x, 0).variance, squares,
                   1e-10));
}

}  // namespace
}  // namespace krig::test

#include "krig/gaussian.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <numbers>

#include "krig/errors.hpp"
#include "support/cases.hpp"
#include "support/devices.hpp"

namespace krig::gaussian_test {

using test::uniform;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
const double kLogTwoPi = std::log(2 * std::numbers::pi);

Matrix times(const Matrix& a, const Matrix& b) { return a.lazyProduct(b); }
Matrix gram(const Matrix& root) { return times(root, root.transpose()); }
double distance(const Matrix& a, const Matrix& b) { return (a - b).cwiseAbs().maxCoeff(); }
Matrix column(std::initializer_list<double> values) { return Matrix{values}.transpose(); }
Matrix diagonal(std::initializer_list<double> values) { return column(values).asDiagonal(); }

class Gaussians : public test::OnEveryBackend {
 protected:
  Gaussian make(const Matrix& mean, const Matrix& covariance) const { return {mean, covariance, options()}; }
  Gaussian centred(const Matrix& covariance) const {
    return make(Matrix::Zero(covariance.rows(), 1), covariance);
  }
  Gaussian random(Index size, Index rank, unsigned seed) const {
    return make(uniform(size, 1, seed), gram(uniform(size, rank, seed + 100)));
  }
};
KRIG_ON_EVERY_DEVICE(Gaussians);

TEST_P(Gaussians, MatchReferenceValues) {
  for (const std::string& name : test::Case::names("reference", "gaussians")) {
    SCOPED_TRACE(name);
    const test::Case file("reference", name);
    const Gaussian p = make(file.matrix("mean_p"), file.matrix("covariance_p"));
    const Gaussian q = make(file.matrix("mean_q"), file.matrix("covariance_q"));
    EXPECT_EQ(p.rank(), file.number("rank_p"));
    EXPECT_EQ(q.rank(), file.number("rank_q"));
    // Tighter than the files ask: no square root of a rounding error is taken.
    const auto expect = [&](const std::string& key, double got) {
      if (p.rank() == q.rank() || !key.starts_with("kl")) {
        EXPECT_NEAR(got, file.number("expected/" + key), 1e-10) << key;
      } else {
        EXPECT_EQ(got, kInfinity) << key;
      }
    };
    expect("kl_pq", kl_divergence(p, q));
    expect("kl_qp", kl_divergence(q, p));
    expect("wasserstein2", wasserstein2(p, q));
    expect("wasserstein2", wasserstein2(q, p));
    expect("wasserstein2_squared", wasserstein2_loss(p, q).value);
  }
}

TEST_P(Gaussians, LogDensityByHand) {
  const Gaussian p = make(column({1, -1}), Matrix{{2, 1}, {1, 3}});
  const Vector got = p.log_density(Matrix{{1, 2}, {-1, 1}});
  EXPECT_NEAR(got[0], -kLogTwoPi - 0.5 * std::log(5), 1e-14);
  EXPECT_NEAR(got[1], got[0] - 0.5 * 7 / 5, 1e-14);
}

TEST_P(Gaussians, SingularDensityIsWithinTheSupport) {
  // (3, 4) t for a standard normal t: a variance of 25 along its line.
  const Vector got = centred(gram(column({3, 4}))).log_density(Matrix{{6, 6}, {8, 8.001}});
  EXPECT_NEAR(got[0], -0.5 * (kLogTwoPi + std::log(25) + 4), 1e-13);
  EXPECT_EQ(got[1], -kInfinity);

  // A plane in space: det(AᵀA) = |a × b|² = 36 + 9 + 4.
  const Matrix root{{1, 0}, {0, 2}, {3, 3}};
  const Gaussian plane = centred(gram(root));
  EXPECT_NEAR(plane.log_density(times(root, column({1, 2})))[0], -kLogTwoPi - 0.5 * (std::log(49) + 5),
              1e-12);
}

TEST_P(Gaussians, RankAndDensityDoNotDependOnUnits) {
  const Matrix units = diagonal({1e12, 1, 1e-12, 1e6});
  const Matrix root = uniform(4, 4, 1);
  const Matrix point = uniform(4, 1, 2);
  EXPECT_NEAR(centred(gram(times(units, root))).log_density(times(units, point))[0],
              centred(gram(root)).log_density(point)[0] - std::log(1e6), 1e-10);
  EXPECT_EQ(centred(gram(times(units, root.leftCols(3)))).rank(), 3);

  const Gaussian flat = centred(diagonal({1e12, 0, 1e-12}));
  EXPECT_EQ(flat.rank(), 2);
  EXPECT_NEAR(flat.log_density(column({1e6, 0, 2e-6}))[0], -kLogTwoPi - 2.5, 1e-12);
  EXPECT_EQ(flat.log_density(column({0, 1e-3, 0}))[0], -kInfinity);
}

TEST_P(Gaussians, PointMassesAndNoCoordinates) {
  const Gaussian point = make(column({1, 2}), Matrix::Zero(2, 2));
  const Gaussian other = make(column({4, 6}), Matrix::Zero(2, 2));
  EXPECT_EQ(point.rank(), 0);
  EXPECT_EQ(distance(point.sample(2), Matrix{{1, 1}, {2, 2}}), 0);
  EXPECT_EQ(point.log_density(column({1, 2}))[0], 0);
  EXPECT_EQ(kl_divergence(point, point), 0);
  EXPECT_EQ(kl_divergence(point, other), kInfinity);
  EXPECT_EQ(wasserstein2(point, other), 5);
  EXPECT_NEAR(wasserstein2(point, make(column({1, 2}), diagonal({9, 16}))), 5, 1e-14);

  const Gaussian none = point.marginal({});
  EXPECT_EQ(none.sample(3).cols(), 3);
  EXPECT_EQ(wasserstein2(none, none), 0);
  EXPECT_EQ(point.sample(0).rows(), 2);
}

TEST_P(Gaussians, MarginalPicksCoordinates) {
  const Gaussian part = make(column({1, 2, 3}), Matrix{{4, 1, 2}, {1, 5, 0}, {2, 0, 6}}).marginal({2, 0});
  EXPECT_EQ(distance(part.mean(), column({3, 1})), 0);
  EXPECT_EQ(distance(part.covariance(), Matrix{{6, 2}, {2, 4}}), 0);
  EXPECT_EQ(distance(part.variance(), column({6, 4})), 0);
  EXPECT_EQ(part.marginal({0, 0}).rank(), 1);
}

TEST_P(Gaussians, SamplesHaveTheMomentsAndStayInTheSupport) {
  for (const Index rank : {4, 2}) {
    const Gaussian p = random(4, rank, 3);
    const Matrix samples = p.sample(4000, 7);
    const Gaussian fitted = Gaussian::from_samples(samples, options());
    const double spread = p.variance().maxCoeff();
    EXPECT_LT(distance(fitted.mean(), p.mean()), 4 * std::sqrt(spread / 4000));
    EXPECT_LT(distance(fitted.covariance(), p.covariance()), 4 * spread * std::sqrt(2.0 / 4000));
    EXPECT_EQ(fitted.rank(), rank);
    EXPECT_TRUE(p.log_density(samples).allFinite());
    EXPECT_LT(kl_divergence(fitted, p), 0.01);

    const Gaussian on_cpu(p.mean(), p.covariance(), {.device = Device::cpu()});
    EXPECT_LT(distance(on_cpu.sample(5, 7), samples.leftCols(5)), 1e-11);
    EXPECT_GT(distance(p.sample(5, 8), samples.leftCols(5)), 0.1);
    EXPECT_LT(kl_divergence(on_cpu, p) + wasserstein2(p, on_cpu), 1e-11);
  }
}

TEST_P(Gaussians, MomentsOfSamplesOnALargeLevel) {
  const Matrix samples{{1e9 + 1, 1e9 + 2, 1e9 + 6}, {0.1, 0.1, 0.1}};
  const Gaussian p = Gaussian::from_samples(samples, options());
  EXPECT_EQ(distance(p.mean(), column({1e9 + 3, 0.1})), 0);
  EXPECT_EQ(distance(p.covariance(), diagonal({7, 0})), 0);
}

TEST_P(Gaussians, RanksAreFoundAndSupportsCompared) {
  for (unsigned seed = 0; seed < 12; ++seed) {
    const Index size = 3 + seed;
    const Index rank = 1 + (5 * seed) % (size - 1);
    SCOPED_TRACE(seed);
    const Matrix basis = uniform(size, rank, seed);
    const Gaussian p = random(rank, rank + 3, seed + 20);
    const Gaussian q = random(rank, rank + 3, seed + 40);
    const auto embed = [&](const Gaussian& g) {
      return make(times(basis, g.mean()), times(times(basis, g.covariance()), basis.transpose()));
    };
    EXPECT_EQ(embed(p).rank(), rank);
    EXPECT_NEAR(kl_divergence(embed(p), embed(q)), kl_divergence(p, q), 1e-8);
    const Matrix narrow = embed(p).covariance();
    EXPECT_NEAR(kl_divergence(centred(1e24 * narrow), centred(narrow)) / 1e24, 0.5 * rank, 1e-8);
    EXPECT_EQ(kl_divergence(embed(p), random(size, rank, seed + 60)), kInfinity);
    EXPECT_EQ(kl_divergence(embed(p), make(uniform(size, 1, seed + 80), embed(p).covariance())), kInfinity);
    EXPECT_EQ(kl_divergence(embed(p), random(size, size + 3, seed)), kInfinity);
  }
}

TEST_P(Gaussians, DistanceKeepsItsDigitsWhenSmall) {
  for (const Index rank : {9, 3}) {
    const Gaussian p = random(6, rank, 4);
    const double stretch = 1e-9;
    const Gaussian q = make(p.mean(), (1 + stretch) * (1 + stretch) * p.covariance());
    EXPECT_NEAR(wasserstein2(p, q), stretch * std::sqrt(p.covariance().trace()), 1e-13);
  }
}

TEST_P(Gaussians, LossGradientMatchesFiniteDifferences) {
  const Gaussian p = random(5, 8, 1);
  const Matrix by_mean = uniform(5, 1, 2);
  const Matrix by_covariance = gram(uniform(5, 5, 3)) - gram(uniform(5, 5, 4));
  for (const Gaussian& q : {random(5, 7, 5), random(5, 2, 6)}) {
    const auto moved = [&](double step) {
      return wasserstein2_loss(make(p.mean() + step * by_mean, p.covariance() + step * by_covariance), q)
          .value;
    };
    const GaussianLoss loss = wasserstein2_loss(p, q);
    EXPECT_NEAR(
        loss.mean_gradient.dot(by_mean.col(0)) + loss.covariance_gradient.cwiseProduct(by_covariance).sum(),
        (moved(1e-5) - moved(-1e-5)) / 2e-5, 1e-7);
  }
  EXPECT_LT(wasserstein2_loss(p, p).covariance_gradient.norm(), 1e-12);
}

TEST_P(Gaussians, GradientBySamplesMatchesFiniteDifferences) {
  for (const auto& [count, target_rank] : {std::pair{9, 6}, {3, 6}, {2, 3}, {4, 2}}) {
    const Gaussian target = random(5, target_rank, 1);
    const Matrix samples = uniform(5, count, 2);
    const Matrix direction = uniform(5, count, 3);
    const auto loss = [&](double step) {
      return wasserstein2_loss(Gaussian::from_samples(samples + step * direction, options()), target);
    };
    EXPECT_NEAR(gradient_by_samples(samples, loss(0), options()).cwiseProduct(direction).sum(),
                (loss(1e-5).value - loss(-1e-5).value) / 2e-5, 1e-7)
        << count;
  }
}

TEST_P(Gaussians, SymmetricSquareRoot) {
  for (const Index rank : {9, 2}) {
    const Matrix root = gram(uniform(6, rank, 1));
    EXPECT_LT(distance(symmetric_sqrt(gram(root), options()), root), 1e-12);
  }
  EXPECT_THAT(
      [&] {
        symmetric_sqrt(diagonal({1, -0.1}), options());
      },
      ThrowsMessage<NotPositiveDefinite>(HasSubstr("from -0.1 to 1")));
}

TEST_P(Gaussians, NearestSemidefiniteMatrix) {
  EXPECT_LT(
      distance(nearest_positive_semidefinite(Matrix{{1, 3}, {1, 1}}, options()), Matrix::Constant(2, 2, 1.5)),
      1e-14);
  const Matrix valid = gram(uniform(4, 6, 1));
  EXPECT_EQ(distance(nearest_positive_semidefinite(valid, options()), valid), 0);
  EXPECT_EQ(nearest_positive_semidefinite(-valid, options()).norm(), 0);
}

TEST_P(Gaussians, NegativeEigenvaluesBeyondRoundingAreRefused) {
  const Matrix mean = Matrix::Zero(2, 1);
  EXPECT_THAT(
      [&] {
        make(mean, Matrix{{1, 2}, {2, 1}}).sample(1);
      },
      ThrowsMessage<NotPositiveDefinite>(HasSubstr("not positive semi-definite")));
  EXPECT_EQ(make(mean, Matrix{{1, 1e-9}, {1e-9, -1e-17}}).rank(), 1);
  EXPECT_EQ(make(mean, Matrix{{1, 1e-9}, {1e-9, 1e-30}}).rank(), 1);
  const Matrix all_rounding = diagonal({1e-16, -1e-16});
  EXPECT_THROW(make(mean, all_rounding).rank(), NotPositiveDefinite);
  EXPECT_EQ(Gaussian(mean, all_rounding, options(), 1e-15).marginal({1}).rank(), 0);
}

// A GPU that does not exist shows that the cause is named before any device is touched.
TEST(GaussianInput, IsCheckedBeforeAnySolverRuns) {
  const Options absent{.device = Device::cuda(999)};
  const auto refused = [](const char* cause) { return ThrowsMessage<InvalidArgument>(HasSubstr(cause)); };
  const Matrix mean = Matrix::Zero(2, 1);
  const Matrix with_nan{{1, 0}, {std::nan(""), 1}};
  const Gaussian p(mean, diagonal({1, 1}), absent);
  EXPECT_THAT([&] { Gaussian::from_samples(mean, absent); }, refused("at least 2 samples"));
  EXPECT_THAT([&] { Gaussian::from_samples(with_nan, absent); }, refused("row 1, column 0: it is NaN"));
  EXPECT_THAT([&] { Gaussian(mean, with_nan, absent); }, refused("NaN"));
  EXPECT_THAT([&] { symmetric_sqrt(with_nan, absent); }, refused("NaN"));
  EXPECT_THAT([&] { nearest_positive_semidefinite(diagonal({kInfinity}), absent); }, refused("infinite"));
  EXPECT_THAT([&] { nearest_positive_semidefinite(mean, absent); }, refused("must have 2 columns"));
  EXPECT_THAT([&] { Gaussian(mean, Matrix{{1, 0}, {0.5, 1}}, absent); }, refused("not symmetric"));
  EXPECT_THAT([&] { Gaussian(mean, diagonal({1}), absent); }, refused("covariance is 1 x 1"));
  EXPECT_THAT([&] { Gaussian(mean, diagonal({1, 1}), absent, -1); }, refused("rounding"));
  EXPECT_THAT([&] { p.log_density(with_nan); }, refused("NaN"));
  EXPECT_THAT([&] { p.marginal({2}); }, refused("index 2"));
  EXPECT_THAT([&] { p.sample(-1); }, refused("negative"));
  EXPECT_THAT([&] { kl_divergence(p, p.marginal({0})); }, refused("must match"));
  EXPECT_THROW(p.sample(1), DeviceError);
}

}  // namespace krig::gaussian_test

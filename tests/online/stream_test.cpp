#include <malloc.h>

#include "support/devices.hpp"
#include "support/models.hpp"

namespace krig::test {
namespace {

class Streams : public OnEveryBackend {
 protected:
  void expect_fresh(const OnlinePosterior& stream, const GP& gp, const Matrix& x, const Vector& y,
                    const Matrix& x_test) const {
    const Posterior fresh = gp.condition(x, y, {.device = Device::cpu()});
    EXPECT_TRUE(near(stream.predict(x_test), fresh.predict(x_test), tolerance(1000)));
    EXPECT_TRUE(near(stream.predict_noisy(x_test), fresh.predict_noisy(x_test), tolerance(1000)));
    EXPECT_TRUE(near(stream.log_marginal_likelihood(), fresh.log_marginal_likelihood(), tolerance(1000)));
    const Posterior snapshot = stream.snapshot();
    EXPECT_TRUE(near(snapshot.x(), x, 0));
    EXPECT_TRUE(near(snapshot.predict(x_test), fresh.predict(x_test), tolerance(1000)));
  }
};
KRIG_ON_EVERY_BACKEND(Streams);

TEST_P(Streams, AveragePerRowNoiseWithinEachOutput) {
  const Matrix x{{0, 0}, {1, 1}, {2, 0}, {3, 1}};
  const Vector noise{{0.1, 50, 0.3, 70}};
  const ExactGP gp(rbf({1.0}) * coregional({2, 0, {}, {1, 400}}), GaussianLikelihood::per_row(noise.head(3)));
  OnlinePosterior stream(gp.condition(x.topRows(3), Vector::Zero(3), options()));
  stream.add(x.bottomRows(1), Vector::Zero(1), noise.tail(1));
  EXPECT_TRUE(
      near(stream.predict_noisy(x).variance - stream.predict(x).variance, Vector{{0.2, 60, 0.2, 60}}, 1e-12));
}

TEST_P(Streams, EqualAFreshPosteriorForEveryModel) {
  for (const Model& model : gaussian_models()) {
    SCOPED_TRACE(model.name);
    Matrix x = model.points(75, 1);
    Vector y = wave(x, 0.1);
    OnlinePosterior stream(model.gp.condition(x.topRows(2), y.head(2), options()));
    // Past the first capacity, by blocks of growing size.
    for (Index count = 1; stream.rows() < 75; count = std::min(2 * count, 75 - stream.rows())) {
      stream.add(x.middleRows(stream.rows(), count), y.segment(stream.rows(), count));
    }
    for (const Index row : {74, 30, 0}) {
      stream.remove(row);
      x = above(x.topRows(row), x.bottomRows(x.rows() - row - 1));
      y = above(y.head(row), y.tail(y.rows() - row - 1));
    }
    expect_fresh(stream, model.gp, x, y, model.points(4, 2));
  }
}

TEST_P(Streams, KeepAWindowOfTheLatestRows) {
  const GP gp(rbf({0.5}), GaussianLikelihood(0.1), Mean::linear());
  const Matrix x = uniform(80, 2, 1);
  const Vector y = wave(x, 0.1);
  Index seen = 25;
  OnlinePosterior stream(gp.condition(x.topRows(seen), y.head(seen), options()), 20);
  for (const Index count : {1, 2, 0, 7, 1, 30, 2}) {
    stream.add(x.middleRows(seen, count), y.segment(seen, count));
    seen += count;
    expect_fresh(stream, gp, x.middleRows(seen - 20, 20), y.segment(seen - 20, 20), uniform(3, 2, 2));
  }
}

TEST_P(Streams, FollowDataFarFromWhereTheyBegan) {
  const GP gp(matern({.lengthscale = 2}), GaussianLikelihood(0.1));
  Matrix x = uniform(10, 1, 1);
  const Vector y = wave(x, 0.1);
  OnlinePosterior stream(gp.condition(x, y, options()), 10);
  x.array() += 1e9;
  for (Index i = 0; i < 10; ++i) stream.add(x.row(i), y.row(i));
  expect_fresh(stream, gp, x, y, x.array() + 0.1);
}

TEST_P(Streams, TakeEachRowsOwnNoise) {
  const Matrix x = uniform(6, 1, 1);
  const Vector y = wave(x, 0.1);
  OnlinePosterior stream(
      GP(rbf({0.5}), GaussianLikelihood(0.1)).condition(x.topRows(4), y.head(4), options()));
  stream.add(x.row(4), y.row(4), Vector::Constant(1, 0.7));
  stream.add(x.row(5), y.row(5));
  Vector noise = Vector::Constant(6, 0.1);
  noise(4) = 0.7;
  expect_fresh(stream, GP(rbf({0.5}), GaussianLikelihood::per_row(noise, 0.1)), x, y, x);
}

TEST_P(Streams, AreUnchangedByWhatTheyRefuse) {
  const Matrix x = uniform(5, 1, 1);
  const GP gp(polynomial({.degree = 9, .offset = 1}), GaussianLikelihood(0.5));
  OnlinePosterior stream(gp.condition(x, x, options()), 5);
  EXPECT_FAILS(InvalidArgument, "y_new", stream.add(x, x / 0));
  EXPECT_FAILS(InvalidArgument, "row must be", stream.remove(5));
  EXPECT_FAILS(InvalidArgument, "overflow", stream.add(1e60 * x.topRows(2), x.topRows(2)));
  expect_fresh(stream, gp, x, x, x);
  stream.add(x.row(0), x.row(0));
  const Matrix moved = above(x.bottomRows(4), x.row(0));
  expect_fresh(stream, gp, moved, moved, x);
}

TEST(Stream, WarnsOfBadConditioningButNotOfUnlikeUnits) {
  const Matrix x = uniform(8, 1, 1);
  const GP two(rbf({0.5}) * coregional({.rank = 0, .kappa = {1e18, 1}}), GaussianLikelihood({1e17, 0.1}));
  OnlinePosterior unlike(two.condition(at_output(x, 0), x));
  unlike.add(at_output(x, 1), x);
  EXPECT_TRUE(unlike.summary().warnings.empty());
  OnlinePosterior repeated(GP(rbf({0.05}), GaussianLikelihood(2e-14)).condition(x, x));
  repeated.add(x, x);
  EXPECT_TRUE(warns_of(repeated.summary(), "badly conditioned"));
}

TEST(Stream, RefitsFromItsCurrentParameters) {
  const Matrix x = uniform(60, 1, 1);
  const Vector y = wave(3 * x, 0.05);
  OnlinePosterior stream(ExactGP().fit(x.topRows(12), y.head(12)).posterior);
  stream.add(x.bottomRows(48), y.tail(48));
  EXPECT_EQ(stream.refit().fit_rows, 60);
  EXPECT_NEAR(stream.log_marginal_likelihood(), ExactGP().fit(x, y).posterior.log_marginal_likelihood(),
              0.05);
}

TEST(Stream, DoesNotDriftOrGrowInTenThousandSteps) {
  const Index steps = 10000;
  const Matrix x = uniform(steps + 64, 2, 1);
  const Vector y = wave(x, 0.03);
  const GP gp(matern({.lengthscale = 0.8}), GaussianLikelihood(1e-3));
  OnlinePosterior stream(gp.condition(x.topRows(64), y.head(64)), 64);
  const auto heap_bytes = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
  std::size_t warm = 0;
  for (Index i = 64; i < x.rows(); ++i) {
    stream.add(x.row(i), y.row(i));
    if (i % 5 == 0) stream.snapshot().fantasize(x.row(0), y.row(0)).predict(x.row(1));
    if (i == 200) warm = heap_bytes();
  }
  EXPECT_LE(heap_bytes(), warm + 16384);
  EXPECT_TRUE(near(stream.predict(x.topRows(50)),
                   gp.condition(x.bottomRows(64), y.tail(64)).predict(x.topRows(50)), 1e-8));
}

}  // namespace
}  // namespace krig::test

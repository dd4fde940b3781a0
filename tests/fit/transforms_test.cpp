#include "support/devices.hpp"
#include "support/models.hpp"

namespace krig::test {
namespace {

class Transforms : public OnEveryBackend {
 protected:
  const Matrix x = uniform(15, 2, 1);
  const Vector z = wave(x, 0.2);
  const Vector y = z.array().exp();
  const Matrix at = uniform(4, 2, 2);
  const GP plain{0.5 * rbf({0.7}), GaussianLikelihood(0.04)};
};
KRIG_ON_EVERY_DEVICE(Transforms);

TEST_P(Transforms, TheLogarithmGivesLogNormalResults) {
  const Posterior inner = plain.condition(x, z, options());
  const Posterior posterior =
      from_bytes(to_bytes(plain.with_transform(Transform::log()).condition(x, y)), options());
  const auto [m, v] = inner.predict_noisy(at);
  EXPECT_TRUE(near(posterior.predict_noisy(at),
                   {(m + v / 2).array().exp(), (v.array().exp() - 1) * (2 * m + v).array().exp()}, 1e-10));
  EXPECT_TRUE(near(posterior.predict_median(at), m.array().exp(), 1e-9));
  EXPECT_TRUE(
      near(posterior.predict_interval(at).lower, inner.predict_interval(at).lower.array().exp(), 1e-9));
  EXPECT_TRUE(near(posterior.log_predictive_density(x, y), inner.log_predictive_density(x, z) - z, 1e-10));
  EXPECT_NEAR(posterior.log_marginal_likelihood(), inner.log_marginal_likelihood() - z.sum(), 1e-9);
  EXPECT_TRUE(near(posterior.sample(at, 3, 1), inner.sample(at, 3, 1).array().exp(), 1e-9));
  EXPECT_EQ(posterior.y(), y);
  EXPECT_TRUE(near(posterior.update(at, y.head(4)).transformed().predict(x),
                   inner.update(at, z.head(4)).predict(x), 1e-10));
  const auto total = [&](const Matrix& points) { return posterior.predict_mean(points).sum(); };
  EXPECT_TRUE(near(posterior.predict_with_gradient(at).mean_gradient, differences(total, at), 1e-7));
}

TEST_P(Transforms, BoxCoxMomentsAreThoseOfItsDensity) {
  const Posterior posterior = plain.with_transform(Transform::box_cox(0.3)).condition(x, y, options());
  constexpr Index kCount = 600;
  const Vector values = Vector::LinSpaced(kCount, -8, 4).array().exp();
  const Vector masses =
      posterior.log_predictive_density(at.row(0).replicate(kCount, 1), values).array().exp() *
      values.array() * 12 / (kCount - 1);
  const double mean = masses.dot(values);
  EXPECT_NEAR(masses.sum(), 1, 1e-6);
  EXPECT_TRUE(near(posterior.predict_noisy(at.row(0)),
                   {Vector{{mean}}, Vector{{masses.dot(values.cwiseAbs2()) - mean * mean}}}, 1e-5));
}

TEST(Transform, IsChosenByTheMarginalLikelihood) {
  const Matrix x = uniform(120, 1, 1);
  const Vector z = wave(x, 0.15);
  const auto chosen = [&](const Transform& transform, const Vector& y) {
    return GP().with_transform(transform).fit(x, y).posterior.model().transform();
  };
  EXPECT_EQ(chosen(Transform::automatic(), (2 * z).array().exp()).kind(), Transform::Kind::log);
  EXPECT_EQ(chosen(Transform::automatic(), z.array() + 2).kind(), Transform::Kind::none);
  EXPECT_EQ(chosen(Transform::automatic(), z).kind(), Transform::Kind::none);
  EXPECT_NEAR(chosen(Transform::box_cox(), (z.array() + 1.6).square()).power().numbers().at(0), 0.5, 0.12);
}

TEST(Transform, RefusesWhatItCannotTake) {
  const Matrix x{{0}, {1}, {2}};
  const GP gp = GP().with_transform(Transform::log());
  EXPECT_FAILS(InvalidArgument, "row 0", gp.fit(x, x));
  EXPECT_FAILS(InvalidArgument, "Gaussian", GP(rbf(), PoissonLikelihood()).with_transform(Transform::log()));
  EXPECT_FAILS(InvalidArgument, "power", Transform::box_cox(-1));
  EXPECT_FAILS(InvalidArgument, "sqrt", Transform::parse("sqrt"));
  EXPECT_FAILS(Unsupported, "transformed()", gp.condition(x, Vector{{1, 2, 4}}).predict_joint(x));
}

}  // namespace
}  // namespace krig::test

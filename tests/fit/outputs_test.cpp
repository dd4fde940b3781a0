#include "support/cases.hpp"

namespace krig::test {
namespace {

const FitOptions kEitherWay{.try_independent_outputs = true};

TEST(SeveralOutputs, ThatAreUnrelatedAreEachFittedAlone) {
  const Matrix x = uniform(20, 2, 1);
  const Matrix at = uniform(5, 2, 2);
  Matrix y(20, 2);
  y << wave(2 * x.col(0), 0.05), 30 * x.col(1) + normal(20, 1, 3);
  const StackedOutputs rows = stack_outputs(x, y);
  const Posterior both =
      GP(matern() * coregional({.outputs = 2})).fit(rows.x, rows.y, {}, kEitherWay).posterior;
  for (const int output : {0, 1}) {
    EXPECT_TRUE(near(both.predict_noisy(at_output(at, output)),
                     GP(matern()).fit(x, y.col(output)).posterior.predict_noisy(at), 1e-7));
  }
}

TEST(SeveralOutputs, ThatAreAlikeStillShareTheirRows) {
  const Matrix x = uniform(40, 1, 1);
  const Vector truth = wave(3 * x, 0);
  Matrix y = truth.replicate(1, 2) + 0.05 * normal(40, 2, 2);
  for (Index i = 0; i < 40; ++i) y(i, 1) = x(i) > 0 ? NAN : y(i, 1);
  const StackedOutputs rows = stack_outputs(x, y);
  const Posterior both =
      GP(matern() * coregional({.outputs = 2})).fit(rows.x, rows.y, {}, kEitherWay).posterior;
  EXPECT_LT((both.predict_mean(at_output(x, 1)) - truth).norm() / std::sqrt(40), 0.15);
}

// Forrester, Sóbester and Keane's pair, with 11 cheap points and 4 dear ones.
TEST(MultiFidelity, RecoversForrestersFunction) {
  const auto dear = [](double t) { return std::pow(6 * t - 2, 2) * std::sin(12 * t - 4); };
  const Vector x = Vector::LinSpaced(11, 0, 1);
  Matrix y = Matrix::Constant(11, 2, NAN);
  y.col(0) = 0.5 * x.unaryExpr(dear).array() + 10 * (x.array() - 0.5) - 5;
  for (const Index i : {0, 4, 6, 10}) y(i, 1) = dear(x(i));
  const StackedOutputs rows = stack_outputs(x, y);
  const Vector at = Vector::LinSpaced(200, 0, 1);
  const Vector truth = at.unaryExpr(dear);
  const Vector got = GP(multi_fidelity(2)).fit(rows.x, rows.y).posterior.predict_mean(at_output(at, 1));
  EXPECT_LT((got - truth).norm() / (truth.array() - truth.mean()).matrix().norm(), 0.05);
  EXPECT_FAILS(InvalidArgument, "levels", multi_fidelity(1));
}

}  // namespace
}  // namespace krig::test

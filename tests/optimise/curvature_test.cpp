#include "optimise/curvature.hpp"

#include <gtest/gtest.h>

namespace krig::test {
namespace {

// ½ (x − centre)ᵀ H (x − centre), a narrow valley that lies along no axis.
class Valley : public ::testing::Test {
 protected:
  const Matrix hessian{{100, 99, 0}, {99, 100, 1}, {0, 1, 3}};
  const Vector centre{{0.3, -0.4, 0.5}};
  const Vector start = Vector::Zero(3);
  const Vector edge = Vector::Constant(3, 5);
  std::vector<Vector> visited;
  const detail::Differentiable loss = [this](const Vector& x, Vector& gradient) {
    visited.push_back(x);
    gradient = hessian.lazyProduct(x - centre);
    return gradient.dot(x - centre) / 2;
  };
};

TEST_F(Valley, TheFirstStepAlongItsCurvatureIsNewtons) {
  const Matrix root = detail::inverse_root_curvature(loss, start, edge, 1e-6);
  const Matrix inverse = root.lazyProduct(root.transpose());
  EXPECT_LT((inverse.lazyProduct(hessian) - Matrix::Identity(3, 3)).norm(), 1e-9);
  const detail::Minimum minimum = detail::minimise_along(root, loss, start, -edge, edge, {});
  EXPECT_TRUE(minimum.converged);
  EXPECT_EQ(minimum.evaluations, 2);
  EXPECT_LT((minimum.point - centre).norm(), 1e-9);
}

TEST_F(Valley, AWrongCurvatureStillFindsTheMinimum) {
  const Matrix root = Vector{{3, 0.1, 1}}.asDiagonal();
  const detail::Minimum minimum =
      detail::minimise_along(root, loss, start, -edge, edge, {.tolerance = 1e-12});
  EXPECT_TRUE(minimum.converged);
  EXPECT_LT((minimum.point - centre).norm(), 1e-4);
}

TEST_F(Valley, NothingIsEvaluatedOutsideTheBox) {
  const Vector upper = Vector::Constant(3, 0.005);
  const Matrix root = detail::inverse_root_curvature(loss, start, upper, 1e-6);
  const detail::Minimum minimum = detail::minimise_along(root, loss, start, -edge, upper, {});
  EXPECT_FALSE(minimum.converged);
  EXPECT_EQ(minimum.point, start);
  for (const Vector& x : visited) EXPECT_LE(x.maxCoeff(), 0.005);
}

TEST(Curvature, FlatAndConcaveDirectionsGetFiniteStepsAndFailuresNone) {
  const auto saddle = [](const Vector& x, Vector& gradient) {
    gradient = Vector{{-4 * x(0), 0}};
    return x(0) > 1 ? NAN : -2 * x(0) * x(0);
  };
  const Vector upper = Vector::Constant(2, 5);
  const Matrix root = detail::inverse_root_curvature(saddle, Vector::Zero(2), upper, 0.01);
  EXPECT_LT((root.lazyProduct(root.transpose()) - Matrix{{0.25, 0}, {0, 100}}).norm(), 1e-9);
  EXPECT_EQ(detail::inverse_root_curvature(saddle, Vector::Ones(2), upper, 0.01).size(), 0);
}

}  // namespace
}  // namespace krig::test

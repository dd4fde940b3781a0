#include "optimise/lbfgsb.hpp"

#include <gtest/gtest.h>

namespace krig::test {
namespace {

detail::Minimum minimise_from_three(const detail::Differentiable& function, double lower = -10) {
  return detail::minimise(function, Vector::Constant(1, 3), Vector::Constant(1, lower),
                          Vector::Constant(1, 10), {});
}

TEST(Lbfgsb, ConvergesInsideTheBoxAndOnItsEdge) {
  for (const double lower : {-10.0, 1.0}) {
    const detail::Minimum minimum = minimise_from_three(
        [](const Vector& x, Vector& gradient) {
          gradient = 2 * x;
          return x.squaredNorm();
        },
        lower);
    EXPECT_TRUE(minimum.converged);
    EXPECT_NEAR(minimum.point(0), std::max(lower, 0.0), 1e-6);
  }
}

TEST(Lbfgsb, AFailedLineSearchOnASlopeIsNotConvergence) {
  const detail::Minimum wrong_gradient = minimise_from_three([](const Vector& x, Vector& gradient) {
    gradient = -2 * x;
    return x.squaredNorm();
  });
  EXPECT_FALSE(wrong_gradient.converged);
  const detail::Minimum at_a_wall = minimise_from_three([](const Vector& x, Vector& gradient) {
    gradient = 2 * x;
    return x(0) < 3 ? NAN : x.squaredNorm();
  });
  EXPECT_FALSE(at_a_wall.converged);
  EXPECT_EQ(at_a_wall.point(0), 3);
}

TEST(Lbfgsb, AFailedLineSearchInRoundingErrorIsConvergence) {
  const detail::Minimum minimum = minimise_from_three([](const Vector& /*x*/, Vector& gradient) {
    gradient.setConstant(1e-4);
    return 1.0;
  });
  EXPECT_TRUE(minimum.converged);
}

}  // namespace
}  // namespace krig::test

#pragma once

#include "support/cases.hpp"

namespace krig::test {

// Two posteriors that ought to be the same: the likelihood, and marginal and joint predictions with slopes.
inline void expect_same_predictions(const Posterior& got, const Posterior& want, const Matrix& x_test,
                                    double allowed) {
  EXPECT_TRUE(near(got.log_marginal_likelihood(), want.log_marginal_likelihood(), allowed));
  const PredictionWithGradient expected = want.predict_with_gradient(x_test);
  EXPECT_TRUE(near(got.predict_mean(x_test), expected.mean, allowed));
  EXPECT_TRUE(near(got.predict(x_test), {expected.mean, expected.variance}, allowed));
  const PredictionWithGradient slopes = got.predict_with_gradient(x_test);
  EXPECT_TRUE(near(slopes.mean_gradient, expected.mean_gradient, allowed));
  EXPECT_TRUE(near(slopes.variance_gradient, expected.variance_gradient, allowed));
  EXPECT_TRUE(near(got.predict_joint(x_test).covariance(), want.predict_joint(x_test).covariance(), allowed));
}

}  // namespace krig::test

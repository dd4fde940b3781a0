// Values against closed forms, mpmath, quadrature and refits.

#include <cmath>

#include "support.hpp"

namespace krig::test {
namespace {

// Far from its one row, this posterior is N(x, 1) on both sides of 0, exactly.
Posterior standard_normal_about_x() {
  const Mean ramp =
      Mean::function("ramp", {[](const MatrixRef& x) -> Vector { return x.col(0); },
                              [](const MatrixRef& x) -> Matrix { return Matrix::Ones(x.rows(), 1); }});
  return ExactGP(rbf({.lengthscale = 1.0}), GaussianLikelihood(1.0), ramp)
      .condition(Matrix{{500.0}}, Matrix{{500.0}}, {.device = Device::cpu()});
}

TEST(LogImprovement, MatchesMpmathFarIntoTheTail) {
  // z, log(φ + zΦ) and its slope, at 120 digits.
  const Matrix cases{{40, 3.6888794541139363, 0.025},
                     {8, 2.07944154167983594, 0.124999999999999921},
                     {1, 0.08002621884930694, 0.77663872520173926},
                     {0, -0.918938533204672742, 1.25331413731550025},
                     {-1, -2.48512102571264134, 1.90427123332969182},
                     {-3, -7.86968605960302852, 3.53233751762516052},
                     {-3.96875, -11.7109940574743999, 4.40384222853609674},
                     {-4.03125, -11.9880245820788714, 4.46115316622956464},
                     {-10, -55.5531220361223559, 10.1943830334125533},
                     {-40, -808.29856835661996, 40.0499066576485182},
                     {-1e3, -500014.734452091158, 1000.00199999400004},
                     {-1e6, -500000000028.54996, 1000000.000002},
                     {-1e9, -500000000000000042.0, 1000000000.0}};
  const AcquisitionGradient result =
      log_expected_improvement(standard_normal_about_x(), unit_box(1), {.best = 0})
          .value_with_gradient(cases.col(0));
  for (Index i = 0; i < cases.rows(); ++i) {
    EXPECT_NEAR(result.value(i) / cases(i, 1), 1, 1e-14) << cases(i, 0);
    EXPECT_NEAR(result.gradient(i) / cases(i, 2), 1, 1e-13) << cases(i, 0);
  }
}

TEST(LogImprovement, ConstraintProbabilitiesMatchMpmathFarIntoTheTail) {
  // The bounds, and log(Φ(upper) − Φ(lower)).
  const Matrix cases{{-1, 2, -0.20016629432446258},
                     {30, HUGE_VAL, -454.321243956343197},
                     {-HUGE_VAL, -200, -20006.2172808981904},
                     {50, 50.001, -1257.85158981227935},
                     {-41, -40, -804.608442013753788},
                     {0, 1e-9, -21.6422043701510839},
                     {-HUGE_VAL, HUGE_VAL, 0}};
  const Posterior posterior = standard_normal_about_x();
  const Matrix origin{{0.0}};
  const double plain = log_expected_improvement(posterior, unit_box(1), {.best = 0}).value(origin)(0);
  for (Index i = 0; i < cases.rows(); ++i) {
    const Acquisition acquisition = log_expected_improvement(
        posterior, unit_box(1), {.best = 0, .constraints = {{posterior, {cases(i, 0), cases(i, 1)}}}});
    const AcquisitionGradient result = acquisition.value_with_gradient(origin);
    EXPECT_NEAR(result.value(0) - plain, cases(i, 2), 1e-13 * (1 - cases(i, 2))) << i;
    const Matrix slope =
        numerical_gradient([&](const Matrix& x) { return acquisition.value(x); }, origin, 1, 1e-4);
    EXPECT_LT(relative_error(result.gradient, slope), 1e-6) << i;
  }
}

class AcquisitionValues : public OnEveryBackend {};
KRIG_ON_EVERY_BACKEND(AcquisitionValues);

TEST_P(AcquisitionValues, ImprovementAndBoundAreTheTextbookFormulas) {
  const Posterior exact = rippled(9, 2);
  const Posterior posterior = rippled(9, 2, options());
  const Matrix x = unit_points(7, 2, 2);
  const Prediction moments = exact.predict(x);
  for (const double sign : {1, -1}) {
    const Goal goal = sign > 0 ? Goal::maximize : Goal::minimize;
    const double best = (sign * exact.predict_mean(exact.x())).maxCoeff();
    Vector expected(x.rows());
    for (Index i = 0; i < x.rows(); ++i)
      expected(i) = std::log(textbook_improvement(sign * moments.mean(i), moments.variance(i), best));
    EXPECT_LT(
        relative_error(log_expected_improvement(posterior, unit_box(2), {.goal = goal}).value(x), expected),
        tolerance(300));
    EXPECT_LT(
        relative_error(
            log_expected_improvement(posterior, unit_box(2), {.goal = goal, .best = sign * best}).value(x),
            expected),
        tolerance(300));
    EXPECT_LT(relative_error(
                  upper_confidence_bound(posterior, unit_box(2), {.goal = goal, .deviations = 3}).value(x),
                  sign * moments.mean + 3 * moments.variance.cwiseSqrt()),
              tolerance(300));
  }
}

TEST_P(AcquisitionValues, VarianceReductionEqualsARefit) {
  const Posterior exact = rippled(9, 2);
  const Matrix points = unit_points(11, 2, 3);
  const Vector weights = unit_points(11, 1, 4);
  const Matrix pending = unit_points(2, 2, 5);
  const Matrix sets = unit_points(6, 2, 6);
  const auto total_after = [&](const Matrix& more) {
    const Matrix x = above(exact.x(), more);
    return weights.dot(exact.model().condition(x, ripples(x)).predict(points).variance);
  };
  const Acquisition acquisition = variance_reduction(
      rippled(9, 2, options()), unit_box(2), {.points = points, .weights = weights, .pending = pending});
  for (const Index q : {1, 3}) {
    Vector expected(sets.rows() / q);
    for (Index set = 0; set < expected.size(); ++set)
      expected(set) = total_after(pending) - total_after(above(pending, sets.middleRows(set * q, q)));
    EXPECT_LT(relative_error(acquisition.value(sets, q), expected), tolerance(300)) << q;
  }
}

// E[g(z)] for a standard normal z, by the midpoint rule.
double normal_average(const std::function<double(double)>& g) {
  double sum = 0;
  for (int i = -300; i < 300; ++i)
    sum += g((i + 0.5) / 50) * (normal_cdf((i + 1) / 50.0) - normal_cdf(i / 50.0));
  return sum;
}

// E[use(f₀, the mean of f₁ given f₀, its variance)] at the two rows of `pair`.
double average_over_first(const Posterior& posterior, const Matrix& pair,
                          const std::function<double(double, double, double)>& use) {
  const Gaussian joint = posterior.predict_joint(pair);
  const double spread = std::sqrt(joint.covariance()(0, 0));
  const double slope = joint.covariance()(0, 1) / spread;
  const double rest = joint.covariance()(1, 1) - slope * slope;
  const double first = joint.mean()(0);
  const double second = joint.mean()(1);
  return normal_average([&](double z) { return use(first + spread * z, second + slope * z, rest); });
}

TEST_P(AcquisitionValues, BatchImprovementMatchesQuadrature) {
  const Posterior exact = rippled(9, 2);
  const Posterior posterior = rippled(9, 2, options());
  const Matrix pair{{0.3, 0.15}, {0.4, 0.1}};
  const double best = 0.8;
  const double alone =
      average_over_first(exact, pair, [&](double f, double, double) { return std::max(f - best, 0.0); });
  const double added = average_over_first(exact, pair, [&](double f, double mean, double variance) {
    return textbook_improvement(mean, variance, std::max(best, f));
  });
  EXPECT_NEAR(
      log_expected_improvement(posterior, unit_box(2), {.best = best, .samples = 1024}).value(pair, 2)(0),
      std::log(alone + added), 3e-3);
  EXPECT_NEAR(log_expected_improvement(posterior, unit_box(2),
                                       {.best = best, .pending = pair.topRows(1), .samples = 1024})
                  .value(pair.bottomRows(1))(0),
              std::log(added), 3e-3);
}

TEST(BatchImprovement, ASetIsWorthItsPointsInTurn) {
  const Posterior posterior = rippled(9, 2);
  const Matrix x = unit_points(4, 2, 8);
  const auto after = [&](Index pending) {
    return log_expected_improvement(
        posterior, unit_box(2),
        {.goal = Goal::minimize, .best = 0, .pending = x.topRows(pending), .samples = 2048});
  };
  double sum = 0;
  for (Index i = 1; i < 4; ++i) sum += std::exp(after(i).value(x.row(i))(0));
  EXPECT_NEAR(after(1).value(x.bottomRows(3), 3)(0), std::log(sum), 0.01);
  EXPECT_LT(after(1).value(x.row(0))(0), after(0).value(x.row(0))(0) - 10);
}

TEST(ConstrainedImprovement, APendingPointCountsOnlyWhereItIsFeasible) {
  const Posterior objective = rippled(9, 2);
  const Posterior limit = rippled(5, 2, {}, 2);
  const Matrix pair{{0.3, 0.15}, {0.4, 0.1}};
  const double best = 0.8;
  const double upper = limit.predict_mean(pair)(0);
  const auto improvement = [&](bool counts) {
    return average_over_first(objective, pair, [&](double f, double mean, double variance) {
      return textbook_improvement(mean, variance, counts ? std::max(best, f) : best);
    });
  };
  const auto chance = [&](bool counts) {
    return average_over_first(limit, pair, [&](double c, double mean, double variance) {
      return (c <= upper) == counts ? normal_cdf((upper - mean) / std::sqrt(variance)) : 0;
    });
  };
  const Acquisition acquisition = log_expected_improvement(objective, unit_box(2),
                                                           {.best = best,
                                                            .constraints = {{limit, {.upper = upper}}},
                                                            .pending = pair.topRows(1),
                                                            .samples = 2048});
  EXPECT_NEAR(acquisition.value(pair.bottomRows(1))(0),
              std::log(improvement(true) * chance(true) + improvement(false) * chance(false)), 0.01);
}

TEST(ConstrainedImprovement, TheIncumbentIsTheBestFeasibleRow) {
  const Matrix x{{0.1}, {0.5}, {0.9}};
  const ExactGP gp(rbf({.lengthscale = 0.1}), GaussianLikelihood(1e-3));
  const Posterior objective = gp.condition(x, Vector{{1.0, 3.0, 2.0}});
  const Posterior limit = gp.condition(x, Vector{{-1.0, 1.0, -1.0}});
  const Matrix at{{0.75}};
  const Prediction f = objective.predict(at);
  const Prediction c = limit.predict(at);
  const double expected = textbook_improvement(f.mean(0), f.variance(0), objective.predict_mean(x)(2)) *
                          normal_cdf(-c.mean(0) / std::sqrt(c.variance(0)));
  EXPECT_NEAR(
      log_expected_improvement(objective, unit_box(1), {.constraints = {{limit, {.upper = 0}}}}).value(at)(0),
      std::log(expected), 1e-12);
}

TEST(ConfidenceBound, PendingPointsNarrowItAndLeaveTheMean) {
  const Posterior posterior = rippled(9, 2);
  const Matrix pending = unit_points(2, 2, 3);
  const Matrix x = unit_points(5, 2, 4);
  const Vector variance = posterior.update(pending, Vector::Zero(2), Vector::Zero(2)).predict(x).variance;
  EXPECT_LT(relative_error(upper_confidence_bound(posterior, unit_box(2), {.pending = pending}).value(x),
                           posterior.predict_mean(x) + 2 * variance.cwiseSqrt()),
            1e-10);
}

TEST(KnowledgeGradient, MatchesRefitsMaximisedOnAGrid) {
  const Posterior posterior = rippled(5, 1);
  const Matrix grid = unit_grid(401);
  const Matrix x{{0.27}, {0.62}, {0.95}};
  const Prediction results = posterior.predict_noisy(x);
  for (const double sign : {1, -1}) {
    const Vector now = sign * posterior.predict_mean(grid);
    Vector expected(x.rows());
    for (Index i = 0; i < x.rows(); ++i) {
      // The mean after a refit is linear in the result.
      const Vector result{{results.mean(i) + std::sqrt(results.variance(i))}};
      const Vector slope = sign * posterior.model()
                                      .condition(above(posterior.x(), x.row(i)), above(posterior.y(), result))
                                      .predict_mean(grid) -
                           now;
      expected(i) = normal_average([&](double z) {
                      double top = -HUGE_VAL;
                      for (const double *a = now.data(), *b = slope.data(); a != now.data() + 401; ++a, ++b)
                        top = std::max(top, *a + z * *b);
                      return top;
                    }) -
                    now.maxCoeff();
    }
    const Acquisition acquisition = knowledge_gradient(
        posterior, unit_box(1), {.goal = sign > 0 ? Goal::maximize : Goal::minimize, .samples = 1024});
    EXPECT_LT(relative_error(acquisition.value(x), expected), 0.01) << sign;
  }
}

TEST(KnowledgeGradient, APendingPointIsPartOfTheSet) {
  const Posterior posterior = rippled(9, 2);
  const Matrix pair{{0.3, 0.15}, {0.9, 0.8}};
  const double together = knowledge_gradient(posterior, unit_box(2), {.samples = 256}).value(pair, 2)(0);
  EXPECT_NEAR(knowledge_gradient(posterior, unit_box(2), {.pending = pair.topRows(1), .samples = 256})
                  .value(pair.bottomRows(1))(0),
              together, 0.03 * together);
}

}  // namespace
}  // namespace krig::test

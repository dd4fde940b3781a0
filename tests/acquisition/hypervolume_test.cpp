#include <Eigen/Cholesky>
#include <bit>

#include "acquisition/support.hpp"

namespace krig::test {
namespace {

// By inclusion and exclusion over every subset of the rows.
double brute_volume(const Matrix& values, const Vector& reference) {
  double total = 0;
  for (unsigned subset = 1; subset < 1U << values.rows(); ++subset) {
    double volume = std::popcount(subset) % 2 == 1 ? 1 : -1;
    for (Index m = 0; m < values.cols(); ++m) {
      double least = HUGE_VAL;
      for (Index i = 0; i < values.rows(); ++i)
        least = (subset >> i & 1U) != 0 ? std::min(least, values(i, m)) : least;
      volume *= std::max(least - reference(m), 0.0);
    }
    total += volume;
  }
  return total;
}

Matrix with_row(const Matrix& rows, const Vector& row) {
  Matrix more(rows.rows() + 1, row.size());
  more << rows, row.transpose();
  return more;
}

TEST(Hypervolume, IsThatOfInclusionAndExclusion) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    // Rounded, so that there are ties and repeats.
    const Matrix values = (6 * unit_points(8, 1 + seed % 5, seed)).array().round();
    const Vector reference = Vector::Ones(values.cols());
    EXPECT_EQ(hypervolume(values, reference), brute_volume(values, reference));
    EXPECT_EQ(hypervolume(-values, -reference, Goal::minimize), brute_volume(values, reference));
  }
  EXPECT_EQ(hypervolume(Matrix(0, 2), Vector::Zero(2)), 0);
  EXPECT_FAILS(InvalidArgument, "reference", hypervolume(Matrix::Ones(1, 2), Vector::Zero(3)));
}

class HypervolumeGain : public OnEveryBackend {
 protected:
  std::vector<ObjectiveModel> objectives(Index count, Index rows, double noise) const {
    const Matrix x = unit_points(rows, 2, 3);
    std::vector<ObjectiveModel> all;
    for (Index m = 0; m < count; ++m) {
      const ExactGP gp(1.0 * matern({.lengthscale = 0.3}), GaussianLikelihood(noise));
      all.push_back(
          {gp.condition(x, ripples(x, 2.0 * static_cast<double>(m)), options()), Goal::maximize, -1.5});
    }
    return all;
  }

  // The average gain in volume from the last point, over joint draws at the rows and at `points`.
  static double simulated(const std::vector<ObjectiveModel>& all, const Matrix& points,
                          const Constraint* constraint, Index draws) {
    Matrix x(all.front().posterior.x().rows() + points.rows(), 2);
    x << all.front().posterior.x(), points;
    const Index n = x.rows();
    const Index count = std::ssize(all);
    const Matrix normals = sobol_normal(n * (count + 1), draws, 1);
    const auto drawn = [&](const Posterior& posterior, Index m) -> Matrix {
      const Gaussian joint = posterior.predict_joint(x);
      const Matrix root = Matrix(joint.covariance() + 1e-6 * Matrix::Identity(n, n)).llt().matrixL();
      return (root * normals.middleRows(m * n, n)).colwise() + joint.mean();
    };
    std::vector<Matrix> values(count);
    for (Index m = 0; m < count; ++m) values[m] = drawn(all[m].posterior, m);
    const Matrix limits = constraint != nullptr ? drawn(constraint->posterior, count) : Matrix();
    const Vector reference = Vector::Constant(count, -1.5);
    double total = 0;
    Matrix one(n, count);
    for (Index j = 0; j < draws; ++j) {
      for (Index i = 0; i < n; ++i) {
        const bool is_allowed = constraint == nullptr || limits(i, j) <= constraint->bounds.upper;
        for (Index m = 0; m < count; ++m) one(i, m) = is_allowed ? values[m](i, j) : -2;
      }
      total += hypervolume(one, reference) - hypervolume(one.topRows(n - 1), reference);
    }
    return total / static_cast<double>(draws);
  }
};

// Without noise the gain of an outcome is known, and a fine rule integrates it.
TEST(HypervolumeGainByQuadrature, IsExactForTwoAndThreeObjectives) {
  const Matrix x = unit_points(7, 2, 3);
  const Matrix at{{0.45, 0.8}};
  for (const Index count : {2, 3}) {
    std::vector<ObjectiveModel> all;
    Matrix values(x.rows(), count);
    Matrix moments(count, 2);
    for (Index m = 0; m < count; ++m) {
      values.col(m) = (4 * ripples(x, 2.0 * static_cast<double>(m))).array().round() / 4;
      const ExactGP gp(1.0 * matern({.lengthscale = 0.2}), GaussianLikelihood(0.0));
      all.push_back({gp.condition(x, -values.col(m), {.device = Device::cpu()}), Goal::minimize, 1.5});
      const Prediction there = all.back().posterior.predict(at);
      moments.row(m) << -there.mean(0), there.variance(0);
    }
    // Values lie on a grid, so the open region is whole cells, each of which is gained up to the outcome.
    constexpr int kCells = 15;
    const Vector reference = Vector::Constant(count, -1.5);
    double expected = 0;
    for (int cell = 0; cell < std::pow(kCells, count); ++cell) {
      Vector corner(count);
      double volume = 1;
      for (int m = 0, rest = cell; m < count; ++m, rest /= kCells) {
        corner(m) = -1.5 + 0.25 * (rest % kCells);
        volume *=
            textbook_improvement(moments(m, 0), moments(m, 1), corner(m)) -
            (rest % kCells + 1 < kCells ? textbook_improvement(moments(m, 0), moments(m, 1), corner(m) + 0.25)
                                        : 0);
      }
      if (hypervolume(with_row(values, corner.array() + 0.125), reference) > hypervolume(values, reference))
        expected += volume;
    }
    EXPECT_NEAR(log_expected_hypervolume_improvement(all, unit_box(2)).value(at)(0), std::log(expected),
                1e-4);
  }
}

TEST_P(HypervolumeGain, AllowsForNoiseConstraintsAndPendingPoints) {
  const Matrix points{{0.15, 0.05}, {0.05, 0.1}};
  const Constraint constraint{rippled(6, 2, options(), 1), {.upper = 1.3}};
  for (const Index count : {1, 2}) {
    const auto all = objectives(count, 5, 0.2);
    const Acquisition gain = log_expected_hypervolume_improvement(
        all, unit_box(2), {.constraints = {constraint}, .pending = points.topRows(1), .samples = 512});
    EXPECT_NEAR(gain.value(points.bottomRows(1))(0), std::log(simulated(all, points, &constraint, 8192)),
                0.08)
        << count;
  }
}

TEST(HypervolumeGainPastThree, IsALowerBound) {
  const Matrix x = unit_points(5, 2, 3);
  std::vector<ObjectiveModel> all;
  double whole = 0;
  const Matrix at{{0.5, 0.5}};
  for (int m = 0; m < 4; ++m) {
    all.push_back(
        {ExactGP(4.0 * matern({.lengthscale = 0.005}), GaussianLikelihood(0.01)).condition(x, ripples(x, m)),
         Goal::maximize, -3});
    const Prediction there = all.back().posterior.predict(at);
    whole += std::log(textbook_improvement(there.mean(0), there.variance(0), -3));
  }
  EXPECT_LT(log_expected_hypervolume_improvement(all, unit_box(2)).value(at)(0), whole);
  // With nothing above the reference, every ray gives the whole box.
  whole = 0;
  for (ObjectiveModel& own : all) {
    const Prediction there = own.posterior.predict(at);
    whole += std::log(textbook_improvement(there.mean(0), there.variance(0), *(own.reference = 2.5)));
  }
  EXPECT_NEAR(log_expected_hypervolume_improvement(all, unit_box(2), {.samples = 8}).value(at)(0), whole,
              1e-3);
}

TEST_P(HypervolumeGain, HasTheGradientOfItsValue) {
  const Matrix x = unit_points(3, 2, 8);
  for (const Index count : {1, 2, 3, 4}) {
    const auto on = [&](const std::vector<ObjectiveModel>& all, const Options& where) {
      return log_expected_hypervolume_improvement(all, unit_box(2),
                                                  {.constraints = {{rippled(6, 2, where, 1), {.upper = 0.8}}},
                                                   .pending = Matrix{{0.3, 0.25}},
                                                   .samples = 8});
    };
    std::vector<ObjectiveModel> all = objectives(count, 5, 0.05);
    all.back().goal = Goal::minimize;
    all.back().reference.reset();
    const AcquisitionGradient got = on(all, options()).value_with_gradient(x);
    for (ObjectiveModel& own : all)
      own.posterior =
          own.posterior.model().condition(own.posterior.x(), own.posterior.y(), {.device = Device::cpu()});
    const Acquisition exact = on(all, {.device = Device::cpu()});
    const double tolerance = is_float32() ? 2e-2 : 1e-5;
    EXPECT_LT(relative_error(got.gradient,
                             numerical_gradient([&](const Matrix& at) { return exact.value(at); }, x)),
              tolerance)
        << count;
  }
}

KRIG_ON_EVERY_BACKEND(HypervolumeGain);

TEST(HypervolumeGainFaults, AreNamed) {
  const Posterior model = rippled(6, 2);
  EXPECT_FAILS(InvalidArgument, "number of objectives",
               log_expected_hypervolume_improvement({}, unit_box(2)));
  EXPECT_FAILS(InvalidArgument, "objectives[1].posterior has 3 inputs",
               log_expected_hypervolume_improvement({{model}, {rippled(6, 3)}}, unit_box(2)));
  EXPECT_FAILS(InvalidArgument, "objectives[0].reference",
               log_expected_hypervolume_improvement({{model, Goal::maximize, NAN}}, unit_box(2)));
}

}  // namespace
}  // namespace krig::test

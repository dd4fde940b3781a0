// One suite for every operator, against its dense twin and finite differences.

#include "krig/errors.hpp"
#include "operators/twins.hpp"
#include "support/devices.hpp"

namespace krig::test {
namespace {

constexpr double kIterativeTolerance = 1e-7;

class EveryOperator : public OnEveryBackend {
 protected:
  void for_each_case(const std::function<void(const Twin&, const Matrix& dense)>& check) const {
    Options own = options();
    own.iterative.tolerance = kIterativeTolerance;
    own.iterative.probes = 256;
    for (const TwinCase& one : twin_cases(own)) {
      SCOPED_TRACE(one.name);
      try {
        check(one.twin, one.twin.dense());
      } catch (const Error& error) {
        ADD_FAILURE() << error.what();
      }
    }
  }
  double solve_tolerance(const CovarianceOperator& op, const DenseInverse& dense) const {
    return tolerance(dense.condition) + (op.is_iterative() ? kIterativeTolerance * dense.condition : 0);
  }
  static void expect_close(const Matrix& got, const Matrix& want, double allowed) {
    ASSERT_EQ(got.rows(), want.rows());
    ASSERT_EQ(got.cols(), want.cols());
    EXPECT_LE(largest(got - want), allowed * std::max(largest(want), 1.0));
  }
};

TEST_P(EveryOperator, MultipliesAsItsTwin) {
  for_each_case([&](const Twin& twin, const Matrix& dense) {
    EXPECT_EQ(twin.op.device(), GetParam().device);
    EXPECT_EQ(twin.op.precision(), GetParam().precision);
    expect_close(twin.op.to_dense(), dense, tolerance());
    expect_close(twin.op.diagonal(), dense.diagonal(), tolerance());
    for (const Index columns : {0, 1, 3}) {
      const Matrix v = seeded_normal(dense.rows(), columns, 1);
      expect_close(twin.op.multiply(v), times(dense, v), tolerance());
    }
  });
}

TEST_P(EveryOperator, SolvesAsItsTwinOrSaysThatItIsSingular) {
  for_each_case([&](const Twin& twin, const Matrix& dense) {
    const DenseInverse want(dense);
    if (!want.exists) {
      EXPECT_THROW(twin.op.solve(Vector::Ones(dense.rows())), NotPositiveDefinite);
      EXPECT_THROW(twin.op.log_determinant(), NotPositiveDefinite);
      EXPECT_THROW(twin.op.inverse(), NotPositiveDefinite);
      return;
    }
    const double allowed = solve_tolerance(twin.op, want);
    for (const Index columns : {0, 1, 3}) {
      const Matrix b = seeded_normal(dense.rows(), columns, 2);
      expect_close(twin.op.solve(b), times(want.inverse, b), allowed);
    }
    const LogDeterminant got = twin.op.log_determinant();
    EXPECT_NEAR(got.value, want.log_determinant, allowed + 4 * got.standard_error);
    EXPECT_LE(got.standard_error, twin.op.is_iterative() ? 0.1 * static_cast<double>(dense.rows()) : 0);

    const CovarianceOperator inverse = twin.op.inverse();
    expect_close(inverse.to_dense(), want.inverse, allowed);
    expect_close(inverse.diagonal(), want.inverse.diagonal(), allowed);
    EXPECT_EQ(inverse.log_determinant().value, -got.value);
    expect_close(inverse.solve(want.inverse), Matrix::Identity(dense.rows(), dense.rows()), allowed);
  });
}

TEST_P(EveryOperator, HasASquareRoot) {
  for_each_case([&](const Twin& twin, const Matrix& dense) {
    const Index columns = twin.op.root_size();
    const Matrix root = twin.op.root_multiply(Matrix::Identity(columns, columns));
    const double allowed =
        tolerance(static_cast<double>(dense.rows())) + (twin.op.is_iterative() ? kIterativeTolerance : 0);
    expect_close(times(root, root.transpose()), dense, allowed);
    for (const Index count : {0, 1}) {
      const Matrix z = seeded_normal(columns, count, 3);
      expect_close(twin.op.root_multiply(z), times(root, z), allowed);
    }
  });
}

TEST_P(EveryOperator, HasTheGradientOfFiniteDifferences) {
  for_each_case([&](const Twin& twin, const Matrix& dense) {
    expect_close(twin.op.parameters(), twin.parameters, 0);
    // A seeded direction weighs every parameter.
    const Vector direction = twin.admissible(seeded_normal(twin.parameters.size(), 1, 4));
    constexpr double kStep = 1e-6;
    const Matrix slope = (twin.formula(twin.parameters + kStep * direction) -
                          twin.formula(twin.parameters - kStep * direction)) /
                         (2 * kStep);
    for (const Index columns : {0, 1, 3}) {
      const Matrix u = seeded_normal(dense.rows(), columns, 5);
      const Matrix v = seeded_normal(dense.rows(), columns, 6);
      const OperatorGradient got = twin.op.gradient(u, v);
      expect_close(got.u, times(dense, v), tolerance());
      expect_close(got.v, times(dense, u), tolerance());
      const Matrix terms = times(u, v.transpose());
      EXPECT_NEAR(got.value, terms.cwiseProduct(dense).sum(), tolerance() * terms.norm() * dense.norm());
      EXPECT_NEAR(got.parameters.dot(direction), terms.cwiseProduct(slope).sum(),
                  (1e-8 + tolerance()) * terms.norm() * slope.norm());
    }
  });
}

TEST_P(EveryOperator, TakesOtherParameters) {
  for_each_case([&](const Twin& twin, const Matrix&) {
    const Vector values =
        twin.parameters + 0.02 * twin.admissible(seeded_normal(twin.parameters.size(), 1, 7));
    expect_close(twin.op.with_parameters(values).to_dense(), twin.formula(values), tolerance());
  });
}

KRIG_ON_EVERY_BACKEND(EveryOperator);

}  // namespace
}  // namespace krig::test

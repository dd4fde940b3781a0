// What the dense twins cannot show: sizes that need the structure, hard numbers, options and errors.

#include <gmock/gmock.h>

#include <thread>

#include "krig/errors.hpp"
#include "operators/twins.hpp"
#include "support/devices.hpp"

namespace krig::test {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

template <class E = InvalidArgument>
void expect_error(const std::function<void()>& call, const std::string& words) {
  EXPECT_THAT(call, ThrowsMessage<E>(HasSubstr(words)));
}

CovarianceOperator smooth(Index n, const Options& options = {}) {
  return kernel_operator(rbf({.lengthscale = 3}), Vector::LinSpaced(n, 0, static_cast<double>(n)), options);
}

class Operators : public OnEveryBackend {};

TEST(OperatorsOnCpu, StructureServesSizesThatNoMatrixCould) {
  const Options options{.device = Device::cpu()};
  const Index n = 70 * 60 * 50;
  const CovarianceOperator noise = 0.1 * identity_operator(n, options);
  const CovarianceOperator grid = kronecker(kronecker(smooth(70), smooth(60)), smooth(50));
  const CovarianceOperator thin = low_rank_operator(seeded_normal(n, 2, 1) / 100);
  const CovarianceOperator repeated = kronecker(identity_operator(n / 2), smooth(2));
  const Matrix b = seeded_normal(n, 1, 2);
  for (const CovarianceOperator& a : {grid + noise + thin, thin + noise, repeated + noise}) {
    EXPECT_FALSE(a.is_iterative());
    EXPECT_LE(largest(a.multiply(a.solve(b)) - b), 1e-10);
    // xᵀA⁻¹x of a sample has mean n and variance 2n.
    const Matrix x = a.sample(1, 3);
    EXPECT_NEAR(x.cwiseProduct(a.solve(x)).sum(), n, 4 * std::sqrt(2 * n));
  }
}

TEST_P(Operators, MatrixFreeAgreesWithStored) {
  const Matrix x = seeded_normal(120, 2, 1);
  const Kernel kernel = matern({.lengthscale = 1});
  const CovarianceOperator noise = 0.05 * identity_operator(120);
  const CovarianceOperator free = 2 * matrix_free_operator(kernel, x, options()) + noise;
  const CovarianceOperator stored = 2 * kernel_operator(kernel, x) + noise;
  ASSERT_TRUE(free.is_iterative());
  Matrix b = seeded_normal(120, 3, 2);
  b.col(1).setZero();
  b.col(2) *= 1e-20;
  const Matrix want = stored.solve(b);
  const Matrix error = free.solve(b) - want;
  for (Index j = 0; j < 3; ++j) {
    EXPECT_LE(error.col(j).dot(stored.multiply(error).col(j)), 1e-6 * want.col(j).dot(b.col(j)));
  }
  const LogDeterminant estimate = free.log_determinant();
  EXPECT_NEAR(estimate.value, stored.log_determinant().value, 4 * estimate.standard_error);
  EXPECT_LT(estimate.standard_error, 3);
  // The Lanczos root is symmetric.
  const Matrix product = stored.multiply(b.col(0));
  EXPECT_LE((free.root_multiply(free.root_multiply(b.col(0))) - product).norm(), 2e-3 * product.norm());
}

TEST_P(Operators, WoodburyGivesWayWhereTheLowRankFillsInTheDiagonal) {
  const Matrix root = seeded_normal(5, 2, 1);
  for (const double small : {0.0, 1e-14}) {
    const Vector d{{1, small, 2, 1, 3}};
    const DenseInverse want(times(root, root.transpose()) + Matrix(d.asDiagonal()));
    const Matrix got = (low_rank_operator(root, options()) + diagonal_operator(d)).inverse().to_dense();
    EXPECT_LE(largest(got - want.inverse), tolerance(want.condition) * largest(want.inverse));
  }
}

TEST_P(Operators, BlocksMayHaveAnyScale) {
  const CovarianceOperator a = smooth(9, options()) + identity_operator(9);
  const Matrix b = seeded_normal(9, 2, 1);
  for (const double scale : {1e-60, 1e60}) {
    EXPECT_LE(largest(a.multiply(a.solve(scale * b)) / scale - b), tolerance(10));
    EXPECT_NEAR(a.gradient(scale * b, b).parameters[0] / scale, a.gradient(b, b).parameters[0],
                tolerance(10));
  }
}

TEST_P(Operators, ASingularKernelHasSamplesButNoInverse) {
  const CovarianceOperator a = kernel_operator(rbf({.lengthscale = 1}), Vector{{0, 1, 1, 2}}, options());
  expect_error<NotPositiveDefinite>([&] { a.solve(Vector::Ones(4)); }, "pivot 2");
  expect_error<NotPositiveDefinite>([&] { (0 * smooth(3, options())).log_determinant(); }, "singular");
  const Matrix samples = a.sample(5, 1);
  EXPECT_LE(largest(samples.row(1) - samples.row(2)), std::sqrt(tolerance()));
  EXPECT_EQ(samples, a.sample(5, 1));
  EXPECT_NE(samples, a.sample(5, 2));
}

TEST_P(Operators, AnIndefiniteMatrixIsRefused) {
  const CovarianceOperator a = dense_operator(Matrix{{1, 2}, {2, 1}}, options());
  expect_error<NotPositiveDefinite>([&] { a.sample(1); }, "the eigenvalue -1");
  EXPECT_THROW(a.solve(Vector::Ones(2)), NotPositiveDefinite);
  EXPECT_THROW((kronecker(a, smooth(3)) + 0.1 * identity_operator(6)).log_determinant(), NotPositiveDefinite);
}

TEST_P(Operators, OverflowIsNamedBeforeASolverSeesIt) {
  const Kernel steep = polynomial({.degree = 64, .offset = 1});
  expect_error([&] { kernel_operator(steep, Vector{{1e4, 2e4}}, options()); }, "not finite");
  expect_error([&] { matrix_free_operator(steep, Vector{{1e4, 2e4}}, options()); }, "not finite");
  CovarianceOperator huge = smooth(3, options());
  for (int i = 0; i < 21; ++i) huge = 1e15 * huge;
  expect_error([&] { (huge + identity_operator(3)).solve(Vector::Ones(3)); }, "not finite");
  expect_error([&] { (kronecker(huge, smooth(2)) + identity_operator(6)).log_determinant(); }, "not finite");
  expect_error([&] { huge.multiply(Vector::Ones(3)); }, "overflowed");
  expect_error([&] { huge.diagonal(); }, "overflowed");
}

KRIG_ON_EVERY_BACKEND(Operators);

TEST(OperatorsOnCpu, BadInputIsNamed) {
  const CovarianceOperator a = smooth(2);
  const Vector bad{{1, kNan}};
  expect_error([&] { a.multiply(bad); }, "v is not finite at row 1");
  expect_error([&] { a.solve(bad); }, "b is not finite at row 1");
  expect_error([&] { a.root_multiply(bad); }, "z is not finite");
  expect_error([&] { a.gradient(bad, Vector::Ones(2)); }, "u is not finite");
  expect_error([&] { a.gradient(Matrix::Ones(2, 2), Vector::Ones(2)); }, "must have 2 columns");
  expect_error([&] { a.multiply(Vector::Ones(3)); }, "must have 2 rows");
  expect_error([&] { a.sample(-1); }, "count is -1");
  expect_error([&] { a.with_parameters(Vector::Ones(2)); }, "must have 1 row");
  expect_error([&] { a.with_parameters(Vector::Zero(1)); }, "rbf.lengthscale");
  expect_error([&] { kernel_operator(rbf({.lengthscale = 1}), bad); }, "x is not finite");
  expect_error([&] { kernel_operator(rbf(), Vector::Ones(2)); }, "rbf.lengthscale is left out");
  expect_error([&] { dense_operator(Matrix{{1, kNan}, {kNan, 1}}); }, "a is not finite at row 0, column 1");
  expect_error([&] { dense_operator(Matrix{{1, 0.5}, {0.4, 1}}); }, "not symmetric");
  expect_error([&] { dense_operator(Matrix::Ones(2, 3)); }, "must have 3 rows");
  expect_error([&] { diagonal_operator(Vector{{1, -1}}); }, "cannot be negative");
  expect_error([&] { low_rank_operator(bad); }, "root is not finite");
  expect_error([&] { identity_operator(-1); }, "size is -1");
  expect_error([&] { kNan* a; }, "scale must be finite");
  expect_error([&] { a + smooth(3); }, "2 and 3 rows");
  const CovarianceOperator vast = identity_operator(Index{1} << 32);
  expect_error([&] { kronecker(vast, vast); }, "too large");
  expect_error(
      [&] {
        for (CovarianceOperator deep = a;;) deep = 1 * deep;
      },
      "nested more than");
}

TEST(OperatorsOnCpu, OptionsOfOnePartApplyToAll) {
  const Options narrow{.precision = Precision::float32};
  EXPECT_EQ((identity_operator(3) + smooth(3, narrow)).precision(), Precision::float32);
  EXPECT_EQ(smooth(3, narrow).with_options({}).to_dense(), smooth(3).to_dense());
  expect_error([&] { smooth(3, narrow) + smooth(3, {.precision = Precision::float64}); },
               "different precisions");
  expect_error<Unsupported>([&] { diagonal_operator(Vector{{1e-40}}, narrow); }, "float32 cannot serve");
  expect_error<Unsupported>(
      [&] {
        kernel_operator(rbf({.lengthscale = 1}), Vector{{0, 1, 1e9}}, narrow);
      },
      "too many lengthscales");
  EXPECT_TRUE((identity_operator(3) + smooth(3, {.solver = Solver::cg})).is_iterative());
  EXPECT_FALSE(matrix_free_operator(rbf({.lengthscale = 1}), Vector{{0, 1}}, {.solver = Solver::cholesky})
                   .is_iterative());
}

TEST(OperatorsOnCpu, IterationsReportFailureAndCanBeCancelled) {
  Options options{.solver = Solver::cg};
  const auto make = [&] { return 0.01 * identity_operator(60) + smooth(60, options); };
  const Matrix b = seeded_normal(60, 1, 1);
  const ProgressCallback stop = [](const Progress&) { return false; };
  const CovarianceOperator a = make();
  EXPECT_THROW(a.solve(b, stop), Cancelled);
  EXPECT_THROW(a.log_determinant(stop), Cancelled);
  EXPECT_THROW(a.sample(1, 0, stop), Cancelled);
  EXPECT_LE((a.multiply(a.solve(b)) - b).norm(), 1e-3 * b.norm());
  EXPECT_THROW(a.inverse().sample(1), Unsupported);
  options.iterative.max_iterations = 2;
  expect_error<NotConverged>([&] { make().solve(b); }, "relative residual");
}

TEST(OperatorsOnCpu, ThreadsShareOneFactorisation) {
  const CovarianceOperator a = kronecker(smooth(9), smooth(7)) + identity_operator(63);
  const Matrix b = seeded_normal(63, 2, 1);
  std::vector<Matrix> results(4);
  std::vector<std::jthread> threads;
  threads.reserve(results.size());
  for (Matrix& result : results) threads.emplace_back([&, out = &result] { *out = a.solve(b); });
  threads.clear();
  for (const Matrix& result : results) EXPECT_EQ(result, a.solve(b));
}

}  // namespace
}  // namespace krig::test

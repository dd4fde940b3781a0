#include <gmock/gmock.h>

#include "backend/select.hpp"
#include "core/checks.hpp"
#include "core/random.hpp"
#include "krig/errors.hpp"
#include "solvers/cg/kernel_system.hpp"
#include "solvers/cholesky/cholesky.hpp"
#include "support/devices.hpp"

namespace krig::detail {
namespace {

// Random points under a kernel, with a noise for each row, and the dense matrix that they stand for.
class KernelSolve : public test::OnEveryBackend {
 protected:
  void make(Size n, const std::string& text = "1.5 * matern(nu=2.5, lengthscale=[0.8, 1.3])",
            double least = 0.02) {
    Random random(7);
    const Matrix x = random.normal(n, 2);
    noise = least * (1 + 9 * random.normal(n, 1).array().square());
    kernel.emplace(backend(), is_float32() ? Real::f32 : Real::f64,
                   LoweredKernel(Kernel::parse(text), {0, 0}));
    features = DeviceMatrix(backend(), Real::f64, n, kernel->feature_count());
    kernel->embed(view_of(x), features);
    narrow = is_float32() ? kernel->embed(view_of(x)) : DeviceMatrix();
    dense = host(kernel->matrix(features, features));
    dense.diagonal() += noise;
  }
  KernelSystem system(IterativeOptions settings = {}, std::uint64_t seed = 0) const {
    return {*kernel, features, narrow, noise, std::move(settings), seed};
  }
  Backend& backend() const { return *select_backend(GetParam().device, 1, 0).backend; }
  DeviceMatrix device(const Matrix& values) const { return uploaded(backend(), Real::f64, view_of(values)); }
  Matrix host(const View& values) const {
    Matrix result(values.rows, values.cols);
    download(backend(), {{values, view_of(result)}});
    return result;
  }
  static Matrix times(const Matrix& a, const Matrix& b) {
    Matrix result(a.rows(), b.cols());
    cpu_backend(1).gemm(1, view_of(a), view_of(b), 0, view_of(result));
    return result;
  }
  // a⁻¹b by Cholesky on the host, and log |a|.
  // NOLINTNEXTLINE(performance-unnecessary-value-param): it is written through a view
  static std::pair<Matrix, double> by_cholesky(const Matrix& a, Matrix b) {
    Backend& cpu = cpu_backend(1);
    Matrix l = a;  // NOLINT(performance-unnecessary-copy-initialization)
    const Factorisation result = factorise(
        cpu, view_of(l), [](double) {}, "a");
    cpu.solve_triangular(view_of(l), view_of(b));
    cpu.solve_triangular(view_of(l).t(), view_of(b));
    return {b, result.log_determinant()};
  }

  std::optional<DeviceKernel> kernel;
  DeviceMatrix features;
  DeviceMatrix narrow;
  Vector noise;
  Matrix dense;
};

TEST_P(KernelSolve, ReachesTheTrueResidualAtEveryScaleAndSize) {
  for (const Size n : {1, 2, 45}) {
    make(n);
    Matrix b = Random(1).normal(n, 4);
    const std::array scales{1.0, 0.0, 1e-250, 1e250};
    for (Index j = 0; j < 4; ++j) b.col(j) *= scales[j];
    const Matrix residual =
        times(dense, host(system({.residual_tolerance = 1e-11}).solve(device(b), {}))) - b;
    for (Index j = 0; j < 4; ++j)
      EXPECT_LE(residual.col(j).stableNorm(), 1.1e-11 * b.col(j).stableNorm()) << n << " " << j;
  }
}

TEST_P(KernelSolve, PreconditionerHasTheDiagonalAndTheDeterminantItClaims) {
  make(40);
  const KernelSystem solver = system({.preconditioner_rank = 9});
  const Preconditioner& preconditioner = solver.preconditioner();
  ASSERT_EQ(preconditioner.rank(), 9);
  const Matrix root = host(preconditioner.correlate(Matrix::Identity(49, 49)));
  const Matrix p = times(root, root.transpose());
  EXPECT_LT((p - dense).diagonal().cwiseAbs().maxCoeff(), 1e-9);
  for (const Size pivot : preconditioner.pivots())
    EXPECT_LT((p - dense).col(pivot).cwiseAbs().maxCoeff(), 1e-9);
  const DeviceMatrix identity(backend(), Real::f64, 40, 40);
  preconditioner.solve(device(p), identity);
  EXPECT_LT((host(identity) - Matrix::Identity(40, 40)).cwiseAbs().maxCoeff(), 1e-10);
  EXPECT_NEAR(preconditioner.log_determinant(), by_cholesky(p, Matrix(40, 0)).second, 1e-9);
}

TEST_P(KernelSolve, PivotingStopsAtTheKernelsRankAndRepeatsGivenPivots) {
  make(50, "2 * linear()");
  const KernelSystem first = system({.preconditioner_rank = 30});
  EXPECT_EQ(first.preconditioner().rank(), 2);
  EXPECT_NEAR(first.log_determinant({}).value, by_cholesky(dense, Matrix(50, 0)).second, 1e-4);
  const KernelSystem second = system({}, 99);
  EXPECT_NEAR(second.preconditioner({.pivots = first.preconditioner().pivots()}).log_determinant(),
              first.preconditioner().log_determinant(), 1e-9);
}

TEST_P(KernelSolve, ErrorBoundHoldsAfterAnyNumberOfIterations) {
  make(60);
  const Matrix b = Random(2).normal(60, 3);
  const Matrix exact = by_cholesky(dense, b).first;
  for (const auto& [rank, iterations] : {std::pair{0, 3}, {5, 1}, {15, 2}, {15, 6}}) {
    const DeviceMatrix x(backend(), Real::f64, 60, 3);
    const CgResult result = system({.max_iterations = iterations, .preconditioner_rank = rank})
                                .solve(device(b), x, {[](Size, const CgState&) { return 2.0; }});
    EXPECT_TRUE(result.hit_limit);
    const Matrix error = host(x) - exact;
    const Matrix image = times(dense, error);
    for (Index j = 0; j < 3; ++j) {
      const CgState& state = result.columns[j].state;
      EXPECT_LE(error.col(j).dot(image.col(j)), state.error);
      EXPECT_NEAR(state.energy + error.col(j).dot(image.col(j)), b.col(j).dot(exact.col(j)),
                  1e-9 * state.energy);
      EXPECT_NEAR(result.residual(j), image.col(j).norm() / b.col(j).norm(), 1e-9);
    }
  }
}

TEST_P(KernelSolve, SaysWhyItFails) {
  make(40);
  const DeviceMatrix b = device(Random(3).normal(40, 1));
  EXPECT_THAT([&] { system({.residual_tolerance = 1e-9, .max_iterations = 2}).solve(b, {}); },
              testing::ThrowsMessage<NotConverged>(
                  testing::ContainsRegex("in 2 iterations: the relative residual is [0-9.e-]+; allow")));
  EXPECT_THAT([&] { system({.residual_tolerance = 1e-20, .preconditioner_rank = 40}).solve(b, {}); },
              testing::ThrowsMessage<NotConverged>(testing::HasSubstr("rounding allows no better")));
}

TEST_P(KernelSolve, FallsBackToFloat64WhereFloat32CannotSeeTheNoise) {
  make(50, "1 * rbf(lengthscale=3)", 1e-9);
  const KernelSystem solver = system({.residual_tolerance = 1e-4, .preconditioner_rank = 50, .probes = 3});
  const Matrix b = Random(4).normal(50, 1);
  EXPECT_LT((times(dense, host(solver.solve(device(b), {}))) - b).norm(), 1.1e-4 * b.norm());
  EXPECT_NEAR(solver.log_determinant({}).value, by_cholesky(dense, b).second, 0.5);
}

TEST_P(KernelSolve, LanczosRootSquaresToTheMatrix) {
  make(24);
  const DeviceMatrix diagonal = device(noise);
  const KernelOperator a(*kernel, features, diagonal);
  Matrix v = Random(5).normal(24, 2);
  v.col(1).setZero();
  const Matrix twice = host(root_times(a, root_times(a, device(v), 1e-9, 200), 1e-9, 200));
  EXPECT_LT((twice - times(dense, v)).norm(), 1e-8 * twice.norm());
  EXPECT_THROW(root_times(a, device(v), 1e-9, 3), NotConverged);
}

KRIG_ON_EVERY_BACKEND(KernelSolve);

class Quadrature : public KernelSolve {};

TEST_P(Quadrature, StandardErrorsMatchTheScatterOverSeeds) {
  make(120);
  const double exact = by_cholesky(dense, Matrix(120, 0)).second;
  constexpr int kSeeds = 40;
  Vector scores(kSeeds);
  for (int seed = 0; seed < kSeeds; ++seed) {
    const LogDeterminant estimate = system({.preconditioner_rank = 12}, seed).log_determinant({});
    scores(seed) = (estimate.value - exact) / estimate.standard_error;
  }
  EXPECT_LT(std::abs(scores.mean()), 0.5);
  EXPECT_NEAR(scores.norm() / std::sqrt(kSeeds), 1.05, 0.35);
}

INSTANTIATE_TEST_SUITE_P(, Quadrature,
                         testing::Values(test::Configuration{Device::cpu(), Precision::float64}),
                         test::configuration_name);

TEST(LogQuadrature, MatchesClosedForms) {
  for (const double value : {1e-9, 0.3, 1.0, 7.0, 1e12})
    EXPECT_NEAR(log_quadrature({{value}, {0}}), std::log(value), 1e-12);
  // The eigenvalues are 1 and 3, with equal weights.
  EXPECT_NEAR(log_quadrature({{2, 2}, {1, 0}}), std::log(3) / 2, 1e-13);
}

}  // namespace
}  // namespace krig::detail

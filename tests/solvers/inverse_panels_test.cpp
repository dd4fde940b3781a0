#include "solvers/cholesky/inverse_panels.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "backend/matrices.hpp"
#include "backend/select.hpp"
#include "core/checks.hpp"
#include "krig/gp.hpp"

namespace krig::detail {
namespace {

TEST(InversePanels, BothKindsCoverTheUpperTriangle) {
  Backend& cpu = cpu_backend(2);
  for (const Index n : {1, 23, 49, 203}) {
    // An AR(1) correlation matrix has this factor, and a tridiagonal inverse.
    constexpr double rho = 0.8;
    Matrix lower = Matrix::Zero(n, n);
    Matrix expected = Matrix::Zero(n, n);
    for (Index j = 0; j < n; ++j) {
      for (Index i = j; i < n; ++i)
        lower(i, j) = std::pow(rho, i - j) * (j == 0 ? 1 : std::sqrt(1 - rho * rho));
      expected(j, j) = 1 + rho * rho * ((j > 0 ? 1 : 0) + (j + 1 < n ? 1 : 0) - 1);
      if (j > 0) expected(j - 1, j) = -rho;
    }
    expected /= 1 - rho * rho;

    const DeviceMatrix factor = uploaded_doubles(cpu, lower);
    Matrix by_rows = Matrix::Constant(n, n, 99);
    for_each_inverse_row_panel(cpu, factor, 3, [&](Size, Size first, const View& panel) {
      by_rows.block(first, first, panel.rows, panel.cols) = downloaded(cpu, panel);
    });
    cpu.invert_triangular(factor);
    Matrix by_columns = Matrix::Constant(n, n, 99);
    for_each_inverse_column_panel(cpu, factor, 3, [&](Size, Size first, const View& panel) {
      by_columns.block(0, first, panel.rows, panel.cols) = downloaded(cpu, panel);
    });
    for (const Matrix& found : {by_rows, by_columns})
      EXPECT_LT((Matrix(found.triangularView<Eigen::Upper>()) - expected).cwiseAbs().maxCoeff(), 1e-13) << n;
  }
}

TEST(InversePanels, AGradientOnTheCpuHoldsNoSecondMatrix) {
  constexpr Index n = 600;
  const Vector x = Vector::LinSpaced(n, 0, 10);
  const Posterior posterior =
      ExactGP(rbf({.lengthscale = 1}), GaussianLikelihood(0.1))
          .condition(x, x.array().sin().matrix(),
                     {.device = Device::cpu(), .solver = Solver::cholesky, .threads = 1});
  Backend& cpu = cpu_backend(1);
  cpu.take_peak_memory();
  const std::size_t before = cpu.take_peak_memory();
  posterior.log_marginal_likelihood_gradient();
  EXPECT_LT(cpu.take_peak_memory() - before, n * n * sizeof(double) / 4);
}

}  // namespace
}  // namespace krig::detail

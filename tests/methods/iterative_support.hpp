#pragma once

#include <gmock/gmock.h>

#include "krig/krig.hpp"
#include "support/devices.hpp"

namespace krig::test {

// Noisy readings of a smooth function of two inputs.
struct Readings {
  Readings(Index rows, std::uint64_t seed) {
    const Matrix normal = sobol_normal(3, rows, seed).transpose();
    x = normal.leftCols(2);
    y = (2 * x.col(0)).array().sin() + 0.5 * x.col(1).array() + 0.1 * normal.col(2).array();
  }
  double spread() const { return std::sqrt((y.array() - y.mean()).square().mean()); }

  Matrix x;
  Vector y;
};

inline ExactGP readings_model(Likelihood likelihood = GaussianLikelihood(0.01)) {
  return ExactGP(Kernel::parse("1.3 * matern(nu=2.5, lengthscale=[0.9, 2.1])"), std::move(likelihood),
                 Mean::constant(0.2));
}

inline Options by_cg(Options options = {.device = Device::cpu()}, IterativeOptions iterative = {}) {
  options.solver = Solver::cg;
  options.iterative = std::move(iterative);
  return options;
}

inline Options by_cholesky() { return {.device = Device::cpu(), .solver = Solver::cholesky}; }

inline double largest_gap(const MatrixRef& a, const MatrixRef& b) { return (a - b).cwiseAbs().maxCoeff(); }

// The promises of the default tolerances.
inline void expect_within_tolerance(const Prediction& got, const Prediction& exact, double spread) {
  EXPECT_LE(largest_gap(got.mean, exact.mean), 1e-3 * spread);
  const Vector ratios = got.variance.cwiseQuotient(exact.variance);
  EXPECT_GE(ratios.minCoeff(), 1 - 1e-9);
  EXPECT_LE(ratios.maxCoeff(), 1.01);
}

}  // namespace krig::test

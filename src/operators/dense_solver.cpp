// An operator without structure, by Cholesky. One that is singular still has a root, from its eigenvalues.

#include <fmt/core.h>

#include "operators/operator_solver.hpp"
#include "solvers/cholesky/cholesky.hpp"
#include "solvers/eigen.hpp"

namespace krig::detail {
namespace {

class DenseSolver : public OperatorSolver {
 public:
  explicit DenseSolver(const OperatorNode& node)
      : node_(node), backend_(node.backend()), factor_(node.dense()) {
    check_covariance_is_finite(backend_, factor_);
    factorisation_ = try_cholesky(backend_, factor_);
    if (factorisation_.failed()) factor_ = {};
  }

  DeviceMatrix solve(const View& b, const ProgressCallback& /*progress*/) const override {
    DeviceMatrix result = cloned(backend_, b);
    backend_.solve_triangular(factor(), result);
    backend_.solve_triangular(factor().t(), result);
    return result;
  }
  LogDeterminant log_determinant(const ProgressCallback& /*progress*/) const override {
    factor();
    return {factorisation_.log_determinant()};
  }
  DeviceMatrix inverse_diagonal() const override {
    const DeviceMatrix inverse = cloned(backend_, factor());
    backend_.invert_triangular(inverse);
    DeviceMatrix result(backend_, Real::f64, inverse.rows);
    backend_.column_dots(1, inverse, inverse, 0, result);
    return result;
  }
  DeviceMatrix root_times(const View& z, const ProgressCallback& /*progress*/) const override {
    if (factorisation_.failed()) return product(backend_, eigen_root_.get([&] { return eigen_root(); }), z);
    return triangular_product(backend_, factor_, z);
  }

 private:
  const View& factor() const {
    if (factorisation_.failed()) throw_singular_operator(factorisation_.pivot());
    return factor_;
  }
  DeviceMatrix eigen_root() const {
    const Spectrum spectrum = decompose_symmetric(backend_, in_precision(backend_, Real::f64, node_.dense()));
    if (is_indefinite(spectrum.values, node_.real())) {
      throw NotPositiveDefinite(
          fmt::format("the operator has no square root: it has the eigenvalue {:.3g}", spectrum.smallest()),
          0, factorisation_.pivot());
    }
    return in_precision(backend_, node_.real(),
                        scaled_columns(backend_, spectrum.vectors, spectrum.values.cwiseMax(0).cwiseSqrt()));
  }

  const OperatorNode& node_;
  Backend& backend_;
  DeviceMatrix factor_;
  Factorisation factorisation_;
  Lazy<DeviceMatrix> eigen_root_;
};

}  // namespace

SolverPtr dense_solver(const OperatorNode& node) { return std::make_shared<DenseSolver>(node); }

void throw_singular_operator(Size pivot) {
  throw NotPositiveDefinite(
      fmt::format(
          "the operator is singular to rounding or not positive definite (pivot {}); add a diagonal to it",
          pivot),
      0, pivot);
}

}  // namespace krig::detail

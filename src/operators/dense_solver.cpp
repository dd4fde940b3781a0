// An operator without structure, by Cholesky.

#include <fmt/core.h>

#include "operators/operator_solver.hpp"
#include "solvers/cholesky/factor.hpp"
#include "solvers/eigen.hpp"

namespace krig::detail {
namespace {

// An operator whose Cholesky factorisation failed. It has no inverse, but may have a root, from its
// eigenvalues.
class SingularSolver : public FactorisedCovariance {
 public:
  SingularSolver(const OperatorNode& node, Size pivot)
      : node_(node), backend_(node.backend()), pivot_(pivot) {}

  DeviceMatrix solve(const View& /*b*/, const ProgressCallback& /*progress*/) const override {
    throw_singular_operator(pivot_);
  }
  LogDeterminant log_determinant(const ProgressCallback& /*progress*/) const override {
    throw_singular_operator(pivot_);
  }
  DeviceMatrix inverse_diagonal() const override { throw_singular_operator(pivot_); }
  DeviceMatrix root_times(const View& z, const ProgressCallback& /*progress*/) const override {
    return product(backend_, eigen_root_.get([&] { return eigen_root(); }), z);
  }

 private:
  DeviceMatrix eigen_root() const {
    const Vector prior = node_.prior_variances();
    const auto [spectrum, deviations] =
        decompose_in_units(backend_, in_precision(backend_, Real::f64, node_.dense()),
                           prior.size() > 0 ? prior : Vector::Ones(node_.size()));
    const double cancellation = std::sqrt(epsilon_of(node_.real())) * static_cast<double>(prior.size());
    if (is_indefinite(spectrum.values, node_.real()) && spectrum.smallest() < -cancellation) {
      throw NotPositiveDefinite(
          fmt::format("the operator has no square root: it has the eigenvalue {:.3g}", spectrum.smallest()),
          0, pivot_);
    }
    DeviceMatrix root = scaled_columns(backend_, spectrum.vectors, spectrum.values.cwiseMax(0).cwiseSqrt());
    multiply_elementwise(backend_, root, uploaded_doubles(backend_, deviations), root);
    return in_precision(backend_, node_.real(), std::move(root));
  }

  const OperatorNode& node_;
  Backend& backend_;
  Size pivot_;
  Lazy<DeviceMatrix> eigen_root_;
};

}  // namespace

FactorisedPtr singular_solver(const OperatorNode& node, Size pivot) {
  return std::make_shared<SingularSolver>(node, pivot);
}

FactorisedPtr dense_solver(const OperatorNode& node) {
  DeviceMatrix matrix = node.dense();
  check_covariance_is_finite(node.backend(), matrix);
  const Factorisation report = try_cholesky(node.backend(), matrix);
  if (report.failed()) return singular_solver(node, report.pivot());
  return std::make_shared<CholeskyFactor>(node.backend(), std::move(matrix), report);
}

void throw_singular_operator(Size pivot) {
  throw NotPositiveDefinite(
      fmt::format(
          "the operator is singular to rounding or not positive definite (pivot {}); add a diagonal to it",
          pivot),
      0, pivot);
}

}  // namespace krig::detail

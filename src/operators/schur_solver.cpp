#include "operators/schur_solver.hpp"

namespace krig::detail {

SchurSolver::SchurSolver(const OperatorNode& a, const View& cross, DeviceMatrix corner)
    : a_(a), backend_(a.backend()), solved_(a.solve(cross, {})), factor_(std::move(corner)) {
  const DeviceMatrix reference = cloned(backend_, factor_.diagonal().t());
  // S = D − CᵀZ − Zᵀ(C − A Z). The last term cancels the first-order error of the solve.
  const DeviceMatrix residual = cloned(backend_, cross);
  add(backend_, -1, a.times(solved_), residual);
  backend_.gemm(-1, cross.t(), solved_, 1, factor_);
  backend_.gemm(-1, solved_.t(), residual, 1, factor_);
  const DeviceMatrix report(backend_, Real::f64, kReportRows);
  backend_.cholesky(factor_, reference, pivot_tolerance(a.real(), a.size() + factor_.rows), report);
  download(backend_, {{report, report_.host()}});
}

// x₂ = S⁻¹(b₂ − Zᵀb₁), and x₁ = A⁻¹b₁ − Z x₂.
DeviceMatrix SchurSolver::solve(const View& b, const ProgressCallback& progress) const {
  DeviceMatrix x = cloned(backend_, b);
  const View top = x.row_range(0, a_.size());
  const View bottom = x.row_range(a_.size(), factor_.rows);
  backend_.gemm(-1, solved_.t(), top, 1, bottom);
  backend_.solve_triangular(factor_, bottom);
  backend_.solve_triangular(factor_.t(), bottom);
  copy(backend_, a_.solve(cloned(backend_, top), progress), top);
  backend_.gemm(-1, solved_, bottom, 1, top);
  return x;
}

LogDeterminant SchurSolver::log_determinant(const ProgressCallback& progress) const {
  return {a_.log_determinant(progress).value + report_.log_determinant()};
}

// The inverse is [A⁻¹ 0; 0 0] + GᵀG, with G = R⁻¹[−Zᵀ I]. The sign does not reach its diagonal.
DeviceMatrix SchurSolver::inverse_diagonal() const {
  const Size n = a_.size();
  const Size q = factor_.rows;
  const DeviceMatrix g = filled(backend_, a_.real(), q, n + q, 0);
  copy(backend_, solved_.t(), g.col_range(0, n));
  add_to_diagonal(backend_, 1, g.col_range(n, q));
  backend_.solve_triangular(factor_, g);
  DeviceMatrix result(backend_, Real::f64, n + q);
  backend_.column_dots(1, g, g, 0, result);
  add(backend_, 1, a_.inverse_diagonal(), result.row_range(0, n));
  return result;
}

// With R_A a root of A, one of the whole is [R_A 0; ZᵀR_A R].
DeviceMatrix SchurSolver::root_times(const View& z, const ProgressCallback& progress) const {
  const Size q = factor_.rows;
  const DeviceMatrix top = a_.root_times(cloned(backend_, z.row_range(0, z.rows - q)), progress);
  DeviceMatrix result(backend_, z.real, top.rows + q, z.cols);
  const View bottom = result.row_range(top.rows, q);
  copy(backend_, top, result.row_range(0, top.rows));
  backend_.gemm(1, factor_, z.row_range(z.rows - q, q), 0, bottom);
  backend_.gemm(1, solved_.t(), top, 1, bottom);
  return result;
}

}  // namespace krig::detail

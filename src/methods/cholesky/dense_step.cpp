#include "methods/cholesky/dense_step.hpp"

#include "backend/tuning.hpp"
#include "core/checks.hpp"
#include "solvers/kernel_operator.hpp"

namespace krig::detail {
namespace {

// On the CPU each panel of the inverse is a job with sums of its own, unless it is tiny or they are many.
Size lanes_for(const Problem& problem, const View& matrix) {
  if (!tuning_of(problem.backend()).runs_jobs_side_by_side || matrix.rows <= 160) return 1;
  return std::clamp<Size>((Size{1} << 20) / std::max<Size>(problem.kernel().lowered().sum_count(), 1), 1,
                          ceil_div(matrix.rows, inverse_panel_width(problem.backend(), matrix)));
}

}  // namespace

DenseStep::DenseStep(const Problem& problem)
    : problem_(problem),
      backend_(problem.backend()),
      matrix_(backend_, problem.real(), problem.rows(), problem.rows()),
      report_(backend_, Real::f64, kReportRows),
      sums_(backend_, Real::f64, problem.kernel().lowered().sum_count(), lanes_for(problem, matrix_)),
      host_sums_(sums_.rows, sums_.cols) {}

void DenseStep::factorise(const MatrixRef& noise) {
  set(backend_, sums_, 0);
  KernelOperator(problem_.kernel(), problem_.features, uploaded(backend_, matrix_.real, view_of(noise)))
      .fill_lower(matrix_);
  queue_cholesky(backend_, matrix_, report_);
}

void DenseStep::adopt(const View& lower) {
  set(backend_, sums_, 0);
  set(backend_, report_, 0);
  copy(backend_, lower, matrix_);
}

void DenseStep::contract_with_inverse(const View& u, const View& v) {
  const auto contract = [&](Size lane, Size first, const View& panel) {
    const Weights weights{panel, -1, u.row_range(0, panel.rows), v.row_range(first, panel.cols)};
    KernelOperator(problem_.kernel(), problem_.features)
        .contract_panel(first, panel.cols, weights, sums_.col_range(lane, 1));
  };
  for_each_inverse_panel(backend_, matrix_, sums_.cols, std::cref(contract));
}

DeviceMatrix DenseStep::inverse_diagonal() const {
  DeviceMatrix diagonal(backend_, Real::f64, matrix_.rows);
  backend_.column_dots(1, matrix_, matrix_, 0, diagonal);
  return diagonal;
}

Factorisation DenseStep::finish(Vector* by_kernel, std::initializer_list<Transfer> others) {
  Factorisation result;
  transfers_ = {{report_, result.host()}, {sums_, view_of(host_sums_)}};
  transfers_.insert(transfers_.end(), others);
  backend_.download(transfers_);
  if (by_kernel != nullptr) {
    const LoweredKernel& kernel = problem_.kernel().lowered();
    by_kernel->resize(kernel.parameter_count());
    for (Index lane = 1; lane < host_sums_.cols(); ++lane) host_sums_.col(0) += host_sums_.col(lane);
    kernel.parameter_gradient(std::span(host_sums_.data(), host_sums_.rows()), span_of(*by_kernel));
  }
  return result;
}

}  // namespace krig::detail

#include "methods/cholesky/dense_step.hpp"

#include "backend/tuning.hpp"
#include "core/checks.hpp"
#include "solvers/cholesky/inverse_panels.hpp"
#include "solvers/kernel_operator.hpp"

namespace krig::detail {
namespace {

// On the CPU each panel of the inverse is a job with sums of its own, unless it is tiny or they are many.
Size lanes_for(const Problem& problem) {
  const Size n = problem.rows();
  if (!tuning_of(problem.backend()).runs_jobs_side_by_side || n <= 96) return 1;
  return std::clamp<Size>((Size{1} << 20) / std::max<Size>(problem.kernel().lowered().sum_count(), 1), 1,
                          ceil_div(n, inverse_panel_width(problem.backend(), problem.real(), n)));
}

}  // namespace

DenseStep::DenseStep(const Problem& problem)
    : problem_(problem),
      backend_(problem.backend()),
      diagonal_(backend_, Real::f64, problem.rows()),
      report_(backend_, Real::f64, kReportRows),
      sums_(backend_, Real::f64, problem.kernel().lowered().sum_count(), lanes_for(problem)),
      host_sums_(sums_.rows, sums_.cols) {}

void DenseStep::use_storage() {
  if (storage_.empty()) storage_ = DeviceMatrix(backend_, problem_.real(), problem_.rows(), problem_.rows());
  matrix_ = storage_;
}

void DenseStep::factorise(const MatrixRef& noise) {
  use_storage();
  is_inverted_ = false;
  set(backend_, sums_, 0);
  KernelOperator(problem_.kernel(), problem_.features, uploaded(backend_, matrix_.real, view_of(noise)))
      .fill_lower(matrix_);
  queue_cholesky(backend_, matrix_, report_);
}

void DenseStep::adopt(const View& lower) {
  matrix_ = lower;
  is_inverted_ = false;
  set(backend_, sums_, 0);
  set(backend_, report_, 0);
}

void DenseStep::invert() {
  if (const View lower = matrix_; lower.data != storage_.data) {
    use_storage();
    copy(backend_, lower, matrix_);
  }
  backend_.invert_triangular(matrix_);
  is_inverted_ = true;
}

DeviceMatrix DenseStep::applied(const View& triangle, const View& v) const {
  if (is_inverted_) return triangular_product(backend_, triangle, v);
  DeviceMatrix solved = cloned(backend_, v);
  backend_.solve_triangular(triangle, solved);
  return solved;
}

void DenseStep::contract_with_inverse(const View& u, const View& v) {
  const KernelOperator kernel(problem_.kernel(), problem_.features);
  const auto contract_columns = [&](Size lane, Size first, const View& panel) {
    const Weights weights{panel, -1, u.row_range(0, panel.rows), v.row_range(first, panel.cols)};
    kernel.contract_column_panel(first, panel.cols, weights, sums_.col_range(lane, 1));
  };
  const auto contract_rows = [&](Size lane, Size first, const View& panel) {
    const Weights weights{panel, -1, u.row_range(first, panel.rows), v.row_range(first, panel.cols)};
    kernel.contract_row_panel(first, panel.rows, weights, sums_.col_range(lane, 1));
    copy(backend_, panel.col_range(0, panel.rows).diagonal().t(), diagonal_.row_range(first, panel.rows));
  };
  if (is_inverted_) {
    for_each_inverse_column_panel(backend_, matrix_, sums_.cols, std::cref(contract_columns));
  } else {
    for_each_inverse_row_panel(backend_, matrix_, sums_.cols, std::cref(contract_rows));
  }
}

View DenseStep::inverse_diagonal() {
  if (is_inverted_) backend_.column_dots(1, matrix_, matrix_, 0, diagonal_);
  return diagonal_;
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

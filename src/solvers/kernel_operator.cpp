#include "solvers/kernel_operator.hpp"

#include "backend/matrices.hpp"
#include "core/checks.hpp"

namespace krig::detail {

void KernelOperator::multiply_rows(Size first, const View& v, const View& out) const {
  kernel_->product(features_.row_range(first, out.rows), features_, v, out);
  if (noise_.empty()) return;
  add_elementwise_product(backend(), 1, noise_.row_range(first, out.rows), v.row_range(first, out.rows), out);
}

void KernelOperator::diagonal(const View& out) const {
  kernel_->diagonal(features_, out);
  if (!noise_.empty()) add(backend(), 1, noise_, out);
}

void KernelOperator::fill_lower(const View& out) const {
  if (!noise_.empty()) return kernel_->fill_lower(features_, noise_, out);
  kernel_->fill_lower(features_, filled(backend(), real(), size(), 1, 0), out);
}

void KernelOperator::fill_columns(Size first, const View& out) const {
  kernel_->fill(features_, features_.row_range(first, out.cols), out);
  if (noise_.empty()) return;
  add(backend(), 1, noise_.row_range(first, out.cols).t(), out.row_range(first, out.cols).diagonal());
}

void KernelOperator::contract(const Weights& weights, const View& sums) const {
  kernel_->contract_parameters(features_, features_, weights, Pairs::all, sums);
}

void KernelOperator::contract_column_panel(Size first, Size width, const Weights& panel,
                                           const View& sums) const {
  kernel_->contract_parameters(features_.row_range(0, first + width), features_.row_range(first, width),
                               panel, Pairs::upper, sums);
}

void KernelOperator::contract_row_panel(Size first, Size height, const Weights& panel,
                                        const View& sums) const {
  const View own = features_.row_range(first, height);
  const View later = features_.row_range(first + height, size() - first - height);
  kernel_->contract_parameters(own, own, panel.block(0, 0, height, height), Pairs::upper, sums);
  if (later.empty()) return;
  kernel_->contract_parameters(own, later, panel.block(0, height, height, later.rows), Pairs::all, sums);
}

Vector kernel_diagonal(const DeviceKernel& kernel, const View& features) {
  const DeviceMatrix diagonal(kernel.backend(), features.real, features.rows);
  kernel.diagonal(features, diagonal);
  return downloaded(kernel.backend(), diagonal);
}

Vector parameter_gradient(const DeviceKernel& kernel, const View& sums) {
  const Matrix host = downloaded(kernel.backend(), sums);
  Vector gradient(kernel.lowered().parameter_count());
  kernel.lowered().parameter_gradient(span_of(host), span_of(gradient));
  return gradient;
}

}  // namespace krig::detail

#include "operators/operator_node.hpp"

#include <fmt/core.h>

#include "backend/placement.hpp"
#include "core/checks.hpp"
#include "krig/errors.hpp"
#include "operators/operator_solver.hpp"

namespace krig::detail {

OperatorNode::OperatorNode(Placement placement, Size size, Matrix own_parameters,
                           std::vector<OperatorPtr> parts)
    : Operator(*placement.backend, placement.real, size),
      placement_(std::move(placement)),
      own_parameters_(std::move(own_parameters)),
      parts_(std::move(parts)),
      parameter_count_(own_parameters_.size()) {
  constexpr int kDeepest = 256;
  for (const OperatorPtr& part : parts_) {
    parameter_count_ += part->parameter_count();
    depth_ = std::max(depth_, part->depth() + 1);
  }
  if (depth_ > kDeepest)
    throw InvalidArgument(fmt::format("the operator is nested more than {} deep", kDeepest));
}

void OperatorNode::get_parameters(std::span<double> out) const {
  std::copy_n(own_parameters_.data(), own_parameters_.size(), out.begin());
  out = out.subspan(own_parameters_.size());
  for (const OperatorPtr& part : parts_) {
    part->get_parameters(out);
    out = out.subspan(part->parameter_count());
  }
}

std::vector<OperatorPtr> OperatorNode::rebuilt_parts(const Placement& placement,
                                                     std::span<const double> values) const {
  values = values.subspan(own_parameters_.size());
  std::vector<OperatorPtr> result;
  for (const OperatorPtr& part : parts_) {
    result.push_back(part->rebuilt(placement, values.first(part->parameter_count())));
    values = values.subspan(part->parameter_count());
  }
  return result;
}

bool OperatorNode::is_matrix_free() const {
  return std::ranges::any_of(parts_, &OperatorNode::is_matrix_free);
}

void OperatorNode::add_to(double scale, const View& out) const {
  for_each_unit_panel(backend(), real(), size(), [&](Size first, const View& units) {
    add(backend(), scale, times(units), out.col_range(first, units.cols));
  });
}

DeviceMatrix OperatorNode::dense() const {
  DeviceMatrix result = filled(backend(), real(), size(), size(), 0);
  add_to(1, result);
  return result;
}

DeviceMatrix OperatorNode::diagonal_vector() const {
  DeviceMatrix result(backend(), real(), size());
  diagonal(result);
  return result;
}

void OperatorNode::add_summands(double scale, Summands& sum) const {
  add_factors(sum.products.emplace_back(Summands::Product{scale, {}}));
}

Summands OperatorNode::summands() const {
  Summands sum{Vector::Zero(size())};
  add_summands(1, sum);
  return sum;
}

const FactorisedCovariance& OperatorNode::solver() const {
  return *solver_.get([&] { return make_solver(); });
}

FactorisedPtr OperatorNode::make_solver() const { return solver_for(*this); }

FactorisedPtr OperatorNode::solver_if_made() const {
  const FactorisedPtr* made = solver_.if_made();
  return made != nullptr ? *made : nullptr;
}

void OperatorNode::share_solver(FactorisedPtr solver) const {
  solver_.get([&] { return std::move(solver); });
}

bool OperatorNode::is_iterative() const { return solver().is_iterative(); }

DeviceMatrix OperatorNode::solve(const View& b, const ProgressCallback& progress) const {
  return solver().solve(b, progress);
}

LogDeterminant OperatorNode::log_determinant(const ProgressCallback& progress) const {
  return solver().log_determinant(progress);
}

DeviceMatrix OperatorNode::inverse_diagonal() const {
  return in_precision(backend(), real(), solver().inverse_diagonal());
}

DeviceMatrix OperatorNode::root_times(const View& z, const ProgressCallback& progress) const {
  return solver().root_times(z, progress);
}

Vector all_parameters(const OperatorNode& node) {
  Vector values(node.parameter_count());
  node.get_parameters(span_of(values));
  return values;
}

OperatorPtr moved(const OperatorNode& node, const Placement& placement) {
  const Vector values = all_parameters(node);
  return node.rebuilt(placement, span_of(values));
}

void check_magnitude(const Placement& placement, std::string_view name, double largest) {
  if (placement.real == Real::f64 || suits_float32(largest)) return;
  throw Unsupported(fmt::format(
      "float32 cannot serve this operator: {} is too small or too large; rescale it or use float64", name));
}

}  // namespace krig::detail

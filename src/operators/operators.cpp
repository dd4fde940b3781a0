#include "krig/operators.hpp"

#include <fmt/core.h>

#include "backend/placement.hpp"
#include "backend/select.hpp"
#include "core/access.hpp"
#include "core/checks.hpp"
#include "core/memory_error.hpp"
#include "core/random.hpp"
#include "operators/operator_node.hpp"

namespace krig::detail {

struct OperatorState {
  OperatorPtr node;
};

CovarianceOperator operator_of(OperatorPtr node) {
  return Access::wrap<CovarianceOperator>(
      std::make_shared<const OperatorState>(OperatorState{std::move(node)}));
}

const OperatorPtr& node_of(const CovarianceOperator& a) { return Access::state(a)->node; }

Placement placement_for(Options options, Size rows) {
  options.progress = {};
  Backend* backend = select_backend(options.device, options.threads, rows).backend;
  return {backend, options.precision == Precision::float32 ? Real::f32 : Real::f64, std::move(options)};
}

Placement placement_for(Options options, Size rows, const Kernel& kernel) {
  if (options.device == Device::automatic() && lacks_gpu_code(kernel)) options.device = Device::cpu();
  return placement_for(std::move(options), rows);
}

namespace {

template <class T>
T agreed(const char* name, const T& left, const T& right, const T& automatic) {
  if (left == automatic || right == automatic || left == right) return left == automatic ? right : left;
  throw InvalidArgument(
      fmt::format("the operators ask for different {}; give both the same with with_options()", name));
}

// Iterative settings come from the first part that can need them.
Options merged(const OperatorNode& a, const OperatorNode& b) {
  const Options& left = a.placement().options;
  const Options& right = b.placement().options;
  const auto iterates = [](const OperatorNode& node) {
    return node.placement().options.solver == Solver::cg || (node.size() > 0 && node.is_matrix_free());
  };
  Options options = !iterates(a) && iterates(b) ? right : left;
  options.device = agreed("devices", left.device, right.device, Device::automatic());
  options.precision = agreed("precisions", left.precision, right.precision, Precision::automatic);
  options.solver = agreed("solvers", left.solver, right.solver, Solver::automatic);
  options.threads = left.threads != 0 ? left.threads : right.threads;
  return options;
}

// `make` gets the placement of an operator of that many rows, and both parts there.
template <class Make>
CovarianceOperator combined(const CovarianceOperator& a, const CovarianceOperator& b, Size rows,
                            Make&& make) {
  return guarded([&] {
    std::vector<OperatorPtr> parts{node_of(a), node_of(b)};
    const Placement placement = placement_for(merged(*parts[0], *parts[1]), rows);
    for (OperatorPtr& part : parts) {
      const Placement& own = part->placement();
      if (own.backend != placement.backend || own.real != placement.real ||
          own.options.solver != placement.options.solver) {
        part = moved(*part, placement);
      }
    }
    return operator_of(make(placement, std::move(parts)));
  });
}

CovarianceOperator of_kernel(const Kernel& kernel, const MatrixRef& x, const Options& options,
                             KernelStorage storage) {
  return guarded([&] {
    return operator_of(
        kernel_node(placement_for(options, x.rows(), kernel), kernel, std::make_shared<Matrix>(x), storage));
  });
}

// A block on the back end. For float32 it is divided by a power of two that brings it into range.
struct ScaledBlock {
  ScaledBlock(const OperatorNode& node, const MatrixRef& host) {
    const double largest = node.real() == Real::f32 ? host.cwiseAbs().maxCoeff() : 0;
    if (largest > 0) unit = std::ldexp(1, std::ilogb(largest));
    block = uploaded(node.backend(), node.real(), unit == 1 ? view_of(host) : view_of(Matrix(host / unit)));
  }
  Matrix restored(Backend& backend, const View& result) const {
    Matrix host = downloaded(backend, result);
    if (unit != 1) host *= unit;
    check_result(host);
    return host;
  }

  double unit = 1;
  DeviceMatrix block;
};

// A linear map from blocks of `rows` rows to blocks of the operator's.
Matrix mapped(const OperatorNode& node, std::string_view name, const MatrixRef& host, Size rows,
              const std::function<DeviceMatrix(const View&)>& map) {
  check_matrix(name, host, rows, kAnySize);
  if (node.size() == 0 || host.size() == 0) return Matrix::Zero(node.size(), host.cols());
  const ScaledBlock input(node, host);
  return input.restored(node.backend(), map(input.block));
}

Matrix result_of(const OperatorNode& node, const View& result) {
  Matrix host = downloaded(node.backend(), result);
  check_result(host);
  return host;
}

}  // namespace
}  // namespace krig::detail

namespace krig {

using detail::guarded;
using detail::mapped;
using detail::operator_of;
using detail::result_of;
using detail::View;

Index CovarianceOperator::size() const { return state_->node->size(); }
Device CovarianceOperator::device() const { return state_->node->backend().device(); }
Precision CovarianceOperator::precision() const {
  return state_->node->real() == detail::Real::f32 ? Precision::float32 : Precision::float64;
}
bool CovarianceOperator::is_iterative() const {
  return guarded([&] { return size() > 0 && state_->node->is_iterative(); });
}

Matrix CovarianceOperator::multiply(const MatrixRef& v) const {
  const detail::OperatorNode& node = *state_->node;
  return guarded(
      [&] { return mapped(node, "v", v, size(), [&](const View& in) { return node.times(in); }); });
}

Vector CovarianceOperator::diagonal() const {
  if (size() == 0) return {};
  return guarded([&] { return Vector(result_of(*state_->node, state_->node->diagonal_vector())); });
}

Matrix CovarianceOperator::to_dense() const {
  if (size() == 0) return {};
  return guarded([&] { return result_of(*state_->node, state_->node->dense()); });
}

Matrix CovarianceOperator::solve(const MatrixRef& b, const ProgressCallback& progress) const {
  const detail::OperatorNode& node = *state_->node;
  return guarded(
      [&] { return mapped(node, "b", b, size(), [&](const View& in) { return node.solve(in, progress); }); });
}

CovarianceOperator CovarianceOperator::inverse() const {
  return guarded([&] { return operator_of(inverse_node(state_->node)); });
}

CovarianceOperator CovarianceOperator::bordered(const MatrixRef& cross, const MatrixRef& corner) const {
  return guarded([&] { return operator_of(bordered_node(state_->node, cross, corner)); });
}

LogDeterminant CovarianceOperator::log_determinant(const ProgressCallback& progress) const {
  return guarded([&] { return size() == 0 ? LogDeterminant() : state_->node->log_determinant(progress); });
}

Index CovarianceOperator::root_size() const {
  return guarded([&] { return size() == 0 ? 0 : state_->node->root_size(); });
}

Matrix CovarianceOperator::root_multiply(const MatrixRef& z, const ProgressCallback& progress) const {
  const detail::OperatorNode& node = *state_->node;
  return guarded([&] {
    return mapped(node, "z", z, root_size(), [&](const View& in) { return node.root_times(in, progress); });
  });
}

Matrix CovarianceOperator::sample(Index count, std::uint64_t seed, const ProgressCallback& progress) const {
  if (count < 0) throw InvalidArgument(fmt::format("count is {}, but cannot be negative", count));
  return guarded([&] { return root_multiply(detail::Random(seed).normal(root_size(), count), progress); });
}

Vector CovarianceOperator::parameters() const {
  return guarded([&] { return all_parameters(*state_->node); });
}

CovarianceOperator CovarianceOperator::with_parameters(const MatrixRef& values) const {
  const detail::OperatorNode& node = *state_->node;
  detail::check_matrix("values", values, node.parameter_count(), 1);
  return guarded([&] { return operator_of(node.rebuilt(node.placement(), detail::span_of(values))); });
}

CovarianceOperator CovarianceOperator::with_options(const Options& options) const {
  return guarded([&] { return operator_of(moved(*state_->node, detail::placement_for(options, size()))); });
}

OperatorGradient CovarianceOperator::gradient(const MatrixRef& u, const MatrixRef& v) const {
  const detail::OperatorNode& node = *state_->node;
  detail::check_matrix("u", u, size(), detail::kAnySize);
  detail::check_matrix("v", v, size(), u.cols());
  return guarded([&] {
    OperatorGradient result{0, Vector::Zero(node.parameter_count()), u, v};
    if (u.size() == 0) return result;
    const detail::ScaledBlock left(node, u);
    const detail::ScaledBlock right(node, v);
    result.u = right.restored(node.backend(), node.times(right.block));
    result.v = left.restored(node.backend(), node.times(left.block));
    result.value = u.cwiseProduct(result.u).sum();
    node.contract(left.block, right.block, detail::span_of(result.parameters));
    result.parameters *= left.unit * right.unit;
    detail::check_result(result.parameters);
    detail::checked_result(result.value);
    return result;
  });
}

CovarianceOperator kernel_operator(const Kernel& kernel, const MatrixRef& x, const Options& options) {
  return detail::of_kernel(kernel, x, options, detail::KernelStorage::stored);
}

CovarianceOperator matrix_free_operator(const Kernel& kernel, const MatrixRef& x, const Options& options) {
  return detail::of_kernel(kernel, x, options, detail::KernelStorage::matrix_free);
}

CovarianceOperator dense_operator(const MatrixRef& a, const Options& options) {
  return guarded([&] { return operator_of(dense_node(detail::placement_for(options, a.rows()), a)); });
}

CovarianceOperator diagonal_operator(const MatrixRef& variances, const Options& options) {
  return guarded([&] {
    return operator_of(diagonal_node(detail::placement_for(options, variances.rows()), variances));
  });
}

CovarianceOperator identity_operator(Index size, const Options& options) {
  return guarded([&] { return operator_of(identity_node(detail::placement_for(options, size), size)); });
}

CovarianceOperator low_rank_operator(const MatrixRef& root, const Options& options) {
  return guarded(
      [&] { return operator_of(low_rank_node(detail::placement_for(options, root.rows()), root)); });
}

CovarianceOperator operator*(double scale, const CovarianceOperator& a) {
  return guarded([&] { return operator_of(scaled_node(scale, detail::node_of(a))); });
}

CovarianceOperator operator+(const CovarianceOperator& a, const CovarianceOperator& b) {
  return detail::combined(a, b, a.size(), detail::sum_node);
}

CovarianceOperator kronecker(const CovarianceOperator& a, const CovarianceOperator& b) {
  return detail::combined(a, b, detail::kronecker_size(a.size(), b.size()), detail::kronecker_node);
}

}  // namespace krig

// The operators that are given by their numbers: dense, diagonal and low-rank.

#include <fmt/core.h>

#include "core/checks.hpp"
#include "krig/errors.hpp"
#include "operators/operator_node.hpp"

namespace krig::detail {
namespace {

double largest_of(const MatrixRef& a) { return a.size() == 0 ? 0 : a.cwiseAbs().maxCoeff(); }

// A node whose parameters are one matrix, of which the back end has a copy.
class MatrixNode : public OperatorNode {
 public:
  MatrixNode(const Placement& placement, Matrix numbers, Size size)
      : OperatorNode(placement, size, std::move(numbers)),
        matrix_(uploaded(backend(), real(), view_of(own_parameters()))) {}

 protected:
  Eigen::Map<const Matrix> shaped(std::span<const double> values) const {
    return {values.data(), matrix_.rows, matrix_.cols};
  }
  void store(const View& by_matrix, std::span<double> gradient) const {
    download(backend(), {{by_matrix, host_view(gradient.data(), matrix_.rows, matrix_.cols)}});
  }

  DeviceMatrix matrix_;
};

class DenseNode : public MatrixNode {
 public:
  using MatrixNode::MatrixNode;

  void multiply(const View& v, const View& out) const override { backend().gemm(1, matrix_, v, 0, out); }
  void diagonal(const View& out) const override { copy(backend(), matrix_.diagonal().t(), out); }
  void add_to(double scale, const View& out) const override { add(backend(), scale, matrix_, out); }
  OperatorPtr rebuilt(const Placement& placement, std::span<const double> values) const override {
    return dense_node(placement, shaped(values));
  }
  void contract(const View& u, const View& v, std::span<double> gradient) const override {
    const DeviceMatrix outer = product(backend(), u, v.t());
    const DeviceMatrix symmetric = cloned(backend(), outer.t());
    backend().combine(0.5, outer, {}, 0.5, symmetric);
    store(symmetric, gradient);
  }
};

class DiagonalNode : public MatrixNode {
 public:
  using MatrixNode::MatrixNode;

  void multiply(const View& v, const View& out) const override {
    multiply_elementwise(backend(), matrix_, v, out);
  }
  void diagonal(const View& out) const override { copy(backend(), matrix_, out); }
  void add_to(double scale, const View& out) const override {
    add(backend(), scale, matrix_.t(), out.diagonal());
  }
  void add_summands(double scale, Summands& sum) const override { sum.diagonal += scale * own_parameters(); }
  DeviceMatrix root_times(const View& z, const ProgressCallback& /*progress*/) const override {
    DeviceMatrix result(backend(), real(), size(), z.cols);
    multiply_elementwise(
        backend(), uploaded(backend(), real(), view_of(Matrix(own_parameters().cwiseSqrt()))), z, result);
    return result;
  }
  OperatorPtr rebuilt(const Placement& placement, std::span<const double> values) const override {
    return diagonal_node(placement, shaped(values));
  }
  void contract(const View& u, const View& v, std::span<double> gradient) const override {
    store(row_dots(backend(), u, v), gradient);
  }
};

class IdentityNode : public OperatorNode {
 public:
  IdentityNode(const Placement& placement, Size size) : OperatorNode(placement, size, {}) {}

  void multiply(const View& v, const View& out) const override { copy(backend(), v, out); }
  void diagonal(const View& out) const override { set(backend(), out, 1); }
  void add_to(double scale, const View& out) const override { add(backend(), scale, {}, out.diagonal()); }
  void add_summands(double scale, Summands& sum) const override { sum.diagonal.array() += scale; }
  DeviceMatrix root_times(const View& z, const ProgressCallback& /*progress*/) const override {
    return times(z);
  }
  OperatorPtr rebuilt(const Placement& placement, std::span<const double> /*values*/) const override {
    return identity_node(placement, size());
  }
  void contract(const View& /*u*/, const View& /*v*/, std::span<double> /*gradient*/) const override {}
};

class LowRankNode : public MatrixNode {
 public:
  using MatrixNode::MatrixNode;

  void multiply(const View& v, const View& out) const override {
    backend().gemm(1, matrix_, product(backend(), matrix_.t(), v), 0, out);
  }
  void diagonal(const View& out) const override {
    copy(backend(), row_dots(backend(), matrix_, matrix_), out);
  }
  void add_to(double scale, const View& out) const override {
    backend().gemm(scale, matrix_, matrix_.t(), 1, out);
  }
  void add_summands(double scale, Summands& sum) const override {
    if (!matrix_.empty()) sum.low_rank.push_back({scale, matrix_});
  }
  Size root_size() const override { return matrix_.cols; }
  DeviceMatrix root_times(const View& z, const ProgressCallback& /*progress*/) const override {
    return product(backend(), matrix_, z);
  }
  OperatorPtr rebuilt(const Placement& placement, std::span<const double> values) const override {
    return low_rank_node(placement, shaped(values));
  }
  // U VᵀR + V UᵀR
  void contract(const View& u, const View& v, std::span<double> gradient) const override {
    const DeviceMatrix by_root = product(backend(), u, product(backend(), v.t(), matrix_));
    backend().gemm(1, v, product(backend(), u.t(), matrix_), 1, by_root);
    store(by_root, gradient);
  }
};

}  // namespace

OperatorPtr dense_node(const Placement& placement, const MatrixRef& a, std::string_view name) {
  check_matrix(name, a, a.cols(), kAnySize);
  check_variances(fmt::format("the diagonal of {}", name), a.diagonal(), a.rows());
  check_magnitude(placement, name, largest_of(a));
  Matrix symmetric = a;
  for (Index j = 0; j < a.cols(); ++j) {
    for (Index i = 0; i < j; ++i) {
      if (std::abs(a(i, j) - a(j, i)) > 1e-6 * std::sqrt(a(i, i)) * std::sqrt(a(j, j))) {
        throw InvalidArgument(
            fmt::format("{} is not symmetric: it has {} at row {}, column {}, but {} across the diagonal",
                        name, a(i, j), i, j, a(j, i)));
      }
      symmetric(i, j) = symmetric(j, i) = a(i, j) + (a(j, i) - a(i, j)) / 2;
    }
  }
  return std::make_shared<DenseNode>(placement, std::move(symmetric), a.rows());
}

OperatorPtr diagonal_node(const Placement& placement, const MatrixRef& variances) {
  check_variances("variances", variances, kAnySize);
  check_magnitude(placement, "variances", largest_of(variances));
  return std::make_shared<DiagonalNode>(placement, variances, variances.rows());
}

OperatorPtr identity_node(const Placement& placement, Size size) {
  if (size < 0) throw InvalidArgument(fmt::format("size is {}, but cannot be negative", size));
  return std::make_shared<IdentityNode>(placement, size);
}

OperatorPtr low_rank_node(const Placement& placement, const MatrixRef& root) {
  check_finite("root", root);
  check_magnitude(placement, "root", std::pow(largest_of(root), 2));
  return std::make_shared<LowRankNode>(placement, root, root.rows());
}

}  // namespace krig::detail

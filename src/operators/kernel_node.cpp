#include "backend/placement.hpp"
#include "core/checks.hpp"
#include "krig/errors.hpp"
#include "operators/operator_node.hpp"
#include "solvers/kernel_operator.hpp"

namespace krig::detail {
namespace {

Matrix parameters_of(const LoweredKernel& lowered) {
  return Eigen::Map<const Vector>(lowered.parameters().data(), lowered.parameter_count());
}

class KernelMatrixNode : public OperatorNode {
 public:
  KernelMatrixNode(const Placement& placement, LoweredKernel lowered, std::shared_ptr<const Matrix> x,
                   KernelStorage storage)
      : OperatorNode(placement, x->rows(), parameters_of(lowered)),
        x_(std::move(x)),
        kernel_(backend(), real(), std::move(lowered)),
        features_(kernel_.embed(view_of(*x_))),
        operator_(kernel_, features_),
        storage_(storage),
        matrix_(is_stored() ? kernel_.matrix(features_, features_) : DeviceMatrix()) {
    if (is_stored()) check_covariance_is_finite(backend(), matrix_);
    const DeviceMatrix variances(backend(), real(), size());
    operator_.diagonal(variances);
    check_covariance_is_finite(backend(), variances);
  }

  bool is_matrix_free() const override { return storage_ == KernelStorage::matrix_free; }
  const KernelOperator* kernel_operator() const override { return &operator_; }
  void multiply(const View& v, const View& out) const override {
    is_stored() ? backend().gemm(1, matrix_, v, 0, out) : operator_.multiply(v, out);
  }
  void diagonal(const View& out) const override { operator_.diagonal(out); }
  void add_to(double scale, const View& out) const override {
    if (is_stored()) return add(backend(), scale, matrix_, out);
    const DeviceMatrix panel(backend(), real(), size(), std::min(size(), kPanelWidth));
    for (Size first = 0; first < size(); first += panel.cols) {
      const View columns = panel.col_range(0, std::min(panel.cols, size() - first));
      operator_.fill_columns(first, columns);
      add(backend(), scale, columns, out.col_range(first, columns.cols));
    }
  }
  OperatorPtr rebuilt(const Placement& placement, std::span<const double> values) const override {
    return kernel_node(placement, kernel_.lowered().kernel().with_parameters({values.begin(), values.end()}),
                       x_, storage_);
  }
  void contract(const View& u, const View& v, std::span<double> gradient) const override {
    const DeviceMatrix sums = kernel_.new_sums();
    operator_.contract({.u = u, .v = v}, sums);
    std::ranges::copy(parameter_gradient(kernel_, sums), gradient.begin());
  }

 private:
  bool is_stored() const { return storage_ == KernelStorage::stored; }

  std::shared_ptr<const Matrix> x_;
  DeviceKernel kernel_;
  DeviceMatrix features_;
  KernelOperator operator_;
  KernelStorage storage_;
  DeviceMatrix matrix_;
};

void check_parameters_are_given(const Kernel& kernel) {
  for (const KernelNode* leaf : leaves_of(kernel)) {
    for (std::size_t i = 0; i < leaf->values.size(); ++i) {
      const ParameterSpec& parameter = leaf->spec->parameters[i];
      if (leaf->values[i].is_given() || (parameter.role == Role::loading && leaf->settings[1] == 0)) continue;
      throw InvalidArgument("an operator needs every parameter of its kernel, but " + leaf->spec->name +
                            (leaf->spec->name.empty() ? "a " : ".") + parameter.name + " is left out");
    }
  }
}

}  // namespace

OperatorPtr kernel_node(const Placement& placement, const Kernel& kernel, std::shared_ptr<const Matrix> x,
                        KernelStorage storage) {
  check_parameters_are_given(kernel);
  check_finite("x", *x);
  LoweredKernel lowered(kernel, centre_of(*x));
  lowered.layout().check_indices("x", view_of(*x));
  lowered.layout().check_latitudes("x", view_of(*x));
  if (placement.backend->device().kind() == Device::Kind::cuda && lacks_gpu_code(kernel)) {
    throw Unsupported(kNoGpuCode);
  }
  if (placement.real == Real::f32) {
    const std::string reason = why_not_float32(lowered, lowered.feature_range(view_of(*x)));
    if (!reason.empty()) throw Unsupported("float32 cannot serve this operator: " + reason);
  }
  return std::make_shared<KernelMatrixNode>(placement, std::move(lowered), std::move(x), storage);
}

}  // namespace krig::detail

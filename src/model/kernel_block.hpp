#pragma once

#include <memory>

#include "backend/device_kernel.hpp"
#include "model/parameter_block.hpp"

namespace krig::detail {

// A kernel on its back end, as a block of parameters. Copies share the kernel, which only a fit changes.
class KernelBlock final : public ParameterBlock {
 public:
  explicit KernelBlock(std::shared_ptr<DeviceKernel> kernel) : kernel_(std::move(kernel)) {}

  const DeviceKernel& operator*() const { return *kernel_; }
  const DeviceKernel* operator->() const { return kernel_.get(); }

  Size size() const override { return kernel_->lowered().parameter_count(); }
  Parameters named() const override { return kernel_->lowered().kernel().parameters(); }
  void set(std::span<const double> values) override { kernel_->set_parameters(values); }
  std::vector<Axis> axes(const AxisScales& units) const override;
  void pull_back(const MatrixRef& /*x*/, const Evidence& evidence,
                 std::span<double> gradient) const override {
    std::copy_n(evidence.by_kernel.data(), evidence.by_kernel.size(), gradient.begin());
  }

 private:
  std::shared_ptr<DeviceKernel> kernel_;
};

}  // namespace krig::detail

// Binds a model to a device and a precision.

#include <fmt/core.h>

#include "backend/placement.hpp"
#include "backend/select.hpp"
#include "core/checks.hpp"
#include "core/statistics.hpp"
#include "inference/method.hpp"
#include "krig/errors.hpp"

namespace krig::detail {
namespace {

// Features this many lengthscales from the centre lose about 7 digits in float64.
constexpr double kDoubleRange = 1e9;

// Why float32 cannot serve the model; empty if it can.
std::string why_model_needs_float64(const LoweredKernel& kernel, const MethodTraits& traits, double range,
                                    const Matrix& x, const Vector& y) {
  if (!traits.why_float64.empty()) return std::string(traits.why_float64);
  if (std::ranges::count(leaves_of(kernel.kernel()), Family::white, &KernelNode::family) > 0)
    return "white() tells points apart by every digit";
  if (!suits_float32(std::pow(spread_of(y), 2))) return "the targets are too small or too large for float32";
  for (Index column = 0; column < x.cols(); ++column) {
    if (!kernel.layout().is_continuous(column) &&
        (x.col(column).array() != x.col(column).array().round()).any())
      return "labels that are not whole numbers could merge in float32";
  }
  return why_not_float32(kernel, range);
}

BackendChoice backend_for(const Kernel& kernel, const Options& options, const std::string& why_cpu,
                          const Workload& work) {
  if (options.device.kind() != Device::Kind::cpu && !why_cpu.empty())
    return {&cpu_backend(options.threads), why_cpu};
  if (options.device.kind() == Device::Kind::cpu || !lacks_gpu_code(kernel)) {
    return select_backend(options.device, options.threads, work);
  }
  if (options.device.kind() == Device::Kind::cuda) throw Unsupported(kNoGpuCode);
  return {&cpu_backend(options.threads), kNoGpuCode};
}

}  // namespace

std::shared_ptr<Problem> MethodChoice::make_problem(const GP& gp, Matrix x, Vector y, const Options& options,
                                                    Purpose purpose, Summary& summary) const {
  LoweredKernel lowered(gp.kernel(), centre_of(x));
  const InputLayout layout = lowered.layout();
  const double range = lowered.feature_range(view_of(x));
  if (range > kDoubleRange && std::isfinite(range)) {
    summary.warnings.push_back(
        fmt::format("the inputs span {:.1e} lengthscales, so distances between close points have lost over "
                    "half their digits",
                    range));
  }
  summary.precision = summary.requested_precision =
      options.precision == Precision::automatic ? Precision::float64 : options.precision;
  if (summary.precision == Precision::float32) {
    if (const std::string reason = why_model_needs_float64(lowered, first_->traits(), range, x, y);
        !reason.empty()) {
      summary.precision = Precision::float64;
      summary.warnings.push_back("float64 was used: " + reason);
    }
  }
  const Real real = summary.precision == Precision::float32 ? Real::f32 : Real::f64;
  std::string why_cpu;
  for (const InferenceMethod* method : table_) {
    if (why_cpu.empty() && serves(*method))
      why_cpu = method->why_cpu(gp, lowered, x.rows(), options, purpose);
  }
  const Workload work{
      .rows = x.rows(), .real = real, .is_fit = purpose == Purpose::fit, .solver = options.solver};
  const BackendChoice choice = backend_for(gp.kernel(), options, why_cpu, first_->workload(gp, work, false));
  summary.device = choice.backend->device();
  summary.device_reason = choice.reason;
  summary.requested_solver = options.solver;
  summary.rows = x.rows();

  BoundModel model{KernelBlock(std::make_shared<DeviceKernel>(*choice.backend, real, std::move(lowered))),
                   ObservationModel(gp.likelihood(), layout), MeanModel(gp.mean(), layout, x, y), range};
  model.jitter_factors = jitter_factors_of(gp.kernel(), x);
  model.requested_method = gp.requested_method();
  model.own = first_->own_parameters(gp, model);
  if (const Size dropped = model.mean.dropped_monomials(); dropped > 0) {
    summary.warnings.push_back(fmt::format(
        "the rows do not determine {} of the mean's coefficients, which are taken as 0", dropped));
  }
  return std::make_shared<Problem>(std::move(model), std::move(x), std::move(y), gp.likelihood().row_noise(),
                                   options);
}

}  // namespace krig::detail

#include "model/problem.hpp"

#include <fmt/core.h>

#include "backend/placement.hpp"
#include "backend/select.hpp"
#include "core/statistics.hpp"
#include "inference/whitened/inference.hpp"
#include "krig/errors.hpp"

namespace krig::detail {
namespace {

// Features this many lengthscales from the centre lose about 7 digits in float64.
constexpr double kDoubleRange = 1e9;

// Why float32 cannot serve the model; empty if it can.
std::string why_model_needs_float64(const LoweredKernel& kernel, const GP& gp, double range,
                                    const Vector& y) {
  if (!gp.likelihood().is_gaussian()) return "Laplace's approximation runs in float64";
  if (!suits_float32(std::pow(spread_of(y), 2))) return "the targets are too small or too large for float32";
  return why_not_float32(kernel, range);
}

BackendChoice backend_for(const Kernel& kernel, const Options& options, Size rows) {
  if (options.device.kind() == Device::Kind::cpu || !lacks_gpu_code(kernel)) {
    return select_backend(options.device, options.threads, rows);
  }
  if (options.device.kind() == Device::Kind::cuda) throw Unsupported(kNoGpuCode);
  return {select_backend(Device::cpu(), options.threads, rows).backend, kNoGpuCode};
}

}  // namespace

void BoundModel::check_points(std::string_view name, const MatrixRef& x) const {
  check_matrix(name, x, kAnySize, columns());
  layout().check_indices(name, view_of(x));
}

bool BoundModel::must_rebind_for(const MatrixRef& x_new) const {
  const double limit = real() == Real::f32 ? kFloatRange : std::max(1e5, 8 * feature_range);
  return kernel->lowered().feature_range(view_of(x_new)) > limit;
}

Size BoundModel::parameter_count() const {
  return kernel->lowered().parameter_count() + std::ssize(observations.parameters()) +
         std::ssize(mean.parameters()) + inducing.size();
}

Parameters BoundModel::named_parameters() const {
  Parameters all = kernel->lowered().kernel().parameters();
  for (const Parameters& part : {observations.named_parameters(), mean.named_parameters()}) {
    all.insert(all.end(), part.begin(), part.end());
  }
  for (Index i = 0; i < inducing.size(); ++i) {
    all.push_back({fmt::format("inducing[{}][{}]", i % inducing.rows(), i / inducing.rows()), inducing(i)});
  }
  return all;
}

GP BoundModel::gp() const {
  return assemble(kernel->lowered().kernel(), observations.likelihood(), mean.mean(), inducing);
}

GP assemble(const Kernel& kernel, const Likelihood& likelihood, const Mean& mean, const Matrix& inducing) {
  if (inducing.size() == 0) return GP(kernel, likelihood, mean);
  return SparseGP(kernel, likelihood, inducing, mean);
}

Problem::Problem(BoundModel bound, Matrix points, Vector targets, Vector row_noise, Options settings)
    : model(std::move(bound)),
      x(std::move(points)),
      y(std::move(targets)),
      options(std::move(settings)),
      noise(std::move(row_noise)),
      residual(y.size()),
      features(backend(), real(), rows(), kernel().feature_count()) {
  noise.conservativeResize(rows());
  refresh();
}

void Problem::refresh() {
  if (!model.observations.is_per_row()) model.observations.noise(x, noise);
  model.mean.evaluate(x, residual);
  residual = y - residual;
  kernel().embed(view_of(x), features);
}

void Problem::set_parameters(std::span<const double> values) {
  const auto take = [&](std::size_t count) {
    return std::exchange(values, values.subspan(count)).first(count);
  };
  model.kernel->set_parameters(take(kernel().lowered().parameter_count()));
  model.observations.set_parameters(take(model.observations.parameters().size()));
  model.mean.set_parameters(take(model.mean.parameters().size()));
  std::ranges::copy(values, model.inducing.data());
  refresh();
}

void gather_gradient(const Problem& problem, const Evidence& evidence, std::span<double> gradient) {
  const BoundModel& model = problem.model;
  std::ranges::fill(gradient, 0);
  const auto take = [&](std::size_t count, const auto& direct) {
    std::copy_n(direct.data(), direct.size(), gradient.begin());
    return std::exchange(gradient, gradient.subspan(count)).first(count);
  };
  take(problem.kernel().lowered().parameter_count(), evidence.by_kernel);
  model.observations.pull_back(problem.x, evidence.by_noise,
                               take(model.observations.parameters().size(), evidence.by_likelihood));
  model.mean.pull_back(problem.x, evidence.by_mean, take(model.mean.parameters().size(), Vector()));
  take(model.inducing.size(), evidence.by_inducing);
}

std::shared_ptr<Problem> make_problem(const GP& gp, Matrix x, Vector y, const Options& options,
                                      Summary& summary) {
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
    if (const std::string reason = why_model_needs_float64(lowered, gp, range, y); !reason.empty()) {
      summary.precision = Precision::float64;
      summary.warnings.push_back("float64 was used: " + reason);
    }
  }
  const BackendChoice choice = backend_for(gp.kernel(), options, x.rows());
  summary.device = choice.backend->device();
  summary.device_reason = choice.reason;
  summary.requested_solver = options.solver;
  summary.rows = x.rows();

  const Real real = summary.precision == Precision::float32 ? Real::f32 : Real::f64;
  BoundModel model{std::make_shared<DeviceKernel>(*choice.backend, real, std::move(lowered)),
                   ObservationModel(gp.likelihood(), layout), MeanModel(gp.mean(), layout, x, y), range,
                   gp.inducing_points()};
  if (model.inducing.size() > 0) model.check_points("inducing_points", model.inducing);
  if (const Size dropped = model.mean.dropped_monomials(); dropped > 0) {
    summary.warnings.push_back(fmt::format(
        "the rows do not determine {} of the mean's coefficients, which are taken as 0", dropped));
  }
  return std::make_shared<Problem>(std::move(model), std::move(x), std::move(y), gp.likelihood().row_noise(),
                                   options);
}

}  // namespace krig::detail

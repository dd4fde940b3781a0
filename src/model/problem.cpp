#include "model/problem.hpp"

#include <fmt/core.h>

#include "backend/placement.hpp"
#include "backend/select.hpp"
#include "core/statistics.hpp"
#include "krig/errors.hpp"
#include "solvers/cholesky/cholesky.hpp"
#include "solvers/kernel_operator.hpp"

namespace krig::detail {
namespace {

// Calls visit(block, first) for each block of a BoundModel, with the place of its first parameter.
template <class Model, class Visit>
void for_each_block(Model& model, Visit visit) {
  using Block = std::conditional_t<std::is_const_v<Model>, const ParameterBlock, ParameterBlock>;
  Size first = 0;
  for (Block* block :
       std::array<Block*, 4>{&model.kernel, &model.observations, &model.mean, model.own.get()}) {
    if (block == nullptr) continue;
    visit(*block, first);
    first += block->size();
  }
}

}  // namespace

bool is_complete(const GP& gp) {
  for (const KernelNode* leaf : leaves_of(gp.kernel())) {
    if (leaf->family == Family::coregional && leaf->settings[1] == 0 && leaf->values[1].is_given()) continue;
    if (!std::ranges::all_of(leaf->values, &Value::is_given)) return false;
  }
  return is_complete(gp.likelihood()) && gp.mean().kind() != Mean::Kind::automatic &&
         (gp.mean().kind() != Mean::Kind::constant || gp.mean().value().is_given());
}

void BoundModel::check_points(std::string_view name, const MatrixRef& x) const {
  check_matrix(name, x, kAnySize, columns());
  layout().check_indices(name, view_of(x));
  layout().check_latitudes(name, view_of(x));
  mean.check_points(name, x);
}

void BoundModel::add_jitter(const MatrixRef& x, double jitter, Eigen::Ref<Vector> noise) const {
  for (Index row = 0; jitter > 0 && row < x.rows(); ++row) noise(row) += jitter * jitter_factor(x, row);
}

std::vector<double> jitter_factors_of(const Kernel& kernel, const MatrixRef& x) {
  const InputLayout layout(kernel, x.cols());
  if (layout.groups() == 1) return {};
  constexpr Index kMostRows = 32;
  Matrix points = x(Eigen::seq(0, x.rows() - 1, ceil_div(x.rows(), kMostRows)), Eigen::all);
  const DeviceKernel on_host(cpu_backend(1), Real::f64, LoweredKernel(kernel, centre_of(points)));
  Vector variances(layout.groups());
  for (int group = 0; group < layout.groups(); ++group) {
    points.col(layout.index_column()).setConstant(group);
    variances(group) = kernel_diagonal(on_host, on_host.embed(view_of(points))).mean();
  }
  if (!std::isnormal(variances.mean())) return {};
  // Any jitter serves a group with no variance.
  variances = (variances.array() > 0).select(variances / variances.mean(), 1);
  return {variances.begin(), variances.end()};
}

bool BoundModel::must_rebind_for(const MatrixRef& x_new) const {
  const double limit = real() == Real::f32 ? kFloatRange : std::max(1e5, 8 * feature_range);
  return kernel->lowered().feature_range(view_of(x_new)) > limit;
}

Size BoundModel::parameter_count() const {
  Size count = 0;
  for_each_block(*this, [&](const ParameterBlock& block, Size) { count += block.size(); });
  return count;
}

Parameters BoundModel::named_parameters() const {
  Parameters all;
  for_each_block(*this, [&](const ParameterBlock& block, Size) {
    std::ranges::copy(block.named(), std::back_inserter(all));
  });
  return all;
}

std::vector<Axis> BoundModel::axes(const AxisScales& scales) const {
  std::vector<Axis> all;
  for_each_block(*this, [&](const ParameterBlock& block, Size) {
    std::ranges::copy(block.axes(scales), std::back_inserter(all));
  });
  return all;
}

void BoundModel::set_parameters(std::span<const double> values) {
  for_each_block(*this,
                 [&](ParameterBlock& block, Size first) { block.set(values.subspan(first, block.size())); });
}

Parameters BoundModel::with_row_noise_entries(const Parameters& all, const Vector& by_row) const {
  Parameters result;
  for_each_block(*this, [&](const ParameterBlock& block, Size first) {
    if (&block == &observations && observations.is_per_row()) {
      append_parameters("noise", fixed(std::vector(by_row.begin(), by_row.end())), result);
    } else {
      std::copy_n(all.begin() + first, block.size(), std::back_inserter(result));
    }
  });
  return result;
}

GP BoundModel::gp() const {
  const GP plain = Access::with_method(GP(kernel->lowered().kernel(), observations.likelihood(), mean.mean()),
                                       requested_method);
  return own ? own->attached_to(plain) : plain;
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
  model.observations.average_row_noise(x);
  refresh(RowsRead::all);
}

Vector Problem::noise_with(double jitter) const {
  Vector result = noise;
  model.add_jitter(x, jitter, result);
  return result;
}

double Problem::least_scaled_noise() const {
  return Vector::NullaryExpr(rows(), [&](Index row) { return noise(row) / model.jitter_factor(x, row); })
      .minCoeff();
}

void Problem::refresh(RowsRead read) {
  if (read == RowsRead::none) return;
  if (!model.observations.is_per_row()) model.observations.noise(x, noise);
  model.mean.evaluate(x, residual);
  residual = y - residual;
  if (read == RowsRead::all) kernel().embed(view_of(x), features);
}

void Problem::set_parameters(std::span<const double> values, RowsRead read) {
  model.set_parameters(values);
  refresh(read);
}

Vector prior_variances_at(const BoundModel& model, const MatrixRef& x) {
  const DeviceKernel& kernel = *model.kernel;
  if (kernel.lowered().is_stationary())
    return Vector::Constant(x.rows(), kernel.lowered().stationary_variance());
  constexpr Size kEntries = 1 << 18;
  const Size chunk = ceil_div(kEntries, kernel.feature_count());
  Vector result(x.rows());
  for (Size first = 0; first < x.rows(); first += chunk) {
    const Size count = std::min(chunk, x.rows() - first);
    result.segment(first, count) =
        kernel_diagonal(kernel, kernel.embed(view_of(x).row_range(first, count), Real::f64));
  }
  return result;
}

double mean_prior_variance(const Problem& problem) {
  const LoweredKernel& lowered = problem.kernel().lowered();
  if (lowered.is_stationary()) return lowered.stationary_variance();
  return checked_result(prior_variances_at(problem.model, problem.x).mean());
}

double noise_floor_jitter(const Problem& problem) {
  const double prior = mean_prior_variance(problem);
  const double share = jitter_ladder(Real::f64)[0];
  const double least = problem.least_scaled_noise();
  if (least < std::numeric_limits<double>::min()) return share * (prior > 0 ? prior : 1);
  // Topping up keeps a fit's objective continuous.
  return std::max(0.01 * share * prior - least, 0.0);
}

void gather_gradient(const Problem& problem, const Evidence& evidence, std::span<double> gradient) {
  std::ranges::fill(gradient, 0);
  for_each_block(problem.model, [&](const ParameterBlock& block, Size first) {
    block.pull_back(evidence.rows.size() > 0 ? evidence.rows : problem.x, evidence,
                    gradient.subspan(first, block.size()));
  });
}

}  // namespace krig::detail

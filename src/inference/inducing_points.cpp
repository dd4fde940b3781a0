#include "inference/inducing_points.hpp"

#include <fmt/core.h>

#include "backend/matrices.hpp"
#include "backend/placement.hpp"
#include "backend/select.hpp"
#include "core/checks.hpp"
#include "core/random.hpp"
#include "model/data_scales.hpp"
#include "solvers/kernel_operator.hpp"

namespace krig::detail {
namespace {

// A row with probability in proportion to its weight; they are not all 0.
Index draw_row(const Vector& weights, Random& random) {
  double remaining = random.uniform() * weights.sum();
  Index last = 0;
  for (Index row = 0; row < weights.size() && remaining >= 0; ++row) {
    if (weights[row] > 0) last = row;
    remaining -= weights[row];
  }
  return last;
}

// Seeds inducing points as k-means++ does, with 1 − |correlation| as the squared distance. So they spread
// over the data in the kernel's own geometry, follow its density, and never repeat.
Matrix choose_inducing_points(const Kernel& kernel, const MatrixRef& x, Index count, const Options& options) {
  constexpr double kSamePoint = 1e-14;
  Random random(options.seed);
  std::vector<Index> rows = random.permutation(x.rows());
  count = std::min(count, x.rows());
  rows.resize(std::min(x.rows(), std::max<Index>(20000, 10 * count)));
  const Matrix candidates = x(rows, Eigen::all);

  // Each step needs the last one's result, which suits the CPU.
  Backend& backend = cpu_backend(options.threads);
  const DeviceKernel bound(backend, Real::f64, LoweredKernel(kernel, centre_of(candidates)));
  const DeviceMatrix features = bound.embed(view_of(candidates));
  const DeviceMatrix column(backend, Real::f64, features.rows);
  bound.diagonal(features, column);
  check_covariance_is_finite(backend, column);
  const Vector variances = downloaded(backend, column);
  const Vector scales = (variances.array() > 0).select(variances.array().rsqrt(), 0);

  Vector distances = (variances.array() > 0).cast<double>();
  std::vector<Index> chosen;
  do {
    const Index row = chosen.emplace_back(draw_row(distances, random));
    bound.fill(features, features.row_range(row, 1), column);
    const Vector covariances = downloaded(backend, column);
    for (Index i = 0; i < distances.size(); ++i) {
      const double distance = 1 - std::abs(covariances[i] * scales[i] * scales[row]);
      distances[i] = distance > kSamePoint ? std::min(distances[i], distance) : 0;
    }
    report(options.progress, {"choosing inducing points", std::ssize(chosen),
                              static_cast<double>(chosen.size()) / static_cast<double>(count)});
  } while (std::ssize(chosen) < count && distances.sum() > 0);
  std::ranges::sort(chosen, {}, [&](Index candidate) { return rows[candidate]; });
  return candidates(chosen, Eigen::all);
}

}  // namespace

Parameters InducingPoints::named() const {
  Parameters result;
  for (Index i = 0; i < size(); ++i)
    result.push_back({fmt::format("inducing[{}][{}]", i % points_.rows(), i / points_.rows()), points_(i)});
  return result;
}

std::vector<Axis> InducingPoints::axes(const AxisScales& scales) const {
  std::vector<Axis> result;
  for (Index i = 0; i < size(); ++i) {
    const Index column = i / points_.rows();
    Axis& axis =
        result.emplace_back(Axis{.is_log = false, .origin = points_(i), .scale = scales.data.spread(column)});
    // Each point bears on one row in r, so this step curves the objective about as much as the others do.
    // Adam, which fits variational models, sizes each step by itself.
    if (scales.model.requested_method != Method::variational)
      axis.unit = 0.5 * std::sqrt(static_cast<double>(points_.rows()));
    if (!scales.model.layout().is_continuous(column)) axis.box = {0, 0};
  }
  return result;
}

Workload InducingMethod::workload(const GP& gp, Workload work, bool /*is_prediction*/) const {
  work.support = gp.inducing_count();
  return work;
}

GP InducingMethod::with_own_parameters(const GP& asked, const GP& plain, const MatrixRef& x,
                                       const Options& options) const {
  const bool chooses = asked.inducing_count() > asked.inducing_points().rows();
  return InducingPoints(chooses ? choose_inducing_points(plain.kernel(), x, asked.inducing_count(), options)
                                : asked.inducing_points())
      .attached_to(plain);
}

std::shared_ptr<MethodParameters> InducingMethod::own_parameters(const GP& gp,
                                                                 const BoundModel& model) const {
  // A fit may move a point over a pole, so latitudes are not checked.
  check_matrix("inducing_points", gp.inducing_points(), kAnySize, model.columns());
  model.layout().check_indices("inducing_points", view_of(gp.inducing_points()));
  model.mean.check_points("inducing_points", gp.inducing_points());
  return std::make_shared<InducingPoints>(gp.inducing_points());
}

Factorisation factorise_inducing(const DeviceKernel& kernel, const View& features, double nugget,
                                 const View& factor) {
  Backend& backend = kernel.backend();
  const Converted wide(backend, Real::f64, features);
  const DeviceMatrix nuggets(backend, Real::f64, wide.rows);
  kernel.diagonal(wide, nuggets);
  // A point without variance has a row of zeros, and any pivot serves it.
  Vector host = downloaded(backend, nuggets);
  for (double& entry : host) entry = entry == 0 ? 1 : nugget * entry;
  backend.upload(view_of(host), nuggets);
  KernelOperator(kernel, wide, nuggets).fill_lower(factor);
  return {try_cholesky(backend, factor).report, host.mean()};
}

Factorisation factorise_with_nugget(const DeviceKernel& kernel, const View& features, double& nugget,
                                    const View& factor) {
  constexpr double kLargestNugget = 1e-3;
  for (;; nugget *= 100) {
    const Factorisation result = factorise_inducing(kernel, features, nugget, factor);
    if (!result.failed() || 100 * nugget > kLargestNugget) return result;
  }
}

void contract_inducing(const DeviceKernel& kernel, const View& features, double nugget, const View& weights,
                       const View& sums, const View& by_features) {
  rescale(kernel.backend(), 1 + nugget, weights.diagonal());
  const Converted wide(kernel.backend(), Real::f64, features);
  KernelOperator(kernel, wide).contract({weights}, sums);
  kernel.contract_points(wide, wide, {weights, 2}, by_features);
}

Matrix inducing_gradient(const BoundModel& model, const View& by_features) {
  const Matrix& points = InducingPoints::of(model);
  Matrix gradient = Matrix::Zero(points.rows(), points.cols());
  model.kernel->lowered().pull_back(view_of(points), view_of(downloaded(model.backend(), by_features)),
                                    view_of(gradient));
  for (Index column = 0; column < points.cols(); ++column) {
    if (!model.layout().is_continuous(column)) gradient.col(column).setZero();
  }
  return gradient;
}

void add_gram(Backend& backend, const View& a, const View& b, const View& out) {
  const Size r = a.rows;
  const Size band = std::max(tuning_of(backend).least_gram_band, round_up(r / 8, 16));
  for (Size first = 0; first < r; first += band) {
    const Size width = std::min(band, r - first);
    const View target = out.block(first, first, r - first, width);
    if (a.real == out.real) {
      backend.gemm(1, a.row_range(first, r - first), b.row_range(first, width).t(), 1, target);
    } else {
      add(backend, 1, product(backend, a.row_range(first, r - first), b.row_range(first, width).t()), target);
    }
  }
}

}  // namespace krig::detail

// Seeds inducing points as k-means++ does, with 1 − |correlation| as the squared distance. So they spread
// over the data in the kernel's own geometry, follow its density, and never repeat.

#include "methods/sgpr/inducing_points.hpp"

#include <fmt/core.h>

#include "backend/matrices.hpp"
#include "backend/placement.hpp"
#include "backend/select.hpp"
#include "core/checks.hpp"
#include "core/random.hpp"
#include "model/data_scales.hpp"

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
    axis.unit = 0.5 * std::sqrt(static_cast<double>(points_.rows()));
    if (!scales.model.layout().is_continuous(column)) axis.box = {0, 0};
  }
  return result;
}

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

}  // namespace krig::detail

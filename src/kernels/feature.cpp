#include "kernels/feature.hpp"

#include <cmath>
#include <numbers>

#include "kernels/geometry.hpp"

namespace krig::detail {
namespace {

double radians_per_unit(const Feature& feature) { return 2 * std::numbers::pi / feature.period; }

// The remainder is exact, so the phase keeps its digits many periods from the centre.
double phase_of(const Feature& feature, double offset) {
  return radians_per_unit(feature) * std::remainder(offset, feature.period);
}

double unscaled_feature(const Feature& feature, double x, std::span<const double> table) {
  const double offset = std::clamp(x - feature.centre, -1e308, 1e308);
  switch (feature.kind) {
    case Feature::Kind::affine:
      return offset;
    case Feature::Kind::one:
      return 1;
    case Feature::Kind::cosine:
      return std::cos(phase_of(feature, offset));
    case Feature::Kind::sine:
      return std::sin(phase_of(feature, offset));
    case Feature::Kind::cosine_tangent:
      return radians_per_unit(feature) * std::sin(phase_of(feature, offset)) * offset;
    case Feature::Kind::sine_tangent:
      return -radians_per_unit(feature) * std::cos(phase_of(feature, offset)) * offset;
    default:
      return table[feature.first_entry + static_cast<std::size_t>(x)];
  }
}

double& entry_of(const View& x, Size row, int column) { return x.as<double>()[row + column * x.ld]; }

SpherePoint sphere_point_of(const Feature& feature, const View& x, Size row) {
  return {entry_of(x, row, feature.columns[0]), entry_of(x, row, feature.columns[1])};
}

double mixed_feature(const Feature& feature, const View& x, Size row) {
  const Eigen::Vector3d point =
      feature.kind == Feature::Kind::sphere
          ? sphere_point_of(feature, x, row).place
          : Eigen::Vector3d(entry_of(x, row, feature.columns[0]), entry_of(x, row, feature.columns[1]),
                            entry_of(x, row, feature.columns[2]));
  double sum = 0;
  for (int k = 0; k < 3; ++k)
    sum += feature.direction[k] * std::clamp(point[k] - feature.origin[k], -5e307, 5e307);
  return sum;
}

void pull_back_mixed(const Feature& feature, const View& x, const double* by_feature, const View& by_x) {
  const Eigen::Vector3d direction = feature.scale * Eigen::Vector3d(feature.direction.data());
  for (Size i = 0; i < x.rows; ++i) {
    Eigen::Vector3d slopes = direction;
    if (feature.kind == Feature::Kind::sphere) {
      const SpherePoint point = sphere_point_of(feature, x, i);
      slopes = {direction.dot(point.by_longitude), direction.dot(point.by_latitude), 0};
    }
    for (int k = 0; k < 3; ++k) entry_of(by_x, i, feature.columns[k]) += slopes[k] * by_feature[i];
  }
}

bool is_in_group(const Feature& feature, const View& x, int index_column, Size row) {
  return feature.group < 0 || x.as<double>()[row + index_column * x.ld] == feature.group;
}

}  // namespace

void evaluate_feature(const Feature& feature, const View& x, int index_column, std::span<const double> table,
                      double limit, double* out) {
  const double* column = x.as<double>() + feature.column * x.ld;
  if (feature.kind == Feature::Kind::affine && feature.group < 0) {
    for (Size i = 0; i < x.rows; ++i)
      out[i] = std::clamp(feature.scale * (column[i] - feature.centre), -limit, limit);
    return;
  }
  if (feature.mixes_columns()) {
    for (Size i = 0; i < x.rows; ++i)
      out[i] = std::clamp(feature.scale * mixed_feature(feature, x, i), -limit, limit);
    return;
  }
  for (Size i = 0; i < x.rows; ++i) {
    const double value = is_in_group(feature, x, index_column, i)
                             ? feature.scale * unscaled_feature(feature, column[i], table)
                             : 0;
    out[i] = std::clamp(value, -limit, limit);
  }
}

void pull_back_feature(const Feature& feature, const View& x, int index_column, const double* by_feature,
                       const View& by_x) {
  if (feature.mixes_columns()) return pull_back_mixed(feature, x, by_feature, by_x);
  const bool is_cosine = feature.kind == Feature::Kind::cosine;
  const bool is_wave = is_cosine || feature.kind == Feature::Kind::sine;
  if (!is_wave && feature.kind != Feature::Kind::affine) return;
  const double* column = x.as<double>() + feature.column * x.ld;
  double* out = by_x.as<double>() + feature.column * by_x.ld;
  for (Size i = 0; i < x.rows; ++i) {
    if (!is_in_group(feature, x, index_column, i)) continue;
    double slope = feature.scale;
    if (is_wave) {
      const double phase = phase_of(feature, column[i] - feature.centre);
      slope *= radians_per_unit(feature) * (is_cosine ? -std::sin(phase) : std::cos(phase));
    }
    out[i] += slope * by_feature[i];
  }
}

}  // namespace krig::detail

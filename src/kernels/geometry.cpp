#include "kernels/geometry.hpp"

#include <cmath>
#include <numbers>

namespace krig::detail {
namespace {

constexpr double kRadiansInDegree = std::numbers::pi / 180;
constexpr int kPlaneOfAngle[3][2] = {{0, 1}, {0, 2}, {1, 2}};

double radians_of(double degrees) { return kRadiansInDegree * std::remainder(degrees, 360); }

// The product of the turns from `first` on.
Eigen::Matrix3d turns_from(std::span<const double> angles, std::size_t first) {
  Eigen::Matrix3d result = Eigen::Matrix3d::Identity();
  for (std::size_t k = first; k < angles.size(); ++k) {
    const auto [from, to] = kPlaneOfAngle[k];
    const double cosine = std::cos(radians_of(angles[k]));
    const double sine = std::sin(radians_of(angles[k]));
    const Eigen::RowVector3d turned = cosine * result.row(from) + sine * result.row(to);
    result.row(to) = cosine * result.row(to) - sine * result.row(from);
    result.row(from) = turned;
  }
  return result;
}

}  // namespace

Eigen::Matrix3d rotation_of(std::span<const double> angles) { return turns_from(angles, 0); }

Eigen::Matrix3d rotation_rate(std::span<const double> angles, std::size_t which) {
  const Eigen::Matrix3d later = turns_from(angles, which + 1);
  const auto [from, to] = kPlaneOfAngle[which];
  const Eigen::Matrix3d half = later.col(from).lazyProduct(later.col(to).transpose());
  return kRadiansInDegree * (half - half.transpose());
}

SpherePoint::SpherePoint(double longitude, double latitude) {
  const double east = radians_of(longitude);
  const double north = radians_of(latitude);
  const Eigen::Vector3d on_equator(std::cos(east), std::sin(east), 0);
  place = std::cos(north) * on_equator + std::sin(north) * Eigen::Vector3d::UnitZ();
  by_longitude = kRadiansInDegree * Eigen::Vector3d(-place.y(), place.x(), 0);
  by_latitude =
      kRadiansInDegree * (std::cos(north) * Eigen::Vector3d::UnitZ() - std::sin(north) * on_equator);
}

}  // namespace krig::detail

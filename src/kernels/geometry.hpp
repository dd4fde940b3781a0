#pragma once

// Turned axes, and places on a sphere. Angles are in degrees.

#include <Eigen/Core>
#include <span>

namespace krig::detail {

// Row c is the direction of the c-th turned axis. The first angle turns axis 0 towards axis 1; a second then
// turns the new axis 0 towards axis 2, and a third the new axis 1 towards the new axis 2.
Eigen::Matrix3d rotation_of(std::span<const double> angles);
// The skew matrix Ω with d rotation / d angles[which] = Ω rotation.
Eigen::Matrix3d rotation_rate(std::span<const double> angles, std::size_t which);

// On the unit sphere.
struct SpherePoint {
  SpherePoint(double longitude, double latitude);

  Eigen::Vector3d place;
  Eigen::Vector3d by_longitude;
  Eigen::Vector3d by_latitude;
};

}  // namespace krig::detail

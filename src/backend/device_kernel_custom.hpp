#pragma once

#include "backend/device_kernel.hpp"

namespace krig::detail {

// The passes of a part that has a user's kernels among its factors, made a tile at a time in float64.
// Each adds to its output; arguments are as for Backend's passes.
class CustomPasses {
 public:
  CustomPasses(const DeviceKernel& kernel, const KernelPart& part, const Program& program)
      : kernel_(kernel), backend_(kernel.backend()), part_(part), program_(program) {}

  void add_matrix(const View& a, const View& b, const View& out) const;
  void add_product(const View& a, const View& b, const View& v, const View& out) const;
  void contract_parameters(const View& a, const View& b, const Weights& weights, const View& sums) const;
  void contract_points(const View& a, const View& b, const Weights& weights, const View& out) const;

 private:
  struct Tile;
  static void for_each_tile(const View& a, const View& b, const std::function<void(const Tile&)>& visit);
  DeviceMatrix evaluate(const Tile& tile, const CustomFactor& factor, int by_parameter,
                        int by_coordinate) const;
  // values ∘= every factor but one. The Program is factor −1, and the user's count from 0.
  void multiply_factors(const Tile& tile, const View& values, Size except) const;
  DeviceMatrix weights_times_factors(const Tile& tile, const Weights& weights, Size except) const;
  DeviceMatrix values_of(const Tile& tile) const;

  const DeviceKernel& kernel_;
  Backend& backend_;
  const KernelPart& part_;
  Program program_;
};

}  // namespace krig::detail

#pragma once

#include "methods/state_space/series_system.hpp"
#include "solvers/factorised.hpp"

namespace krig::detail {

// A solved system's factors as the factorisation of K + noise in the order of the rows. With P the sort by
// time, T = D^(−1/2) L⁻¹ P whitens. It keeps a reference to the system.
class SeriesCovariance final : public FactorisedCovariance {
 public:
  explicit SeriesCovariance(const SeriesSystem& system) : system_(system) {}

  // v ← T v, and v ← Tᵀ v. They wait.
  void whiten(const View& v) const;
  void unwhiten(const View& v) const;

  DeviceMatrix solve(const View& b, const ProgressCallback& progress) const override;
  LogDeterminant log_determinant(const ProgressCallback& /*progress*/) const override {
    return {system_.log_determinant()};
  }
  DeviceMatrix inverse_diagonal() const override;
  DeviceMatrix root_times(const View& z, const ProgressCallback& progress) const override;

 private:
  enum class Sweep { whiten, unwhiten, solve, root };
  void apply(Sweep sweep, const View& v) const;

  const SeriesSystem& system_;
};

}  // namespace krig::detail

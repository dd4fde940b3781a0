#pragma once

#include <optional>

#include "inference/whitened/trend.hpp"
#include "methods/kronecker/grid.hpp"
#include "solvers/kronecker/kronecker_spectrum.hpp"

namespace krig::detail {

// Throws Unsupported, with the reason, if the problem has no grid.
Grid required_grid(const Problem& problem);

// A problem on its grid, factorised and solved in float64. Vectors are in the order of the cells.
//
// An axis's factor is the whole kernel on the line through the reference row r along that axis. The product
// of the m factors is k(r, r)^(m − 1) times the kernel, so all but the first are divided by k(r, r).
class GridSystem {
 public:
  // It waits. Nothing else counts unless is_solved().
  GridSystem(const Problem& problem, const Grid& grid, double jitter);

  bool is_solved() const { return !solved_.empty(); }
  const KroneckerSpectrum& spectrum() const { return *spectrum_; }
  double reference_variance() const { return reference_variance_; }
  // [z, Q] and Tᵀ[z, Q] = [α, U], where Q has a trend's directions.
  const View& whitened() const { return whitened_; }
  const View& solved() const { return solved_; }
  const Trend* trend() const { return trend_ ? &*trend_ : nullptr; }
  double log_evidence() const { return log_evidence_; }

  // An axis's factor between its levels and those of the given rows of x.
  DeviceMatrix cross(std::size_t axis, const MatrixRef& x, std::span<const Index> rows) const;
  // α and the diagonal of K⁻¹ − U Uᵀ, in the order of the problem's rows.
  void weights_and_precision(Vector& weights, Vector& precision) const;
  // The derivative of log_evidence() by each of the kernel's parameters.
  Vector kernel_gradient() const;

 private:
  DeviceMatrix line_features(std::size_t axis, const MatrixRef& x, std::span<const Index> rows) const;
  double scale_of(std::size_t axis) const { return axis == 0 ? 1 : 1 / reference_variance_; }
  DeviceMatrix factor(std::size_t axis, const View& features) const;
  void solve();
  DeviceMatrix factor_weights(std::size_t axis) const;

  const Problem& problem_;
  const Grid& grid_;
  Backend& backend_;
  DeviceMatrix reference_;  // Its features
  double reference_variance_;
  std::vector<DeviceMatrix> features_;  // Of each axis's line
  std::optional<KroneckerSpectrum> spectrum_;
  std::optional<Trend> trend_;
  DeviceMatrix whitened_;
  DeviceMatrix solved_;
  double log_evidence_ = 0;
  double by_log_variance_ = 0;  // The evidence's derivative by the log of a scale on the whole kernel
};

}  // namespace krig::detail

#pragma once

#include "core/checks.hpp"
#include "solvers/factorised.hpp"
#include "solvers/kronecker/kronecker_spectrum.hpp"

namespace krig::detail {

// A grid's spectrum, which is in the order of the cells, as the factorisation of K + noise in the order of
// the rows. It keeps references to both.
class GridCovariance final : public FactorisedCovariance {
 public:
  GridCovariance(Backend& backend, const KroneckerSpectrum& spectrum, const std::vector<Index>& row_of_cell)
      : backend_(backend), spectrum_(spectrum), row_of_cell_(row_of_cell) {}

  DeviceMatrix solve(const View& b, const ProgressCallback& /*progress*/) const override {
    const Matrix by_cell = downloaded(backend_, b)(row_of_cell_, Eigen::all);
    return by_row(spectrum_.unwhitened(spectrum_.whitened(uploaded_doubles(backend_, by_cell))), b.real);
  }
  LogDeterminant log_determinant(const ProgressCallback& /*progress*/) const override {
    return {spectrum_.log_determinant()};
  }
  DeviceMatrix inverse_diagonal() const override { return by_row(spectrum_.inverse_diagonal(), Real::f64); }
  DeviceMatrix root_times(const View& z, const ProgressCallback& /*progress*/) const override {
    return by_row(spectrum_.root_times(z), z.real);
  }

 private:
  DeviceMatrix by_row(const View& by_cell, Real real) const {
    Matrix result(by_cell.rows, by_cell.cols);
    result(row_of_cell_, Eigen::all) = downloaded(backend_, by_cell);
    return uploaded(backend_, real, view_of(result));
  }

  Backend& backend_;
  const KroneckerSpectrum& spectrum_;
  const std::vector<Index>& row_of_cell_;
};

}  // namespace krig::detail

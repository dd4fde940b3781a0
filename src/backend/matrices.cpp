#include "backend/matrices.hpp"

#include "core/checks.hpp"
#include "krig/errors.hpp"

namespace krig::detail {

DeviceMatrix in_precision(Backend& backend, Real real, DeviceMatrix a) {
  return a.real == real ? std::move(a) : converted(backend, real, a);
}

DeviceMatrix uploaded_doubles(Backend& backend, const MatrixRef& host) {
  return uploaded(backend, Real::f64, view_of(host));
}

DeviceMatrix identity(Backend& backend, Real real, Size n) {
  DeviceMatrix result = filled(backend, real, n, n, 0);
  set(backend, result.diagonal(), 1);
  return result;
}

DeviceMatrix squared(Backend& backend, const View& a) {
  DeviceMatrix result(backend, a.real, a.logical_rows(), a.logical_cols());
  multiply_elementwise(backend, a, a, result);
  return result;
}

void add_scaled_columns(Backend& backend, const View& a, const Vector& weights, double keep,
                        const View& out) {
  backend.combine(1, a, uploaded_doubles(backend, weights).t(), keep, out);
}

DeviceMatrix scaled_columns(Backend& backend, const View& a, const Vector& weights) {
  DeviceMatrix result(backend, a.real, a.logical_rows(), a.logical_cols());
  add_scaled_columns(backend, a, weights, 0, result);
  return result;
}

Matrix downloaded(Backend& backend, const View& a) {
  Matrix result(a.rows, a.cols);
  download(backend, {{a, view_of(result)}});
  return result;
}

DeviceMatrix row_dots(Backend& backend, const View& a, const View& b) {
  const DeviceMatrix products(backend, Real::f64, a.rows, a.cols);
  multiply_elementwise(backend, a, b, products);
  return product(backend, products, filled(backend, Real::f64, a.cols, 1, 1));
}

double total_dot(Backend& backend, const View& a, const View& b) {
  const DeviceMatrix dots(backend, Real::f64, a.cols);
  backend.column_dots(1, a, b, 0, dots);
  return downloaded(backend, dots).sum();
}

void for_each_unit_panel(Backend& backend, Real real, Size n,
                         const std::function<void(Size first, const View& units)>& use) {
  for (Size first = 0; first < n; first += kPanelWidth) {
    const DeviceMatrix units = filled(backend, real, n, std::min(kPanelWidth, n - first), 0);
    set(backend, units.row_range(first, units.cols).diagonal(), 1);
    use(first, units);
  }
}

void check_covariance_is_finite(Backend& backend, const View& a) {
  const DeviceMatrix weights = filled(backend, a.real, a.cols, 1, 0.5 / static_cast<double>(a.cols + 1));
  if (downloaded(backend, product(backend, a, weights)).allFinite()) return;
  throw InvalidArgument(
      "a covariance matrix is not finite: the kernel or a scale overflowed; rescale the inputs or lower the "
      "variance or degree");
}

bool is_indefinite(const Vector& eigenvalues, Real real) {
  return eigenvalues.size() > 0 &&
         eigenvalues.minCoeff() < -std::sqrt(epsilon_of(real)) * eigenvalues.maxCoeff();
}

}  // namespace krig::detail

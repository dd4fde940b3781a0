#pragma once

// Small steps on a back end's matrices that the structured solvers share.

#include "backend/device_matrix.hpp"
#include "krig/matrix.hpp"

namespace krig::detail {

// A matrix to read in a given precision, copied only if it has another.
class Converted : public View {
 public:
  Converted(Backend& backend, Real type, const View& from) : View(from) {
    if (from.real == type) return;
    storage_ = converted(backend, type, from);
    static_cast<View&>(*this) = storage_;
  }

 private:
  DeviceMatrix storage_;
};

DeviceMatrix in_precision(Backend& backend, Real real, DeviceMatrix a);
DeviceMatrix uploaded_doubles(Backend& backend, const MatrixRef& host);
DeviceMatrix identity(Backend& backend, Real real, Size n);
// a ∘ a.
DeviceMatrix squared(Backend& backend, const View& a);
// out = a diag(weights) + keep × out.
void add_scaled_columns(Backend& backend, const View& a, const Vector& weights, double keep, const View& out);
// a diag(weights).
DeviceMatrix scaled_columns(Backend& backend, const View& a, const Vector& weights);
// Σ_j a_ij b_ij, float64.
DeviceMatrix row_dots(Backend& backend, const View& a, const View& b);
// These wait.
Matrix downloaded(Backend& backend, const View& a);
double total_dot(Backend& backend, const View& a, const View& b);

inline constexpr Size kPanelWidth = 256;
// Calls use(first, units) with columns [first, first + units.cols) of the n × n identity.
void for_each_unit_panel(Backend& backend, Real real, Size n,
                         const std::function<void(Size first, const View& units)>& use);

// Throws InvalidArgument unless all of a is finite, which vendors' solvers do not check. It waits.
void check_covariance_is_finite(Backend& backend, const View& a);
// Whether an eigenvalue is negative beyond the rounding of a matrix that was computed in `real`.
bool is_indefinite(const Vector& eigenvalues, Real real);

}  // namespace krig::detail

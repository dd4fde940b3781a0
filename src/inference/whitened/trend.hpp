#pragma once

#include "backend/device_matrix.hpp"
#include "model/problem.hpp"

namespace krig::detail {

// [residual, H] (n × (1 + p)) for the mean's basis H at x, on the back end.
DeviceMatrix uploaded_targets(const BoundModel& model, const MatrixRef& x, const MatrixRef& residual);
void upload_targets(const BoundModel& model, const MatrixRef& x, const MatrixRef& residual,
                    const View& targets);

// The coefficients of a mean's basis H under a flat prior. With R Rᵀ = HᵀK⁻¹H, the covariance of a and b
// gains ρ_aᵀρ_b, where ρ_a = R⁻¹(h_a − HᵀK⁻¹k_a).
struct TrendCoefficients {
  Matrix inverse_root;  // R⁻¹
  Vector coefficients;
};

// With them, what gives ρ_a = R⁻¹h_a − QᵀL⁻¹k_a.
class Trend : public TrendCoefficients {
 public:
  // whitened = L⁻¹[residual, H]. It waits, and throws NotPositiveDefinite if R does not exist.
  // An iterative solver, which whitens nothing, gives [residual, H] and weighted = K⁻¹H in float64.
  Trend(const BoundModel& model, const View& whitened, const View& weighted = {});

  DeviceMatrix directions;        // Q = L⁻¹H R⁻ᵀ, n × p and orthonormal; or K⁻¹H R⁻ᵀ
  DeviceMatrix remainder;         // L⁻¹(residual − H coefficients)
  double log_evidence_share = 0;  // What integrating the coefficients out adds
};

// m × d: the gradient by x, given those by its features, by its ρ (p × m, or empty) and by the mean. `trend`
// is null if there is none.
Matrix gradient_by_points(const BoundModel& model, const TrendCoefficients* trend, const MatrixRef& x,
                          const Matrix& by_features, const Matrix& by_trend, const MatrixRef& by_mean);

// log N(residual | 0, L Lᵀ), from |L⁻¹ residual|² and log |L Lᵀ|.
double gaussian_log_evidence(double squared_norm, double log_determinant, Size rows);

}  // namespace krig::detail

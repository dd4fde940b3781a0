#pragma once

#include "model/problem.hpp"
#include "solvers/cholesky/cholesky.hpp"

namespace krig::detail {

// Titsias's collapsed bound for inducing points Z and each row's noise D. With
//   L Lᵀ = K(Z, Z),   V = L⁻¹ K(Z, X) D^−½,   t = D^−½ residual,   B = I + V Vᵀ,   z = B⁻¹ V t,
// it is −½ (n log 2π + log |D| + log |B| + tᵀt − zᵀV t + Σ k(x_i, x_i) / D_i − tr V Vᵀ).
// V is made a chunk of rows at a time, in the problem's precision. The r × r matrices are float64.
class SgprSystem {
 public:
  // Both wait, and throw InvalidArgument unless every row has noise. Nothing else counts if failed().
  SgprSystem(const Problem& problem, double jitter, const ProgressCallback& progress = {});
  // `smaller` with the problem's q rows from `first_row` on, in O(qr² + r³). It has no gradient().
  SgprSystem(const Problem& problem, Size first_row, const SgprSystem& smaller);

  bool failed() const { return factorisation_.failed(); }
  const Factorisation& factorisation() const { return factorisation_; }
  // The share of its own diagonal that was added to K(Z, Z), and whether that is more than usual.
  double nugget() const { return nugget_; }
  bool has_raised_nugget() const;
  // How much less of the prior variance at x the inducing points explain than with float64's usual nugget.
  Vector variance_from_nugget(const MatrixRef& x) const;

  const View& features() const { return features_; }
  const View& factor() const { return factor_; }
  const View& z() const { return z_; }
  // B⁻¹.
  DeviceMatrix inner_inverse() const;
  Size rows() const { return rows_; }
  double bound() const { return bound_; }
  void gradient(Evidence& out) const;

 private:
  struct Chunk;
  template <class F>
  void for_each_chunk(Size first_row, F&& use) const;
  void add_rows(Size first_row, const ProgressCallback& progress);
  void solve();
  void add_inducing_gradient(const View& explained, const View& sums, const View& by_features) const;

  const Problem& problem_;
  const DeviceKernel& kernel_;
  Backend& backend_;
  double jitter_;
  double nugget_;
  Factorisation factorisation_;
  DeviceMatrix features_;   // Of Z, in the problem's precision
  DeviceMatrix factor_;     // L
  DeviceMatrix gram_;       // The lower triangle of V Vᵀ
  DeviceMatrix projected_;  // V t
  Size rows_ = 0;
  double row_terms_ = 0;             // log |D| + tᵀt + Σ k(x_i, x_i) / D_i − tr V Vᵀ
  DeviceMatrix inner_inverse_root_;  // chol(B)⁻¹
  DeviceMatrix z_;
  double bound_ = 0;
};

}  // namespace krig::detail

#pragma once

#include "inference/inducing_points.hpp"
#include "methods/variational/site_system.hpp"

namespace krig::detail {

// The inducing points Z, with W the inverse Cholesky factor of K(Z, Z). With V = W K(Z, X), the whitened
// inducing values u are standard normal, and f = Vᵀu + what they leave unexplained.
struct InducingBasis {
  // At the model's present parameters.
  explicit InducingBasis(const BoundModel& model);
  // V, for the features of some rows.
  DeviceMatrix project(const View& rows) const;

  const DeviceKernel& kernel;
  DeviceMatrix features;
  double nugget;
  DeviceMatrix inverse_root;
  Factorisation factorisation;  // Nothing else counts if it failed
};

// q(u) has the precision P = I + V Λ Vᵀ. Given its lower triangle, this returns R = chol(P)⁻¹, or nothing.
DeviceMatrix inverse_root_of(Backend& backend, const View& precision, double* log_determinant = nullptr);
// How many rows to take at a time.
Size inducing_chunk(const InducingBasis& basis);

// Sites that act through inducing points. Beyond a few numbers for each row, memory is O(r²).
class SparseSites final : public SiteSystem {
 public:
  // Throws NotPositiveDefinite.
  explicit SparseSites(const Problem& problem);

  bool factorise(const Vector& precisions) override;
  LatentMeans covariance_times(const Matrix& b) const override;
  SiteFactors factors(const LatentMeans& means) override;

  const InducingBasis& basis() const { return basis_; }
  const View& inverse_root() const { return inverse_root_; }
  // The mean of q(u), r × latents.
  DeviceMatrix inducing_means(const LatentMeans& means) const;

 private:
  // P⁻¹V b.
  DeviceMatrix solve(const Matrix& b) const;

  const Problem& problem_;
  Backend& backend_;
  InducingBasis basis_;
  Vector precisions_;
  DeviceMatrix inverse_root_;  // R
};

}  // namespace krig::detail

#pragma once

#include "methods/cholesky/dense_step.hpp"
#include "methods/variational/site_system.hpp"

namespace krig::detail {

// Sites on all rows. With W the inverse Cholesky factor of K + |Λ|⁻¹, Woodbury's identity turns the negative
// sites' signs: (K + Λ⁻¹)⁻¹ = Wᵀ(I − Q Qᵀ)W, where Q has a column for each of them.
class DenseSites final : public SiteSystem {
 public:
  explicit DenseSites(const Problem& problem)
      : problem_(problem), backend_(problem.backend()), step_(problem) {}

  bool factorise(const Vector& precisions) override;
  LatentMeans covariance_times(const Matrix& b) const override;
  SiteFactors factors(const LatentMeans& means) override;
  // The bound's gradient by the kernel's parameters, at its optimum. It spends the factor's sums.
  Vector kernel_gradient(const Matrix& alpha);

 private:
  const Problem& problem_;
  Backend& backend_;
  DenseStep step_;
  Vector inverses_;  // 1 / λ
  DeviceMatrix widening_;
};

}  // namespace krig::detail

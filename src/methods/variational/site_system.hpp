#pragma once

// The best Gaussian q is the prior times one Gaussian site for each row. A site has a precision λ, which is
// negative where a row makes q wider, as an outlier does. The latent functions of several classes share their
// sites' λ.

#include "backend/device_matrix.hpp"
#include "krig/matrix.hpp"

namespace krig::detail {

// How many latent functions q narrows. What all classes have in common changes no probability, and so keeps
// its prior.
inline double narrowed_count(Index latents) { return static_cast<double>(std::max<Index>(latents - 1, 1)); }

// Latent values at the rows, less the prior mean, and the weights for which f = K α. Both are n × latents.
struct LatentMeans {
  Matrix f;
  Matrix alpha;
};

// What a posterior needs of the sites: M = I − Q Qᵀ and T = `inverse_root` in the terms of WhitenedPosterior.
struct SiteFactors {
  DeviceMatrix features;
  DeviceMatrix inverse_root;
  DeviceMatrix widening;
  DeviceMatrix weights;  // Of the support, for each latent function
};

// The covariance Σ = (K⁻¹ + Λ)⁻¹ at the rows. With inducing points, K is what they explain of the prior's.
class SiteSystem {
 public:
  virtual ~SiteSystem() = default;

  // Returns false unless Σ is positive definite. No λ is 0.
  virtual bool factorise(const Vector& precisions) = 0;
  // Σ b.
  virtual LatentMeans covariance_times(const Matrix& b) const = 0;
  // It may spend the system.
  virtual SiteFactors factors(const LatentMeans& means) = 0;

  // After factorise(): q's variances, and log |I + KΛ| − tr ΛΣ, which is twice their part of the KL
  // divergence.
  Vector variances;
  double complexity = 0;
};

}  // namespace krig::detail

#include "methods/variational/dense_sites.hpp"

#include "backend/matrices.hpp"

namespace krig::detail {

bool DenseSites::factorise(const Vector& precisions) {
  const Index n = precisions.size();
  inverses_ = precisions.cwiseInverse();
  step_.factorise(inverses_.cwiseAbs());
  step_.invert();
  Vector diagonal(n);
  const Factorisation factor = step_.finish(nullptr, {{step_.inverse_diagonal(), view_of(diagonal)}});
  if (factor.failed()) return false;
  double log_determinant = factor.log_determinant() + precisions.array().abs().log().sum();

  // Q = Z R⁻ᵀ, for Z the negative sites' columns of W, and R Rᵀ = ZᵀZ − |Λ|/2
  const Index negatives = (precisions.array() < 0).count();
  widening_ = {};
  if (negatives > 0) {
    Matrix chosen = Matrix::Zero(n, negatives);
    Vector halves(negatives);
    for (Index i = 0, k = 0; i < n; ++i) {
      if (precisions(i) < 0) chosen(i, k) = 1, halves(k++) = -precisions(i) / 2;
    }
    const DeviceMatrix z = step_.times(uploaded_doubles(backend_, chosen));
    const DeviceMatrix root = product(backend_, z.t(), z);
    add(backend_, -1, uploaded_doubles(backend_, halves).t(), root.diagonal());
    const Factorisation inner = try_cholesky(backend_, root);
    if (inner.failed()) return false;
    backend_.invert_triangular(root);
    widening_ = product(backend_, z, root.t());
    diagonal -= downloaded(backend_, step_.transposed_times(widening_)).rowwise().squaredNorm();
    log_determinant += inner.log_determinant() - halves.array().log().sum();
  }
  // λ Σ_ii = 1 − (K + Λ⁻¹)⁻¹_ii / λ
  const Vector shares = 1 - diagonal.cwiseProduct(inverses_).array();
  variances = shares.cwiseProduct(inverses_);
  complexity = log_determinant - shares.sum();
  return true;
}

// α = (K + Λ⁻¹)⁻¹Λ⁻¹b, and f = Λ⁻¹(b − α).
LatentMeans DenseSites::covariance_times(const Matrix& b) const {
  const DeviceMatrix whitened = step_.times(uploaded_doubles(backend_, inverses_.asDiagonal() * b));
  if (!widening_.empty())
    backend_.gemm(-1, widening_, product(backend_, widening_.t(), whitened), 1, whitened);
  Matrix alpha = downloaded(backend_, step_.transposed_times(whitened));
  Matrix f = inverses_.asDiagonal() * (b - alpha);
  return {std::move(f), std::move(alpha)};
}

SiteFactors DenseSites::factors(const LatentMeans& means) {
  return {cloned(backend_, problem_.features), std::move(step_.storage()), std::move(widening_),
          uploaded_doubles(backend_, means.alpha)};
}

// The derivative by K is ½(ααᵀ − narrowed × (K + Λ⁻¹)⁻¹).
Vector DenseSites::kernel_gradient(const Matrix& alpha) {
  const double narrowed = narrowed_count(alpha.cols());
  const DeviceMatrix u(backend_, Real::f64, alpha.rows(), alpha.cols() + widening_.cols);
  backend_.upload(view_of(Matrix(alpha / std::sqrt(narrowed))), u.col_range(0, alpha.cols()));
  if (!widening_.empty())
    copy(backend_, step_.transposed_times(widening_), u.col_range(alpha.cols(), widening_.cols));
  step_.contract_with_inverse(u, u);
  Vector gradient;
  step_.finish(&gradient);
  return narrowed * gradient;
}

}  // namespace krig::detail

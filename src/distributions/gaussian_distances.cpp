#include <fmt/core.h>

#include <cmath>
#include <numbers>
#include <optional>

#include "core/checks.hpp"
#include "core/memory_error.hpp"
#include "distributions/gaussian_factor.hpp"

namespace krig::detail {
namespace {

// Both distributions' factors, on p's device.
class FactorPair {
 public:
  FactorPair(const Gaussian& p, const Gaussian& q) {
    if (p.size() != q.size()) {
      throw InvalidArgument(
          fmt::format("p has {} coordinates and q has {}, but they must match", p.size(), q.size()));
    }
    p_ = &factor_of(p);
    q_ = &factor_of(q);
    if (q_->backend->device() != backend().device()) moved_ = factorise_gaussian(backend(), q);
  }
  Backend& backend() const { return *p_->backend; }
  const GaussianFactor& p() const { return *p_; }
  const GaussianFactor& q() const { return moved_ ? *moved_ : *q_; }

 private:
  const GaussianFactor* p_ = nullptr;
  const GaussianFactor* q_ = nullptr;
  std::optional<GaussianFactor> moved_;
};

// ‖root − root basis basisᵀ‖², given matched = root basis.
double unmatched_variance(Backend& backend, const View& root, const View& matched, const View& basis) {
  if (basis.cols == root.cols) return 0;
  const DeviceMatrix rest = cloned(backend, root);
  backend.gemm(-1, matched, basis.t(), 1, rest);
  return squared_column_norms(backend, rest).sum();
}

// With roots A of p and B of q, and BᵀA = U Σ Vᵀ, the best coupling pairs A V with B U. Summing the squares
// of what that moves avoids the cancellation in tr P + tr Q − 2 tr Σ when p is close to q.
GaussianLoss optimal_transport(const Gaussian& p, const Gaussian& q, bool with_gradient) {
  const FactorPair factors(p, q);
  Backend& backend = factors.backend();
  const View a = factors.p().root;
  const View b = factors.q().root;

  // [0 AᵀB; BᵀA 0] has the eigenpairs σ, (v, u) / √2. Going through AᵀB BᵀA would lose half the digits.
  const double reach = std::sqrt(p.covariance().trace()) * std::sqrt(q.covariance().trace());
  DeviceMatrix joined = filled(backend, Real::f64, a.cols + b.cols, a.cols + b.cols, 0);
  if (a.cols > 0 && b.cols > 0) {
    checked_result(reach);
    backend.gemm(1, b.t(), a, 0, joined.block(a.cols, 0, b.cols, a.cols));
  }
  const Spectrum spectrum = decompose_symmetric(backend, std::move(joined));
  const double cutoff = a.cols > 0 && b.cols > 0 ? spectrum.resolution() * reach : 0;
  const Size pairs = std::min({spectrum.count_above(cutoff), a.cols, b.cols});
  const DeviceMatrix vectors =
      scaled_columns(backend, spectrum.leading(pairs), Vector::Constant(pairs, std::numbers::sqrt2));
  const View v = vectors.row_range(0, a.cols);
  const View u = vectors.row_range(a.cols, b.cols);
  const DeviceMatrix from = product(backend, a, v);
  const DeviceMatrix to = product(backend, b, u);

  const Vector shift = p.mean() - q.mean();
  GaussianLoss loss;
  loss.value =
      shift.squaredNorm() + unmatched_variance(backend, a, from, v) + unmatched_variance(backend, b, to, u);
  add(backend, -1, to, from);
  loss.value += squared_column_norms(backend, from).sum();
  checked_result(loss.value);
  if (!with_gradient) return loss;

  // ∂/∂P = I − T, for the transport map T = B U Σ⁻¹ Uᵀ Bᵀ.
  const DeviceMatrix weighted = scaled_columns(backend, to, spectrum.values.tail(pairs).cwiseInverse());
  loss.mean_gradient = 2 * shift;
  loss.covariance_gradient = -symmetric_part(downloaded(backend, product(backend, weighted, to.t())));
  loss.covariance_gradient.diagonal().array() += 1;
  check_result(loss.covariance_gradient);
  return loss;
}

}  // namespace
}  // namespace krig::detail

namespace krig {

using namespace detail;

// ½ (tr(Q⁺P) + δᵀQ⁺δ − r + log det Q − log det P), where p's root and δ lie in q's support of rank r.
double kl_divergence(const Gaussian& p, const Gaussian& q) {
  return guarded([&] {
    const FactorPair factors(p, q);
    const Size rank = factors.p().rank();
    if (rank != factors.q().rank()) return std::numeric_limits<double>::infinity();
    const Matrix magnitudes = p.variance().cwiseSqrt().replicate(1, rank);
    const double spread = factors.q().squared_lengths(factors.p().root, magnitudes).sum();
    const double shift = factors.q().squared_lengths(uploaded_doubles(factors.backend(), p.mean() - q.mean()),
                                                     p.mean().cwiseAbs())[0];
    const double volume = factors.q().log_determinant - factors.p().log_determinant;
    return std::max(0.0, 0.5 * (spread - static_cast<double>(rank) + volume)) + 0.5 * shift;
  });
}

double wasserstein2(const Gaussian& p, const Gaussian& q) {
  return guarded([&] { return std::sqrt(optimal_transport(p, q, false).value); });
}

GaussianLoss wasserstein2_loss(const Gaussian& p, const Gaussian& q) {
  return guarded([&] { return optimal_transport(p, q, true); });
}

}  // namespace krig

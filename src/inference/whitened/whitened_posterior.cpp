#include "inference/whitened/whitened_posterior.hpp"

#include "backend/matrices.hpp"
#include "core/checks.hpp"
#include "core/progress.hpp"
#include "solvers/kernel_operator.hpp"

namespace krig::detail {
namespace {

// left = [V; ρ] and right = [M V; −ρ], with ρ as in Trend.
void add_trend_rows(Backend& backend, const Trend& trend, const Matrix& basis, WhitenedProbe& probe) {
  const Size rows = probe.left.rows;
  DeviceMatrix left(backend, probe.left.real, rows + basis.cols(), basis.rows());
  const View rho = left.row_range(rows, basis.cols());
  copy(backend, probe.left, left.row_range(0, rows));
  backend.upload(view_of(Matrix(trend.inverse_root.lazyProduct(basis.transpose()))), rho);
  backend.gemm(-1, trend.directions.t(), probe.left, 1, rho);
  DeviceMatrix right(backend, left.real, left.rows, left.cols);
  copy(backend, probe.right(), right.row_range(0, rows));
  copy_scaled(backend, -1, rho, right.row_range(rows, rho.rows));
  probe.left = std::move(left);
  probe.weighted = std::move(right);
}

}  // namespace

ProbePtr WhitenedPosterior::probe(const MatrixRef& x, ProbeUse use) const {
  const DeviceKernel& kernel = *model().kernel;
  const bool is_latent = use == ProbeUse::latent;
  auto result = std::make_unique<WhitenedProbe>();
  WhitenedProbe& own = *result;
  own.features = kernel.embed(view_of(x));
  if (is_latent) {
    own.variances = DeviceMatrix(backend(), kernel.real(), x.rows());
    kernel.diagonal(own.features, own.variances);
    own.variances = in_precision(backend(), Real::f64, std::move(own.variances));
  }

  own.left = kernel.matrix(support(), own.features);
  whiten(own.left);
  own.weighted = weigh_points(x, own.left);
  if (trend() != nullptr) add_trend_rows(backend(), *trend(), model().mean.basis(x), own);
  own.is_projected = !is_latent && projects_observations();
  if (own.is_projected) add(backend(), -1, own.left, own.weighted);

  const View z = whitened_weights();
  own.means = product(backend(), own.left.row_range(0, z.rows).t(), z);
  if (is_latent) {
    backend().column_dots(-1, own.left, own.right(), 1, own.variances);
    own.means = in_precision(backend(), Real::f64, std::move(own.means));
  }
  return result;
}

void WhitenedPosterior::queue_covariance(const Probe& a, const Probe& b, const View& out) const {
  const WhitenedProbe& first = WhitenedProbe::of(a);
  const WhitenedProbe& second = WhitenedProbe::of(b);
  const Size groups = out.batch;
  if (!first.is_projected)
    model().kernel->fill(first.features.split_rows(groups), second.features.split_rows(groups), out);
  // M is symmetric, so it may go with either side, except that a projected probe's `right` is its own.
  const bool is_self = &a == &b;
  backend().gemm(-1, (is_self ? first.left : first.right()).split_cols(groups).t(),
                 (is_self ? second.right() : second.left).split_cols(groups), first.is_projected ? 0 : 1,
                 out);
}

void WhitenedPosterior::queue_noisy_covariance(const Probe& observed, const View& noise,
                                               const View& out) const {
  const WhitenedProbe& own = WhitenedProbe::of(observed);
  const Size groups = out.batch;
  const View points = own.features.split_rows(groups);
  if (own.is_projected) {
    set(backend(), out, 0);
  } else if (out.rows == 1) {
    // The diagonal of a stationary kernel needs no launch of its own.
    const DeviceMatrix variances(backend(), out.real, groups);
    model().kernel->diagonal(own.features, variances);
    copy(backend(), variances.split_rows(groups), out);
  } else {
    model().kernel->fill(points, points, out);
  }
  add(backend(), 1, noise.split_cols(groups).t(), out.diagonal());
  copy(backend(), out.diagonal().t(), noise.split_cols(groups));
  backend().gemm(-1, own.left.split_cols(groups).t(), own.right().split_cols(groups), 1, out);
}

Vector WhitenedPosterior::known_mean(const MatrixRef& x) const {
  Vector result = LatentPosterior::known_mean(x);
  if (trend() != nullptr) result += model().mean.basis(x).lazyProduct(trend()->coefficients);
  return result;
}

Vector WhitenedPosterior::mean_weights() const { return downloaded(backend(), weights()); }

void WhitenedPosterior::marginals(const MatrixRef& x, Vector& mean, Vector* variance) const {
  if (variance != nullptr) return LatentPosterior::marginals(x, mean, variance);
  kernel_means(*model().kernel, support(), weights(), x, view_of(mean));
}

Matrix WhitenedPosterior::trend_estimates() const {
  return trend() != nullptr ? model().mean.raw_coefficients(trend()->coefficients, trend()->inverse_root)
                            : Matrix();
}

// A term has no part in the mean, so its basis is 0.
Prediction WhitenedPosterior::term_marginals(const LoweredKernel& term, const MatrixRef& x,
                                             bool with_variances) const {
  const DeviceKernel kernel(backend(), model().real(), term);
  Prediction result{Vector(x.rows()), Vector(with_variances ? x.rows() : 0)};
  kernel_means(kernel, support(), weights(), x, view_of(result.mean));
  for (Size first = 0; first < result.variance.size(); first += chunk_size()) {
    note_progress("predicting", first, x.rows());
    const Size count = std::min(chunk_size(), x.rows() - first);
    WhitenedProbe own;
    own.features = kernel.embed(view_of(x).row_range(first, count));
    own.left = kernel.matrix(support(), own.features);
    whiten(own.left);
    own.weighted = weigh(own.left);
    if (trend() != nullptr)
      add_trend_rows(backend(), *trend(), Matrix::Zero(count, model().mean.basis_size()), own);
    own.variances = uploaded_doubles(backend(), kernel_diagonal(kernel, own.features));
    backend().column_dots(-1, own.left, own.right(), 1, own.variances);
    download(backend(), {{own.variances, view_of(result.variance).row_range(first, count)}});
  }
  return result;
}

void kernel_means(const DeviceKernel& kernel, const View& support, const View& alpha, const MatrixRef& x,
                  const View& means) {
  constexpr Size kChunk = 1 << 16;
  for (Size first = 0; first < x.rows(); first += kChunk) {
    note_progress("predicting", first, x.rows());
    const Size count = std::min(kChunk, x.rows() - first);
    const DeviceMatrix out(kernel.backend(), alpha.real, count, alpha.cols);
    kernel.product(kernel.embed(view_of(x).row_range(first, count)), support, alpha, out);
    download(kernel.backend(), {{out, means.row_range(first, count)}});
  }
}

// The prior part is always float64: test points far from the centre may be close to each other.
DeviceMatrix WhitenedPosterior::joint_covariance(const MatrixRef& x, const Probe& probe) const {
  const WhitenedProbe& own = WhitenedProbe::of(probe);
  const DeviceMatrix features = model().kernel->embed(view_of(x), Real::f64);
  DeviceMatrix joint = model().kernel->matrix(features, features);
  if (model().real() == Real::f64) {
    backend().gemm(-1, own.left.t(), own.right(), 1, joint);
  } else {
    add(backend(), -1, product(backend(), own.left.t(), own.right()), joint);
  }
  return joint;
}

void WhitenedPosterior::multiply_covariance(const Probe& probe, const View& v, const View& out) const {
  const WhitenedProbe& own = WhitenedProbe::of(probe);
  model().kernel->product(own.features, own.features, v, out);
  backend().gemm(-1, own.left.t(), product(backend(), own.right(), v), 1, out);
}

// Entry i of the diagonal is (T e_i)ᵀ M (T e_i).
void WhitenedPosterior::weights_and_precision(Vector& alpha, Vector& precision) const {
  const Size n = support_size();
  alpha.resize(n);
  precision.resize(n);
  const Size chunk = chunk_size();
  for (Size first = 0; first < n; first += chunk) {
    note_progress("leaving rows out", first, n);
    const Size count = std::min(chunk, n - first);
    WhitenedProbe units;
    units.left = filled(backend(), model().real(), n, count, 0);
    set(backend(), units.left.row_range(first, count).diagonal(), 1);
    whiten(units.left);
    units.weighted = weigh(units.left);
    if (trend() != nullptr)
      add_trend_rows(backend(), *trend(), Matrix::Zero(count, model().mean.basis_size()), units);
    const DeviceMatrix out(backend(), Real::f64, count);
    backend().column_dots(1, units.left, units.right(), 0, out);
    download(backend(), {{out, view_of(precision).row_range(first, count)}});
  }
  download(backend(), {{weights(), view_of(alpha)}});
}

}  // namespace krig::detail

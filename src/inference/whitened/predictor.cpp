#include "inference/whitened/predictor.hpp"

#include "inference/whitened/trend.hpp"

namespace krig::detail {

std::array<Transfer, 2> PointAdjoint::transfers() {
  host_features.resize(by_features.rows, by_features.cols);
  host_trend.resize(by_trend.rows, by_trend.cols);
  return {{{by_features, view_of(host_features)}, {by_trend, view_of(host_trend)}}};
}

Size Predictor::chunk_size() const {
  const Size rows = std::max<Size>(inference_.support().rows, 1);
  const Size entries = Size{1} << (backend_.device().kind() == Device::Kind::cuda ? 25 : 22);
  return std::clamp<Size>(entries / rows / 64 * 64, 128, 8192);
}

Probe Predictor::probe(const MatrixRef& x) const {
  Probe result{kernel_.embed(view_of(x)), {}, {}};
  result.left = kernel_.matrix(inference_.support(), result.features);
  inference_.whiten(result.left);
  result.weighted = inference_.weigh_points(x, result.left);
  if (inference_.trend() != nullptr) add_trend_rows(result, model_.mean.basis(x));
  return result;
}

// left = [V; ρ] and right = [M V; −ρ].
void Predictor::add_trend_rows(Probe& probe, const Matrix& basis) const {
  const Trend& trend = *inference_.trend();
  const Size rows = probe.left.rows;
  DeviceMatrix left(backend_, model_.real(), rows + basis.cols(), basis.rows());
  const View rho = left.row_range(rows, basis.cols());
  copy(backend_, probe.left, left.row_range(0, rows));
  backend_.upload(view_of(Matrix(trend.inverse_root.lazyProduct(basis.transpose()))), rho);
  backend_.gemm(-1, trend.directions.t(), probe.left, 1, rho);
  DeviceMatrix right(backend_, left.real, left.rows, left.cols);
  copy(backend_, probe.right(), right.row_range(0, rows));
  backend_.combine(-1, rho, {}, 0, right.row_range(rows, rho.rows));
  probe.left = std::move(left);
  probe.weighted = std::move(right);
}

Vector Predictor::known_mean(const MatrixRef& x) const {
  Vector result(x.rows());
  model_.mean.evaluate(x, result);
  if (const Trend* trend = inference_.trend())
    result += model_.mean.basis(x).lazyProduct(trend->coefficients);
  return result;
}

void Predictor::queue_means(const Probe& probe, const View& out) const {
  const View z = inference_.whitened_weights();
  const View left = probe.left.row_range(0, z.rows);
  if (z.real == out.real) return backend_.gemm(1, left.t(), z, 0, out);
  copy(backend_, product(backend_, left.t(), z), out);
}

void Predictor::queue_variances(const Probe& probe, const View& out) const {
  if (out.real == model_.real()) {
    kernel_.diagonal(probe.features, out);
  } else {
    const DeviceMatrix prior(backend_, model_.real(), out.rows);
    kernel_.diagonal(probe.features, prior);
    copy(backend_, prior, out);
  }
  backend_.column_dots(-1, probe.left, probe.right(), 1, out);
}

void Predictor::finish(const MatrixRef& x, Vector& mean, Vector* variance) const {
  const Size chunk = chunk_size();
  for (Size first = 0; model_.mean.kind() != Mean::Kind::zero && first < x.rows(); first += chunk) {
    const Size count = std::min(chunk, x.rows() - first);
    mean.segment(first, count) += known_mean(x.middleRows(first, count));
  }
  check_result(mean);
  if (variance == nullptr) return;
  check_result(*variance);
  *variance = variance->cwiseMax(0);
}

Vector Predictor::mean(const MatrixRef& x) const {
  constexpr Size kChunk = 1 << 16;
  Vector result(x.rows());
  const bool is_done = x.rows() == 0 || inference_.predict(x, result, nullptr);
  for (Size first = 0; !is_done && first < x.rows(); first += kChunk) {
    const Size count = std::min(kChunk, x.rows() - first);
    const View alpha = inference_.weights();
    const DeviceMatrix out(backend_, alpha.real, count);
    kernel_.product(kernel_.embed(view_of(x).row_range(first, count)), inference_.support(), alpha, out);
    download(backend_, {{out, view_of(result).row_range(first, count)}});
  }
  finish(x, result, nullptr);
  return result;
}

Prediction Predictor::marginals(const MatrixRef& x) const {
  Prediction result{Vector(x.rows()), Vector(x.rows())};
  const bool is_done = x.rows() == 0 || inference_.predict(x, result.mean, &result.variance);
  const Size chunk = chunk_size();
  for (Size first = 0; !is_done && first < x.rows(); first += chunk) {
    const Size count = std::min(chunk, x.rows() - first);
    const Probe points = probe(x.middleRows(first, count));
    const DeviceMatrix moments(backend_, Real::f64, count, 2);
    queue_means(points, moments.col_range(0, 1));
    queue_variances(points, moments.col_range(1, 1));
    download(backend_, {{moments.col_range(0, 1), view_of(result.mean).row_range(first, count)},
                        {moments.col_range(1, 1), view_of(result.variance).row_range(first, count)}});
  }
  finish(x, result.mean, &result.variance);
  return result;
}

PredictionWithGradient Predictor::marginals_with_gradient(const MatrixRef& x) const {
  const Size m = x.rows();
  PredictionWithGradient result{Vector(m), Vector(m), Matrix(m, x.cols()), Matrix(m, x.cols())};
  const Size chunk = chunk_size();
  for (Size first = 0; first < m; first += chunk) {
    const Size count = std::min(chunk, m - first);
    const MatrixRef rows = x.middleRows(first, count);
    const Probe points = probe(rows);
    const DeviceMatrix moments(backend_, Real::f64, count, 2);
    queue_means(points, moments.col_range(0, 1));
    queue_variances(points, moments.col_range(1, 1));

    const DeviceMatrix ones = filled(backend_, model_.real(), count, 1, 1);
    PointAdjoint of_mean = new_adjoint(count);
    kernel_.contract_points(inference_.support(), points.features,
                            {.u = converted(backend_, model_.real(), inference_.weights()), .v = ones},
                            of_mean.by_features);
    PointAdjoint of_variance = new_adjoint(count);
    DeviceMatrix by_left = filled(backend_, model_.real(), points.left.rows, count, 0);
    weigh_variances(points, ones, by_left, of_variance);
    pull_back(points, std::move(by_left), of_variance);

    const auto variance_transfers = of_variance.transfers();
    download(backend_, {{moments.col_range(0, 1), view_of(result.mean).row_range(first, count)},
                        {moments.col_range(1, 1), view_of(result.variance).row_range(first, count)},
                        of_mean.transfers()[0],
                        variance_transfers[0],
                        variance_transfers[1]});
    result.mean_gradient.middleRows(first, count) = points_gradient(rows, of_mean, Vector::Ones(count));
    result.variance_gradient.middleRows(first, count) =
        points_gradient(rows, of_variance, Vector::Zero(count));
  }
  finish(x, result.mean, &result.variance);
  return result;
}

std::pair<Matrix, double> Predictor::covariance(const MatrixRef& x, Vector& mean) const {
  const Size m = x.rows();
  // The prior part is float64 always: test points far from the centre may be close to each other.
  const DeviceMatrix joint(backend_, Real::f64, m, m);
  const DeviceMatrix features = kernel_.embed(view_of(x), Real::f64);
  kernel_.fill(features, features, joint);
  const DeviceMatrix prior = cloned(backend_, joint.diagonal().t());
  const Probe points = probe(x);
  if (model_.real() == Real::f64) {
    backend_.gemm(-1, points.left.t(), points.right(), 1, joint);
  } else {
    add(backend_, -1, product(backend_, points.left.t(), points.right()), joint);
  }
  const DeviceMatrix means(backend_, Real::f64, m);
  queue_means(points, means);

  Matrix result(m, m);
  Vector variance(m);
  mean.resize(m);
  download(backend_, {{joint, view_of(result)}, {means, view_of(mean)}, {prior, view_of(variance)}});
  check_result(result);
  const double rounding = std::sqrt(epsilon_of(model_.real())) * variance.sum();
  variance = result.diagonal();
  finish(x, mean, &variance);
  result.diagonal() = variance;
  for (Index j = 0; j < m; ++j) {
    for (Index i = 0; i < j; ++i) result(i, j) = result(j, i) = (result(i, j) + result(j, i)) / 2;
  }
  return {std::move(result), rounding};
}

Vector Predictor::precision_diagonal() const {
  const Size n = inference_.support().rows;
  Vector result(n);
  const Size chunk = chunk_size();
  for (Size first = 0; first < n; first += chunk) {
    const Size count = std::min(chunk, n - first);
    Probe units{{}, filled(backend_, model_.real(), n, count, 0), {}};
    set(backend_, units.left.row_range(first, count).diagonal(), 1);
    inference_.whiten(units.left);
    units.weighted = inference_.weigh(units.left);
    if (inference_.trend() != nullptr) add_trend_rows(units, Matrix::Zero(count, model_.mean.basis_size()));
    const DeviceMatrix out(backend_, Real::f64, count);
    backend_.column_dots(1, units.left, units.right(), 0, out);
    download(backend_, {{out, view_of(result).row_range(first, count)}});
  }
  return result;
}

PointAdjoint Predictor::new_adjoint(Size points) const {
  return {filled(backend_, Real::f64, points, kernel_.feature_count(), 0)};
}

void Predictor::weigh_means(const View& weights, const View& by_left) const {
  const View z = inference_.whitened_weights();
  backend_.gemm(1, z, weights.t(), 1, by_left.row_range(0, z.rows));
}

void Predictor::weigh_variances(const Probe& probe, const View& weights, const View& by_left,
                                PointAdjoint& adjoint) const {
  backend_.combine(-2, probe.right(), weights.t(), 1, by_left);
  if (kernel_.lowered().is_stationary()) return;
  const View points = probe.features.split_rows(weights.rows);
  kernel_.contract_points(points, points, {weights.split_rows(weights.rows), 2},
                          adjoint.by_features.split_rows(weights.rows));
}

void Predictor::pull_back(const Probe& probe, DeviceMatrix by_left, PointAdjoint& adjoint) const {
  if (const Trend* trend = inference_.trend()) {
    const Size rows = trend->directions.rows;
    adjoint.by_trend = cloned(backend_, by_left.row_range(rows, trend->directions.cols));
    by_left = cloned(backend_, by_left.row_range(0, rows));
    backend_.gemm(-1, trend->directions, adjoint.by_trend, 1, by_left);
  }
  inference_.unwhiten(by_left);
  kernel_.contract_points(inference_.support(), probe.features, {by_left}, adjoint.by_features);
}

Matrix Predictor::points_gradient(const MatrixRef& x, const PointAdjoint& adjoint,
                                  const MatrixRef& by_mean) const {
  Matrix result = Matrix::Zero(x.rows(), x.cols());
  kernel_.lowered().pull_back(view_of(x), view_of(adjoint.host_features), view_of(result));
  if (model_.mean.varies_with_x()) {
    Matrix by_basis(x.rows(), 0);
    if (const Trend* trend = inference_.trend()) {
      by_basis = by_mean.col(0).lazyProduct(trend->coefficients.transpose());
      if (adjoint.host_trend.size() > 0)
        by_basis += adjoint.host_trend.transpose().lazyProduct(trend->inverse_root);
    }
    model_.mean.pull_back_points(x, by_mean, by_basis, result);
  }
  check_result(result);
  return result;
}

}  // namespace krig::detail

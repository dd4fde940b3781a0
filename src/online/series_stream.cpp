#include "online/series_stream.hpp"

#include "backend/matrices.hpp"
#include "methods/state_space/series_prediction.hpp"
#include "posterior/predictions.hpp"
#include "solvers/cholesky/cholesky.hpp"
#include "solvers/cholesky/conditioning.hpp"

namespace krig::detail {
namespace {

// Makes rootᵀroot greater by row rowᵀ, by Givens rotations.
void rotate_into(Matrix& root, Vector& row) {
  for (Index i = 0; i < row.size(); ++i) {
    if (row[i] == 0) continue;
    const double length = std::hypot(root(i, i), row[i]);
    const double cosine = root(i, i) / length;
    const double sine = row[i] / length;
    for (Index j = i; j < row.size(); ++j) {
      const double kept = root(i, j);
      root(i, j) = cosine * kept + sine * row[j];
      row[j] = cosine * row[j] - sine * kept;
    }
  }
}

}  // namespace

SeriesStream::SeriesStream(const Posterior& start, Size window)
    : Stream(start, window),
      kernel_(series_kernel_of(model_)),
      tail_{{kernel_, 1 + model_.mean.basis_size(), start.x().col(kernel_.column()).minCoeff()},
            Matrix::Zero(1 + model_.mean.basis_size(), 1 + model_.mean.basis_size())} {
  const Problem& problem = *state_of(start).problem;
  absorb(tail_, problem.x, problem.residual, problem.noise, 0);
  trend_ = trend_of(tail_);
  posterior_->get([&] { return start; });
}

// A `total` of 0 rows accepts any pivot, for rows that have been factorised already.
bool SeriesStream::absorb(Tail& tail, const MatrixRef& x, const Vector& residual, const Vector& noise,
                          Size total) const {
  const auto times = x.col(kernel_.column());
  const Matrix basis = model_.mean.basis(x);
  Filter<Eigen::Dynamic>& filter = tail.filter;
  Vector innovations(1 + basis.cols());
  Index done = 0;
  for (const Index row : order_by_time(times)) {
    note_pass("filtering", done++, x.rows());
    filter.move_to(times[row]);
    const double pivot = filter.variance() + (noise[row] + summary_.jitter);
    const double diagonal = filter.prior_variance() + noise[row] + summary_.jitter;
    if (total > 0 && !(pivot > pivot_tolerance(Real::f64, total) * diagonal)) return false;
    innovations[0] = residual[row];
    innovations.tail(basis.cols()) = basis.row(row);
    innovations -= filter.mean();
    filter.absorb(filter.unexplained / pivot, pivot, innovations);
    rotate_into(tail.root, innovations /= std::sqrt(pivot));
    tail.log_determinant += std::log(pivot);
    tail.largest_ratio = std::max(tail.largest_ratio, diagonal / pivot);
  }
  return true;
}

std::optional<Trend> SeriesStream::trend_of(const Tail& tail) const {
  if (model_.mean.basis_size() == 0) return std::nullopt;
  return Trend(model_, uploaded_doubles(model_.backend(), tail.root));
}

bool SeriesStream::add(const MatrixRef& x_new, const MatrixRef& y_new, const MatrixRef* noise_new) {
  const Size total = rows() + x_new.rows();
  if ((window_ > 0 && total > window_) || model_.mean.dropped_monomials() > 0 ||
      x_new.col(kernel_.column()).minCoeff() < tail_.filter.time) {
    return false;
  }
  prepare_rows(x_new, y_new, noise_new);
  Tail tail = tail_;
  if (!absorb(tail, x_new, new_residual_, new_noise_, total)) return false;
  std::optional<Trend> trend;
  try {
    trend = trend_of(tail);
  } catch (const NotPositiveDefinite&) {
    return false;
  }
  if (data_.rows() < total) data_.conservativeResize(total + total / 2, Eigen::NoChange);
  posterior_ = std::make_unique<Lazy<Posterior>>();

  store_rows(rows(), x_new, y_new, noise_new != nullptr);
  tail_ = std::move(tail);
  trend_ = std::move(trend);
  summary_.rows = total;
  warn_of_conditioning(static_cast<double>(total) * tail_.largest_ratio, Real::f64, summary_);
  return true;
}

Prediction SeriesStream::predict(const MatrixRef& x) const {
  const auto times = x.col(kernel_.column());
  if (x.rows() == 0 || times.minCoeff() < tail_.filter.time)
    return predict_marginals(*state_of(snapshot()).latent, x);

  SeriesMoments moments{Matrix(x.rows(), tail_.root.cols()), Vector(x.rows())};
  Filter<Eigen::Dynamic> ahead = tail_.filter;
  Index done = 0;
  for (const Index point : order_by_time(times)) {
    note_pass("predicting", done++, x.rows());
    ahead.move_to(times[point]);
    moments.variances[point] = ahead.variance();
    moments.projections.row(point) = ahead.mean();
  }
  const PredictionWithGradient latent =
      series_prediction(model_, trend_ ? &*trend_ : nullptr, kernel_.column(), x, std::move(moments));
  Prediction result{Vector(x.rows()), latent.variance.cwiseMax(0)};
  model_.mean.evaluate(x, result.mean);
  result.mean += latent.mean;
  if (trend_) result.mean += model_.mean.basis(x).lazyProduct(trend_->coefficients);
  check_result(result.mean);
  check_result(latent.variance);
  return result;
}

double SeriesStream::log_evidence() const {
  if (!trend_) return gaussian_log_evidence(tail_.root.squaredNorm(), tail_.log_determinant, rows());
  const double squared_norm = total_dot(model_.backend(), trend_->remainder, trend_->remainder);
  return trend_->log_evidence_share + gaussian_log_evidence(squared_norm, tail_.log_determinant, rows());
}

Posterior SeriesStream::snapshot() const {
  return posterior_->get([&] { return conditioned_on(data_.topRows(rows()), has_row_noise_); });
}

}  // namespace krig::detail

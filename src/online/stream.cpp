#include "online/stream.hpp"

namespace krig::detail {
namespace {

// [x, y, noise]
Matrix data_table(const MatrixRef& x, const MatrixRef& y, const MatrixRef& noise) {
  Matrix data(x.rows(), x.cols() + 2);
  data.leftCols(x.cols()) = x;
  data.col(x.cols()) = y;
  data.col(x.cols() + 1) = noise;
  return data;
}

}  // namespace

Stream::Stream(const Posterior& start, Size window)
    : gp_(start.model()),
      methods_(state_of(start).methods),
      model_(state_of(start).problem->model),
      options_(state_of(start).problem->options),
      summary_(start.summary()),
      provenance_(state_of(start).provenance),
      window_(window),
      has_row_noise_(gp_.likelihood().is_per_row()),
      data_(data_table(start.x(), start.y(), state_of(start).problem->noise)) {
  options_.solver = state_of(start).method->traits().solver;
  summary_.trend.clear();
}

void Stream::prepare_rows(const MatrixRef& x_new, const MatrixRef& y_new, const MatrixRef* noise_new) {
  new_noise_.resize(x_new.rows());
  new_residual_.resize(x_new.rows());
  if (noise_new != nullptr) {
    new_noise_ = *noise_new;
  } else {
    model_.observations.noise(x_new, new_noise_);
  }
  model_.mean.evaluate(x_new, new_residual_);
  new_residual_ = y_new.col(0) - new_residual_;
}

void Stream::store_rows(Size first, const MatrixRef& x_new, const MatrixRef& y_new, bool has_own_noise) {
  const Size d = model_.columns();
  data_.block(first, 0, x_new.rows(), d) = x_new;
  data_.block(first, d, x_new.rows(), 1) = y_new;
  data_.block(first, d + 1, x_new.rows(), 1) = new_noise_;
  has_row_noise_ = has_row_noise_ || has_own_noise;
}

Posterior Stream::conditioned_on(const Matrix& data, bool has_row_noise) const {
  const Size d = model_.columns();
  return condition_on(methods_.table(), has_row_noise ? with_row_noise(gp_, data.col(d + 1)) : gp_,
                      data.leftCols(d), data.col(d), options_, provenance_);
}

Posterior Stream::conditioned_with(const MatrixRef& x_new, const MatrixRef& y_new,
                                   const MatrixRef* noise_new) const {
  const Vector noise = noise_new != nullptr ? Vector(*noise_new) : model_.observations.noise(x_new);
  const Matrix all = stacked(data_.topRows(rows()), data_table(x_new, y_new, noise));
  return conditioned_on(all.bottomRows(window_ > 0 ? std::min(window_, all.rows()) : all.rows()),
                        has_row_noise_ || noise_new != nullptr);
}

Posterior Stream::conditioned_without(Size row) const {
  return conditioned_on(stacked(data_.topRows(row), data_.middleRows(row + 1, rows() - row - 1)),
                        has_row_noise_);
}

// Per-row noise with no default is averaged over the rows that the stream has now.
Vector Stream::noise_at(const MatrixRef& x) const {
  if (!model_.observations.needs_row_noise()) return model_.observations.noise(x);
  const Size d = model_.columns();
  ObservationModel now(with_row_noise(gp_, data_.col(d + 1).head(rows())).likelihood(), model_.layout());
  now.average_row_noise(data_.topLeftCorner(rows(), d));
  return now.noise(x);
}

}  // namespace krig::detail

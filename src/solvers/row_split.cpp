#include "solvers/row_split.hpp"

#include "core/checks.hpp"

namespace krig::detail {

RowSplit::RowSplit(Backend& backend, Size total, std::shared_ptr<Communicator> communicator)
    : backend_(&backend),
      communicator_(std::move(communicator)),
      total_(total),
      first_(communicator_ ? std::min(total, communicator_->rank() * largest_share()) : 0),
      count_(std::min(largest_share(), total - first_)) {}

void RowSplit::sum(const View& values) const {
  if (processes() == 1) return;
  Matrix host(values.rows, values.cols);
  download(*backend_, {{values, view_of(host)}});
  sum(host);
  backend_->upload(view_of(host), values);
}

void RowSplit::sum(Matrix& values) const {
  if (processes() > 1) communicator_->sum(span_of(values));
}

double RowSplit::least(double value) const {
  if (processes() == 1) return value;
  Vector all(processes());
  communicator_->gather({&value, 1}, span_of(all));
  return all.minCoeff();
}

void RowSplit::agree(std::span<double> values) const {
  if (processes() == 1) return;
  if (communicator_->rank() > 0) std::ranges::fill(values, 0);
  communicator_->sum(values);
}

View RowSplit::gather(const View& share, DeviceMatrix& storage) const {
  if (processes() == 1) return share;
  storage = uploaded(*backend_, Real::f64, view_of(gather_to_host(share)));
  return storage;
}

Matrix RowSplit::gather_to_host(const View& share) const {
  const Size height = largest_share();
  Matrix mine = Matrix::Zero(height, share.cols);
  download(*backend_, {{share, view_of(mine).row_range(0, count_)}});
  if (processes() == 1) return mine;
  Matrix shares(height, share.cols * processes());
  communicator_->gather(span_of(mine), span_of(shares));
  Matrix whole(total_, share.cols);
  for (Size first = 0; first < total_; first += height) {
    const Size count = std::min(height, total_ - first);
    whole.middleRows(first, count) = shares.block(0, first / height * share.cols, count, share.cols);
  }
  return whole;
}

Matrix RowSplit::column_dots(std::initializer_list<std::pair<View, View>> pairs) const {
  Matrix result(pairs.begin()->first.cols, std::ssize(pairs));
  const DeviceMatrix dots(*backend_, Real::f64, result.rows(), result.cols());
  Size column = 0;
  for (const auto& [left, right] : pairs)
    backend_->column_dots(1, left, right, 0, dots.col_range(column++, 1));
  download(*backend_, {{dots, view_of(result)}});
  sum(result);
  return result;
}

}  // namespace krig::detail

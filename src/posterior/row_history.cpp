#include "posterior/row_history.hpp"

namespace krig::detail {

RowHistory::RowHistory(const RowHistory* earlier, const std::shared_ptr<const Problem>& first,
                       const std::shared_ptr<const Problem>& added)
    : batches_(earlier != nullptr ? earlier->batches_ : std::vector{batch_of(first)}), latest_(added) {
  Batch last = batch_of(added);
  for (; !batches_.empty() && batches_.back().y->size() <= 2 * last.y->size(); batches_.pop_back()) {
    last = {std::make_shared<Matrix>(stacked(*batches_.back().x, *last.x)),
            std::make_shared<Vector>(stacked(*batches_.back().y, *last.y))};
  }
  batches_.push_back(last);
}

const Problem& RowHistory::joined() const {
  return joined_.get([&] {
    Index rows = 0;
    for (const Batch& batch : batches_) rows += batch.y->size();
    Matrix x(rows, latest_->x.cols());
    Vector y(rows);
    for (Index first = 0; const Batch& batch : batches_) {
      x.middleRows(first, batch.y->size()) = *batch.x;
      y.segment(first, batch.y->size()) = *batch.y;
      first += batch.y->size();
    }
    return Problem(latest_->model, std::move(x), std::move(y), {}, latest_->options);
  });
}

Matrix stacked(const MatrixRef& top, const MatrixRef& bottom) {
  Matrix both(top.rows() + bottom.rows(), top.cols());
  both.topRows(top.rows()) = top;
  both.bottomRows(bottom.rows()) = bottom;
  return both;
}

}  // namespace krig::detail

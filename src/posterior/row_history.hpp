#pragma once

#include <memory>
#include <vector>

#include "core/lazy.hpp"
#include "model/problem.hpp"

namespace krig::detail {

// A posterior's rows as the batches in which they came, so that an update need not copy the earlier ones.
class RowHistory {
 public:
  // The rows of `earlier`, or if that is null those of `first`, and then those of `added`.
  RowHistory(const RowHistory* earlier, const std::shared_ptr<const Problem>& first,
             const std::shared_ptr<const Problem>& added);

  // All of them, joined on first use. They have no noise of their own.
  const Problem& joined() const;

 private:
  struct Batch {
    std::shared_ptr<const Matrix> x;
    std::shared_ptr<const Vector> y;
  };
  static Batch batch_of(const std::shared_ptr<const Problem>& rows) {
    return {{rows, &rows->x}, {rows, &rows->y}};
  }

  std::vector<Batch> batches_;  // Each is over twice as long as the next, so there are few
  std::shared_ptr<const Problem> latest_;
  Lazy<Problem> joined_;
};

// `top` above `bottom`.
Matrix stacked(const MatrixRef& top, const MatrixRef& bottom);

}  // namespace krig::detail

#pragma once

#include <memory>

#include "backend/device_matrix.hpp"
#include "krig/matrix.hpp"
#include "solvers/communicator.hpp"

namespace krig::detail {

// This process's share of n rows. Without a communicator that is all of them, and nothing is sent.
// Matrices are float64.
class RowSplit {
 public:
  RowSplit(Backend& backend, Size total, std::shared_ptr<Communicator> communicator = {});

  Backend& backend() const { return *backend_; }
  int processes() const { return communicator_ ? communicator_->size() : 1; }
  int local_processes() const { return communicator_ ? communicator_->local_size() : 1; }
  Size total() const { return total_; }
  Size largest_share() const { return ceil_div(total_, processes()); }
  Size first() const { return first_; }
  Size count() const { return count_; }
  View share_of(const View& whole) const { return whole.row_range(first_, count_); }

  // Each replaces every process's values by their sum, by their least, or by the first process's.
  void sum(const View& values) const;
  void sum(Matrix& values) const;
  double least(double value) const;
  void agree(std::span<double> values) const;

  // All rows of a matrix from each process's share. The result is `share` itself, or lives in `storage`.
  View gather(const View& share, DeviceMatrix& storage) const;
  Matrix gather_to_host(const View& share) const;
  // Column k of the result holds the dot products of the columns of the k-th pair, over all rows.
  Matrix column_dots(std::initializer_list<std::pair<View, View>> pairs) const;

 private:
  Backend* backend_;
  std::shared_ptr<Communicator> communicator_;
  Size total_;
  Size first_;
  Size count_;
};

}  // namespace krig::detail

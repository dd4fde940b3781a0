#pragma once

#include <vector>

#include "core/view.hpp"
#include "kernels/node.hpp"

namespace krig::detail {

// What a kernel does with each of d input columns. The constructor throws InvalidArgument if they clash.
class InputLayout {
 public:
  InputLayout(const Kernel& kernel, Size columns);

  Size columns() const { return static_cast<Size>(continuous_.size()); }
  // The columns that a leaf reads.
  std::vector<int> dims_of(const KernelNode& leaf) const;
  // False for the index column and for categories.
  bool is_continuous(Size column) const { return continuous_[column]; }

  // The column that says which output or derivative a row observes, or −1.
  int index_column() const { return index_column_; }
  bool has_derivatives() const { return has_derivatives_; }
  // How many values that column takes; 1 without it.
  int groups() const { return groups_; }
  int group_of(const View& x, Size row) const {
    return index_column_ < 0 ? 0 : static_cast<int>(x.as<double>()[row + index_column_ * x.ld]);
  }
  // The group of the derivative by a column.
  int derivative_group(int column) const { return column < index_column_ ? column + 1 : column; }
  // Throws InvalidArgument, with the row, unless every index of x (finite, on the host) is a group.
  void check_indices(std::string_view name, const View& x) const;

  // The same unless every latitude lies from −90 to 90.
  void check_latitudes(std::string_view name, const View& x) const;
  bool is_longitude(Size column) const { return std::ranges::count(longitudes_, column) > 0; }
  bool is_latitude(Size column) const { return std::ranges::count(latitudes_, column) > 0; }

 private:
  void claim_index(int column, int groups, bool derivatives);
  void note_geometry(const KernelNode& leaf);

  std::vector<bool> continuous_;
  std::vector<int> longitudes_;
  std::vector<int> latitudes_;
  int index_column_ = -1;
  int groups_ = 1;
  bool has_derivatives_ = false;
};

// The kernel for x of that many columns, with no factor reading one of them.
Kernel without_column(const Kernel& kernel, Size columns, int column);

}  // namespace krig::detail

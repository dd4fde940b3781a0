#include "kernels/input_layout.hpp"

#include <fmt/core.h>

#include <cmath>

#include "krig/errors.hpp"

namespace krig::detail {
namespace {

// A factor that reads nothing else is left out, and a term that does becomes a constant.
NodePtr node_without_column(const NodePtr& node, const InputLayout& layout, int column) {
  if (node->spec == nullptr) {
    std::vector<NodePtr> children;
    for (const NodePtr& child : node->children) {
      NodePtr own = node_without_column(child, layout, column);
      if (own || node->family == Family::sum) children.push_back(own ? own : root_of(constant()));
    }
    return children.empty()       ? nullptr
           : children.size() == 1 ? children.front()
                                  : make_branch(node->family, children);
  }
  KernelNode leaf = *node;
  leaf.dims = layout.dims_of(leaf);
  if (std::erase(leaf.dims, column) == 0) return node;
  return leaf.dims.empty() ? nullptr : make_leaf(std::move(leaf));
}

}  // namespace

Kernel without_column(const Kernel& kernel, Size columns, int column) {
  const NodePtr root = node_without_column(root_of(kernel), InputLayout(kernel, columns), column);
  return root && root->family != Family::scale ? kernel_of(root) : constant();
}

InputLayout::InputLayout(const Kernel& kernel, Size columns) {
  if (columns < 1 || columns > kMaxColumns) {
    throw InvalidArgument(fmt::format("x has {} columns, but must have from 1 to {}", columns, kMaxColumns));
  }
  continuous_.assign(columns, true);
  const auto leaves = leaves_of(kernel);
  for (const KernelNode* leaf : leaves) {
    int highest = leaf->derivative.value_or(0);
    for (const int column : leaf->dims) highest = std::max(highest, column);
    if (highest >= columns) {
      throw InvalidArgument(fmt::format("{} reads column {} (from 0), but x has {} column{}",
                                        leaf->spec->name, highest, columns, columns == 1 ? "" : "s"));
    }
    if (leaf->derivative) claim_index(*leaf->derivative, static_cast<int>(columns), true);
    if (leaf->family == Family::coregional) {
      claim_index(leaf->dims.empty() ? static_cast<int>(columns - 1) : leaf->dims[0],
                  static_cast<int>(leaf->settings[0]), false);
    }
  }
  for (const KernelNode* leaf : leaves) {
    if (has_geometry(leaf)) note_geometry(*leaf);
    if (leaf->family != Family::categorical) continue;
    for (const int column : dims_of(*leaf)) continuous_[column] = false;
  }
}

void InputLayout::note_geometry(const KernelNode& leaf) {
  const std::vector<int> dims = dims_of(leaf);
  const auto require = [&](bool holds, const char* rule) {
    if (!holds)
      throw InvalidArgument(fmt::format("{} reads {} column(s), but {}", leaf.spec->name, dims.size(), rule));
  };
  if (leaf.radius) {
    require(dims.size() == 2, "with a radius it needs two, the longitude and then the latitude");
    longitudes_.push_back(dims[0]);
    latitudes_.push_back(dims[1]);
  } else {
    const std::size_t angles = leaf.values.back().numbers().size();
    require(angles == 1 ? dims.size() >= 2 : angles == 3 && dims.size() == 3,
            "one angle needs at least two, and a list of three angles needs three");
  }
}

void InputLayout::check_latitudes(std::string_view name, const View& x) const {
  for (const int column : latitudes_) {
    for (Size row = 0; row < x.rows; ++row) {
      const double latitude = x.as<double>()[row + column * x.ld];
      if (std::abs(latitude) <= 90) continue;
      throw InvalidArgument(fmt::format(
          "{} has {} at row {}, column {}, but a latitude lies from -90 to 90; the longitude comes first",
          name, latitude, row, column));
    }
  }
}

void InputLayout::claim_index(int column, int groups, bool derivatives) {
  if (index_column_ >= 0 &&
      (column != index_column_ || groups != groups_ || derivatives != has_derivatives_)) {
    throw InvalidArgument("the kernel's parts disagree on the index column, or on how many outputs it names");
  }
  index_column_ = column;
  groups_ = groups;
  has_derivatives_ = derivatives;
  continuous_[column] = false;
}

std::vector<int> InputLayout::dims_of(const KernelNode& leaf) const {
  if (leaf.family == Family::scale || leaf.family == Family::constant) return {};
  if (leaf.family == Family::coregional) return {index_column_};
  if (!leaf.dims.empty()) return leaf.dims;
  std::vector<int> dims;
  for (int column = 0; column < columns(); ++column) {
    if (column != index_column_) dims.push_back(column);
  }
  if (dims.empty())
    throw InvalidArgument(leaf.spec->name + " has no column to read: x has only the index column");
  return dims;
}

void InputLayout::check_indices(std::string_view name, const View& x) const {
  if (index_column_ < 0) return;
  for (Size row = 0; row < x.rows; ++row) {
    const double index = x.as<double>()[row + index_column_ * x.ld];
    if (index >= 0 && index < groups_ && index == std::floor(index)) continue;
    throw InvalidArgument(fmt::format(
        "{} has {} at row {}, column {}, but the index of {} must be a whole number from 0 to {}", name,
        index, row, index_column_, has_derivatives_ ? "a derivative" : "an output", groups_ - 1));
  }
}

}  // namespace krig::detail

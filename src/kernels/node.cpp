#include "kernels/node.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "krig/errors.hpp"

namespace krig::detail {
namespace {

void check_value(const std::string& name, const ParameterSpec& spec, const Value& value) {
  if (value.is_list() && !spec.may_be_list) throw InvalidArgument(name + " must be one number, not a list");
  if (value.is_list() && !value.is_given()) throw InvalidArgument(name + " is an empty list");
  const bool is_signed = spec.role == Role::loading || spec.role == Role::real || spec.role == Role::angle;
  const bool may_be_zero =
      spec.role == Role::variance || spec.role == Role::offset || spec.role == Role::kappa;
  for (const double number : value.numbers()) {
    if (std::isfinite(number) && (is_signed || number > 0 || (may_be_zero && number == 0))) continue;
    const char* range = is_signed ? "" : may_be_zero ? " and at least 0" : " and above 0";
    throw InvalidArgument(fmt::format("{} must be finite{}, but is {}", name, range, number));
  }
}

void check_dims(const KernelNode& leaf) {
  std::vector<int> dims = leaf.dims;
  if (leaf.derivative) dims.push_back(*leaf.derivative);
  std::ranges::sort(dims);
  if (!dims.empty() && (dims.front() < 0 || dims.back() >= kMaxColumns)) {
    throw InvalidArgument(
        fmt::format("{}: dims must be columns from 0 to {}", leaf.spec->name, kMaxColumns - 1));
  }
  if (const auto twice = std::ranges::adjacent_find(dims); twice != dims.end()) {
    throw InvalidArgument(fmt::format("{}: column {} is named twice", leaf.spec->name, *twice));
  }
  if (leaf.derivative && leaf.family != Family::rbf &&
      (leaf.family != Family::matern || leaf.settings[0] != 2.5)) {
    throw InvalidArgument("derivative observations need rbf, or matern with nu=2.5");
  }
}

void check_geometry(const KernelNode& leaf) {
  const auto refuse = [&](bool is_wrong, const char* why) {
    if (is_wrong) throw InvalidArgument(leaf.spec->name + ": " + why);
  };
  refuse(leaf.derivative && has_geometry(&leaf), "derivative observations cannot have an angle or a radius");
  if (!leaf.radius) return;
  refuse(!(*leaf.radius > 0 && std::isfinite(*leaf.radius)), "radius must be finite and above 0");
  refuse(has_angle(leaf), "give an angle or a radius, not both");
}

void check_coregional(const KernelNode& leaf) {
  if (leaf.dims.size() > 1) throw InvalidArgument("coregional: dims must name one column, the index");
  const double sizes[] = {leaf.settings[0] * leaf.settings[1], leaf.settings[0]};
  for (std::size_t i = 0; i < 2; ++i) {
    const auto count = static_cast<double>(leaf.values[i].numbers().size());
    if (count > 0 && count != sizes[i]) {
      throw InvalidArgument(fmt::format("coregional.{} has {} numbers, but needs {}",
                                        leaf.spec->parameters[i].name, count, sizes[i]));
    }
  }
}

void collect_leaves(const KernelNode& node, std::vector<const KernelNode*>& leaves) {
  if (node.spec != nullptr) leaves.push_back(&node);
  for (const NodePtr& child : node.children) collect_leaves(*child, leaves);
}

NodePtr replace_leaves(const KernelNode& node, const std::function<NodePtr(const KernelNode&)>& replace) {
  if (node.spec != nullptr) return replace(node);
  std::vector<NodePtr> children;
  children.reserve(node.children.size());
  for (const NodePtr& child : node.children) children.push_back(replace_leaves(*child, replace));
  return make_branch(node.family, children);
}

std::vector<std::vector<int>> expand(const KernelNode& node, int& next_leaf) {
  if (node.spec != nullptr) return {{next_leaf++}};
  std::vector<std::vector<int>> terms;
  if (node.family == Family::product) terms.emplace_back();
  for (const NodePtr& child : node.children) {
    const auto own = expand(*child, next_leaf);
    if (node.family == Family::sum) {
      terms.insert(terms.end(), own.begin(), own.end());
      continue;
    }
    // Each term is repeated only where the child is a sum, so a long product stays linear.
    std::vector<std::vector<int>> products;
    for (auto& left : terms) {
      products.insert(products.end(), own.size() - 1, left);
      products.push_back(std::move(left));
    }
    for (std::size_t i = 0; i < products.size(); ++i)
      std::ranges::copy(own[i % own.size()], std::back_inserter(products[i]));
    terms = std::move(products);
  }
  return terms;
}

}  // namespace

NodePtr make_leaf(KernelNode leaf) {
  const LeafSpec& spec = *leaf.spec;
  for (std::size_t i = 0; i < spec.settings.size(); ++i) {
    const SettingSpec& setting = spec.settings[i];
    const double number = leaf.settings[i];
    if (!(number >= setting.lowest && number <= setting.highest) ||
        (setting.is_integer && number != std::floor(number))) {
      throw InvalidArgument(fmt::format("{}: {} must be a {}number from {} to {}, but is {}", spec.name,
                                        setting.name, setting.is_integer ? "whole " : "", setting.lowest,
                                        setting.highest, number));
    }
  }
  if (has_angle(leaf) && !leaf.values.back().is_given() && !leaf.values.back().is_list())
    leaf.values.pop_back();
  for (std::size_t i = 0; i < leaf.values.size(); ++i) {
    check_value(spec.name + (spec.name.empty() ? "" : ".") + spec.parameters[i].name, spec.parameters[i],
                leaf.values[i]);
  }
  check_dims(leaf);
  check_geometry(leaf);
  if (leaf.family == Family::constant && !leaf.dims.empty()) throw InvalidArgument("constant takes no dims");
  if (leaf.family == Family::coregional) check_coregional(leaf);
  return std::make_shared<const KernelNode>(std::move(leaf));
}

NodePtr make_scale(const Value& variance) {
  return make_leaf({Family::scale, &leaf_spec(Family::scale), {}, {variance}});
}

NodePtr make_branch(Family family, const std::vector<NodePtr>& children) {
  if (children.size() == 1) return children.front();
  KernelNode branch{.family = family, .leaves = 0, .terms = family == Family::sum ? 0 : 1};
  for (const NodePtr& child : children) {
    const bool merges = child->family == family;
    if (merges) {
      branch.children.insert(branch.children.end(), child->children.begin(), child->children.end());
    } else {
      branch.children.push_back(child);
    }
    branch.depth = std::max(branch.depth, child->depth + (merges ? 0 : 1));
    branch.leaves += child->leaves;
    branch.terms = family == Family::sum ? branch.terms + child->terms : branch.terms * child->terms;
    if (branch.terms > kMaxKernelTerms) {
      throw InvalidArgument(fmt::format("the kernel expands to more than {} terms", kMaxKernelTerms));
    }
    if (branch.leaves > kMaxKernelLeaves) {
      throw InvalidArgument(fmt::format("the kernel has more than {} parts", kMaxKernelLeaves));
    }
  }
  if (branch.depth > kMaxKernelDepth) {
    throw InvalidArgument(fmt::format("the kernel is nested more than {} deep", kMaxKernelDepth));
  }
  return std::make_shared<const KernelNode>(std::move(branch));
}

std::vector<const KernelNode*> leaves_of(const Kernel& kernel) {
  std::vector<const KernelNode*> leaves;
  collect_leaves(*root_of(kernel), leaves);
  return leaves;
}

Kernel with_leaves(const Kernel& kernel, const std::function<NodePtr(const KernelNode&)>& change) {
  return kernel_of(replace_leaves(*root_of(kernel), change));
}

Kernel with_values(const Kernel& kernel,
                   const std::function<std::vector<Value>(std::size_t, const KernelNode&)>& change) {
  std::size_t number = 0;
  return with_leaves(kernel, [&](const KernelNode& leaf) {
    KernelNode changed = leaf;
    changed.values = change(number++, leaf);
    return make_leaf(std::move(changed));
  });
}

std::vector<std::vector<int>> terms_of(const Kernel& kernel) {
  int next_leaf = 0;
  return expand(*root_of(kernel), next_leaf);
}

Value with_numbers(const Value& value, std::vector<double> numbers) {
  if (numbers.empty()) return value;
  const Value plain =
      value.is_list() || numbers.size() > 1 ? Value(std::move(numbers)) : Value(numbers.front());
  return value.is_fixed() ? fixed(plain) : plain;
}

void append_parameters(const std::string& name, const Value& value, Parameters& parameters) {
  for (std::size_t i = 0; i < value.numbers().size(); ++i) {
    parameters.push_back(
        {value.is_list() ? fmt::format("{}[{}]", name, i) : name, value.numbers()[i], value.is_fixed()});
  }
}

}  // namespace krig::detail

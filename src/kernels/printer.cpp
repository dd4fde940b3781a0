#include <fmt/format.h>

#include "kernels/node.hpp"

namespace krig {
namespace {

std::string value_text(const Value& value) {
  std::string text = value.is_given() ? fmt::format("{}", fmt::join(value.numbers(), ", ")) : "auto";
  if (value.is_list()) text = "[" + text + "]";
  return value.is_fixed() ? "fixed(" + text + ")" : text;
}

std::string leaf_text(const detail::KernelNode& leaf) {
  if (leaf.family == detail::Family::scale) return value_text(leaf.values[0]);
  std::vector<std::string> arguments;
  for (std::size_t i = 0; i < leaf.settings.size(); ++i) {
    arguments.push_back(fmt::format("{}={}", leaf.spec->settings[i].name, leaf.settings[i]));
  }
  for (std::size_t i = 0; i < leaf.values.size(); ++i) {
    if (!leaf.values[i].is_given() && !leaf.values[i].is_fixed()) continue;
    arguments.push_back(leaf.spec->parameters[i].name + "=" + value_text(leaf.values[i]));
  }
  if (!leaf.dims.empty()) arguments.push_back(fmt::format("dims=[{}]", fmt::join(leaf.dims, ", ")));
  if (leaf.derivative) arguments.push_back(fmt::format("derivative={}", *leaf.derivative));
  if (leaf.radius) arguments.push_back(fmt::format("radius={}", *leaf.radius));
  return fmt::format("{}({})", leaf.spec->name, fmt::join(arguments, ", "));
}

std::string node_text(const detail::KernelNode& node) {
  if (node.spec != nullptr) return leaf_text(node);
  std::string text;
  for (const detail::NodePtr& child : node.children) {
    if (!text.empty()) text += node.family == detail::Family::sum ? " + " : " * ";
    text += child->family == detail::Family::sum ? '(' + node_text(*child) + ')' : node_text(*child);
  }
  return text;
}

}  // namespace

std::string Kernel::to_string() const { return node_text(*state_); }

}  // namespace krig

#pragma once

// The kernel tree. One table describes the leaves, so parsing, printing and naming need no case for each.

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/access.hpp"
#include "krig/kernel.hpp"

namespace krig {
struct CustomFunctions;
}

namespace krig::detail {

inline constexpr std::size_t kMaxKernelText = 1 << 22;
inline constexpr int kMaxKernelDepth = 64;
inline constexpr int kMaxKernelLeaves = 4096;
inline constexpr int kMaxKernelTerms = 1024;  // Once products of sums are expanded
inline constexpr int kMaxColumns = 100000;

enum class Family {
  sum,
  product,
  scale,
  rbf,
  matern,
  rq,
  periodic,
  linear,
  polynomial,
  constant,
  cosine,
  wendland,
  white,
  categorical,
  coregional,
  custom
};

// What a parameter means, which decides its range, its first guess and its default prior.
enum class Role { variance, lengthscale, period, shape, offset, loading, kappa, positive, real, angle };

struct ParameterSpec {
  std::string name;
  Role role;
  bool may_be_list = false;
};

// A number that is part of the kernel's structure and is never learned.
struct SettingSpec {
  std::string name;
  double fallback;
  double lowest;
  double highest;
  bool is_integer = true;
};

struct LeafSpec {
  Family family;
  std::string name;
  std::vector<SettingSpec> settings{};
  std::vector<ParameterSpec> parameters{};
  std::shared_ptr<const CustomFunctions> custom{};
};

// Specs live until the process ends. Null if no built-in or registered kernel has that name.
const LeafSpec* find_leaf_spec(std::string_view name);
const LeafSpec& leaf_spec(Family family);
const LeafSpec& register_leaf_spec(LeafSpec spec);
std::string known_kernel_names();
constexpr bool is_name_character(char c, bool is_first) {
  return c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (!is_first && c >= '0' && c <= '9');
}

struct KernelNode;
using NodePtr = std::shared_ptr<const KernelNode>;

struct KernelNode {
  Family family;
  const LeafSpec* spec = nullptr;  // Null for a sum or a product
  std::vector<double> settings{};
  std::vector<Value>
      values{};  // Of the spec's parameters, but of an angle, which is last, only if it is given
  std::vector<int> dims{};
  std::optional<int> derivative{};
  std::optional<double> radius{};
  std::vector<NodePtr> children{};
  int depth = 1;
  int leaves = 1;
  int terms = 1;
};

inline bool has_angle(const KernelNode& leaf) {
  return !leaf.values.empty() && leaf.spec->parameters[leaf.values.size() - 1].role == Role::angle;
}
// Whether its distance mixes the columns.
inline bool has_geometry(const KernelNode* leaf) { return leaf->radius || has_angle(*leaf); }

// These check what they are given, and throw InvalidArgument.
NodePtr make_leaf(KernelNode leaf);
NodePtr make_scale(const Value& variance);
// Nested sums, and nested products, are flattened.
NodePtr make_branch(Family family, const std::vector<NodePtr>& children);

inline const NodePtr& root_of(const Kernel& kernel) { return Access::state(kernel); }
inline Kernel kernel_of(NodePtr root) { return Access::wrap<Kernel>(std::move(root)); }

// From left to right.
std::vector<const KernelNode*> leaves_of(const Kernel& kernel);
// Whether a leaf confines its term to the higher levels of multi_fidelity().
inline bool is_fidelity_difference(const KernelNode& leaf) {
  return leaf.family == Family::coregional && leaf.settings[1] == 1 && leaf.values[0].is_fixed() &&
         leaf.values[1].is_fixed() && leaf.values[0].numbers().front() == 0;
}
inline bool has_fidelities(const Kernel& kernel) {
  return std::ranges::any_of(leaves_of(kernel),
                             [](const KernelNode* leaf) { return is_fidelity_difference(*leaf); });
}
// The kernel with each leaf replaced by change(leaf).
Kernel with_leaves(const Kernel& kernel, const std::function<NodePtr(const KernelNode&)>& change);
// The kernel with each leaf's values replaced by change(number of the leaf, leaf).
Kernel with_values(const Kernel& kernel,
                   const std::function<std::vector<Value>(std::size_t, const KernelNode&)>& change);
// The expansion into a sum of products: for each term, the numbers of its leaves.
std::vector<std::vector<int>> terms_of(const Kernel& kernel);
// `value` with other numbers, a list or not and fixed or not as before.
Value with_numbers(const Value& value, std::vector<double> numbers);
// Adds an entry for each number of the value: `name`, or `name[i]` for a list.
void append_parameters(const std::string& name, const Value& value, Parameters& parameters);

}  // namespace krig::detail

#include "krig/custom_kernel.hpp"

#include <fmt/core.h>

#include <set>

#include "kernels/node.hpp"
#include "krig/errors.hpp"

namespace krig {
namespace {

void check_identifier(const std::string& name) {
  bool is_valid = !name.empty();
  for (std::size_t i = 0; i < name.size(); ++i)
    is_valid = is_valid && detail::is_name_character(name[i], i == 0);
  if (!is_valid) throw InvalidArgument(fmt::format("'{}' is not a name: use letters, digits and _", name));
}

}  // namespace

Kernel register_kernel(const std::string& name, const CustomFunctions& functions,
                       const std::vector<CustomParameter>& parameters, const std::vector<int>& dims) {
  check_identifier(name);
  if (functions.on_cpu == nullptr) throw InvalidArgument(name + ": the function for the CPU is missing");
  if (parameters.size() > kMaxCustomParameters) {
    throw InvalidArgument(fmt::format("{} has more than {} parameters", name, kMaxCustomParameters));
  }
  detail::LeafSpec spec{detail::Family::custom, name, {}, {}, std::make_shared<CustomFunctions>(functions)};
  detail::KernelNode leaf{.family = detail::Family::custom, .spec = &spec, .dims = dims};
  std::set<std::string> taken{"dims"};
  for (const CustomParameter& parameter : parameters) {
    check_identifier(parameter.name);
    if (!taken.insert(parameter.name).second) {
      throw InvalidArgument(fmt::format("{}: the parameter name '{}' is taken", name, parameter.name));
    }
    spec.parameters.push_back(
        {parameter.name, parameter.positive ? detail::Role::positive : detail::Role::real});
    leaf.values.push_back(parameter.value);
  }
  detail::make_leaf(leaf);  // Checks the values before anything is registered
  leaf.spec = &detail::register_leaf_spec(spec);
  return detail::kernel_of(detail::make_leaf(std::move(leaf)));
}

}  // namespace krig

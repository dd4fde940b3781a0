#include <algorithm>
#include <deque>
#include <mutex>

#include "core/locks.hpp"
#include "kernels/matern_table.hpp"
#include "kernels/node.hpp"
#include "krig/errors.hpp"

namespace krig::detail {
namespace {

struct SpecRegistry {
  std::deque<LeafSpec> specs;  // A later one hides an earlier one of the same name
};

SpecRegistry& spec_registry() {
  const ParameterSpec lengthscale{"lengthscale", Role::lengthscale, true};
  const ParameterSpec unitless_lengthscale{"lengthscale", Role::shape, true};
  const ParameterSpec period{"period", Role::period, true};
  const ParameterSpec angle{"angle", Role::angle, true};
  static auto* registry = new SpecRegistry{
      {{Family::scale, "", {}, {{"variance", Role::variance}}},
       {Family::rbf, "rbf", {}, {lengthscale, angle}},
       {Family::matern, "matern", {{"nu", 2.5, 0.01, kLargestNu, false}}, {lengthscale, angle}},
       {Family::rq, "rq", {}, {lengthscale, {"alpha", Role::shape}, angle}},
       {Family::periodic, "periodic", {}, {unitless_lengthscale, period}},
       {Family::linear, "linear"},
       {Family::polynomial, "polynomial", {{"degree", 2, 1, 64}}, {{"offset", Role::offset}}},
       {Family::constant, "constant", {}, {{"value", Role::variance}}},
       {Family::cosine, "cosine", {}, {period}},
       {Family::wendland, "wendland", {{"smoothness", 2, 0, 3}}, {lengthscale}},
       {Family::white, "white"},
       {Family::categorical, "categorical", {}, {unitless_lengthscale}},
       {Family::coregional,
        "coregional",
        {{"outputs", 2, 1, 256}, {"rank", 1, 0, 256}},
        {{"w", Role::loading, true}, {"kappa", Role::kappa, true}}}}};
  return *registry;
}

}  // namespace

const LeafSpec* find_leaf_spec(std::string_view name) {
  SpecRegistry& registry = spec_registry();
  const std::lock_guard lock(registry_mutex());
  const auto found = std::find_if(registry.specs.rbegin(), registry.specs.rend(),
                                  [&](const LeafSpec& spec) { return spec.name == name; });
  return found == registry.specs.rend() ? nullptr : &*found;
}

const LeafSpec& leaf_spec(Family family) {
  SpecRegistry& registry = spec_registry();
  const std::lock_guard lock(registry_mutex());
  return *std::ranges::find(registry.specs, family, &LeafSpec::family);
}

const LeafSpec& register_leaf_spec(LeafSpec spec) {
  const LeafSpec* earlier = find_leaf_spec(spec.name);
  if ((earlier != nullptr && earlier->family != Family::custom) || spec.name == "spectral_mixture" ||
      spec.name == "fixed" || spec.name == "auto") {
    throw InvalidArgument("the kernel name '" + spec.name + "' is built in");
  }
  SpecRegistry& registry = spec_registry();
  const std::lock_guard lock(registry_mutex());
  return registry.specs.emplace_back(std::move(spec));
}

std::string known_kernel_names() {
  SpecRegistry& registry = spec_registry();
  const std::lock_guard lock(registry_mutex());
  std::string names;
  for (const LeafSpec& spec : registry.specs) {
    if (!spec.name.empty()) names += spec.name + ", ";
  }
  return names + "spectral_mixture";
}

}  // namespace krig::detail

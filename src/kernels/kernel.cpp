#include "krig/kernel.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numbers>
#include <utility>

#include "kernels/node.hpp"
#include "krig/errors.hpp"

namespace krig {

using detail::Family;
using detail::kernel_of;
using detail::KernelNode;
using detail::make_branch;
using detail::root_of;

namespace {

Kernel leaf_kernel(Family family, std::vector<double> settings, std::vector<Value> values,
                   std::vector<int> dims = {}, std::optional<int> derivative = {},
                   std::optional<double> radius = {}) {
  return kernel_of(detail::make_leaf({family, &detail::leaf_spec(family), std::move(settings),
                                      std::move(values), std::move(dims), derivative, radius}));
}

// One component's share of a spectral mixture's list, each number v turned into 1 / (unit v) if there is a
// unit.
Value component_of(const char* name, const Value& all, int component, int components, double unit) {
  const std::size_t count = all.numbers().size() / components;
  if (count * components != all.numbers().size()) {
    throw InvalidArgument(fmt::format("spectral_mixture.{} has {} numbers, which {} components cannot share",
                                      name, all.numbers().size(), components));
  }
  std::vector<double> numbers;
  for (std::size_t i = 0; i < count; ++i) {
    const double number = all.numbers()[component * count + i];
    if (!(number > 0))
      throw InvalidArgument(fmt::format("spectral_mixture.{} must be above 0, but is {}", name, number));
    numbers.push_back(unit == 0 ? number : 1 / (unit * number));
  }
  return detail::with_numbers(all.is_fixed() ? fixed({}) : Value(), std::move(numbers));
}

}  // namespace

double Parameters::value(std::string_view name) const {
  // One number and a list of one answer to both spellings.
  const std::string stem(name.ends_with("[0]") ? name.substr(0, name.size() - 3) : name);
  const auto find = [&](const std::string& text) { return std::ranges::find(*this, text, &Parameter::name); };
  if (const auto found = find(stem); found != end()) return found->value;
  if (const auto found = find(stem + "[0]");
      found != end() && (stem != name || find(stem + "[1]") == end())) {
    return found->value;
  }
  std::string names;
  for (std::size_t i = 0; i < std::min<std::size_t>(size(), 40); ++i)
    names += (i > 0 ? ", " : "") + (*this)[i].name;
  throw InvalidArgument(fmt::format("there is no parameter '{}'; there are {}", name, names));
}

Parameters Kernel::parameters() const {
  Parameters result;
  std::map<std::string, int> seen;
  for (const KernelNode* leaf : detail::leaves_of(*this)) {
    const int count = ++seen[leaf->spec->name];
    const std::string suffix = count > 1 ? fmt::format("_{}", count) : "";
    for (std::size_t i = 0; i < leaf->values.size(); ++i) {
      const std::string& name = leaf->spec->parameters[i].name;
      detail::append_parameters(
          leaf->family == Family::scale ? name + suffix : leaf->spec->name + suffix + "." + name,
          leaf->values[i], result);
    }
  }
  return result;
}

Kernel Kernel::with_parameters(const std::vector<double>& values) const {
  if (const std::size_t count = parameters().size(); count != values.size()) {
    throw InvalidArgument(
        fmt::format("values has {} numbers, but the kernel has {} parameters", values.size(), count));
  }
  auto next = values.begin();
  return detail::with_values(*this, [&](std::size_t, const KernelNode& leaf) {
    std::vector<Value> changed;
    for (const Value& value : leaf.values) {
      const auto first = std::exchange(next, next + std::ssize(value.numbers()));
      changed.push_back(detail::with_numbers(value, {first, next}));
    }
    return changed;
  });
}

std::vector<Kernel> Kernel::terms() const {
  const std::vector<const KernelNode*> leaves = detail::leaves_of(*this);
  std::vector<Kernel> result;
  for (const std::vector<int>& term : detail::terms_of(*this)) {
    std::vector<detail::NodePtr> factors;
    factors.reserve(term.size());
    for (const int number : term) factors.push_back(detail::make_leaf(*leaves[number]));
    result.push_back(kernel_of(make_branch(Family::product, factors)));
  }
  return result;
}

Kernel operator+(const Kernel& left, const Kernel& right) {
  return kernel_of(make_branch(Family::sum, {root_of(left), root_of(right)}));
}
Kernel operator*(const Kernel& left, const Kernel& right) {
  return kernel_of(make_branch(Family::product, {root_of(left), root_of(right)}));
}
Kernel operator*(const Value& variance, const Kernel& kernel) {
  return kernel_of(detail::make_scale(variance)) * kernel;
}
Kernel operator*(const Kernel& kernel, const Value& variance) {
  return kernel * kernel_of(detail::make_scale(variance));
}

Kernel rbf(const RbfArguments& a) {
  return leaf_kernel(Family::rbf, {}, {a.lengthscale, a.angle}, a.dims, a.derivative, a.radius);
}
Kernel matern(const MaternArguments& a) {
  return leaf_kernel(Family::matern, {a.nu}, {a.lengthscale, a.angle}, a.dims, a.derivative, a.radius);
}
Kernel rq(const RqArguments& a) {
  return leaf_kernel(Family::rq, {}, {a.lengthscale, a.alpha, a.angle}, a.dims, {}, a.radius);
}
Kernel periodic(const PeriodicArguments& a) {
  return leaf_kernel(Family::periodic, {}, {a.lengthscale, a.period}, a.dims);
}
Kernel linear(const LinearArguments& a) { return leaf_kernel(Family::linear, {}, {}, a.dims); }
Kernel polynomial(const PolynomialArguments& a) {
  return leaf_kernel(Family::polynomial, {static_cast<double>(a.degree)}, {a.offset}, a.dims);
}
Kernel constant(const ConstantArguments& a) { return leaf_kernel(Family::constant, {}, {a.value}); }
Kernel cosine(const CosineArguments& a) { return leaf_kernel(Family::cosine, {}, {a.period}, a.dims); }
Kernel wendland(const WendlandArguments& a) {
  return leaf_kernel(Family::wendland, {static_cast<double>(a.smoothness)}, {a.lengthscale}, a.dims);
}
Kernel white(const WhiteArguments& a) { return leaf_kernel(Family::white, {}, {}, a.dims); }
Kernel categorical(const CategoricalArguments& a) {
  return leaf_kernel(Family::categorical, {}, {a.lengthscale}, a.dims);
}
Kernel coregional(const CoregionalArguments& a) {
  return leaf_kernel(Family::coregional, {static_cast<double>(a.outputs), static_cast<double>(a.rank)},
                     {a.w, a.kappa}, a.dims);
}

// exp(−2π²τ²σ²) cos(2πτμ) has lengthscale 1 / (2πσ) and period 1 / μ.
Kernel spectral_mixture(const SpectralMixtureArguments& a) {
  if (a.components < 1 || a.components > detail::kMaxKernelTerms) {
    throw InvalidArgument(fmt::format("spectral_mixture: components must be a whole number from 1 to {}",
                                      detail::kMaxKernelTerms));
  }
  std::vector<detail::NodePtr> terms;
  for (int i = 0; i < a.components; ++i) {
    const Value weight = component_of("weight", a.weight, i, a.components, 0);
    const Value lengthscale = component_of("bandwidth", a.bandwidth, i, a.components, 2 * std::numbers::pi);
    const Value period = component_of("frequency", a.frequency, i, a.components, 1);
    terms.push_back(root_of(weight * rbf({lengthscale, a.dims}) * cosine({period, a.dims})));
  }
  return kernel_of(make_branch(Family::sum, terms));
}

}  // namespace krig

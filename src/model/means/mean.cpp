#include "krig/mean.hpp"

#include <cmath>
#include <map>
#include <mutex>

#include "core/locks.hpp"
#include "krig/errors.hpp"

namespace krig {
namespace {

std::map<std::string, MeanFunction>& mean_registry() {
  static auto* registry = new std::map<std::string, MeanFunction>;
  return *registry;
}

}  // namespace

Mean Mean::constant(Value value) {
  for (const double number : value.numbers()) {
    if (!std::isfinite(number)) throw InvalidArgument("a constant mean must be finite");
  }
  Mean mean(Kind::constant);
  mean.value_ = std::move(value);
  return mean;
}

Mean Mean::with_exposure(int column) const {
  if (column < 0) throw InvalidArgument("the exposure's column cannot be negative");
  Mean mean = *this;
  mean.exposure_ = column;
  return mean;
}

Mean Mean::function(const std::string& name, MeanFunction function) {
  if (name.empty() || !function.value) throw InvalidArgument("a mean function needs a name and a value");
  Mean mean(Kind::function);
  mean.name_ = name;
  mean.function_ = function;
  const std::lock_guard lock(detail::registry_mutex());
  // The old one is destroyed after the lock is released, since that may run a user's code.
  std::swap(mean_registry()[name], function);
  return mean;
}

Mean Mean::function(const std::string& name) {
  const std::lock_guard lock(detail::registry_mutex());
  const auto found = mean_registry().find(name);
  if (found == mean_registry().end()) {
    throw Unsupported("the mean function '" + name +
                      "' is not registered; call Mean::function(name, function) first");
  }
  Mean mean(Kind::function);
  mean.name_ = name;
  mean.function_ = found->second;
  return mean;
}

}  // namespace krig

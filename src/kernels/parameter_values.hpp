#pragma once

#include "krig/kernel.hpp"
#include "krig/matrix.hpp"

namespace krig::detail {

inline Vector values_of(const Parameters& parameters) {
  return Vector::NullaryExpr(std::ssize(parameters), [&](Index i) { return parameters[i].value; });
}

}  // namespace krig::detail

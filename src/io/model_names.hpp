#pragma once

// The names that model files and the command line give to likelihoods and means.

#include <array>
#include <string>
#include <string_view>

#include "krig/errors.hpp"
#include "krig/likelihood.hpp"
#include "krig/mean.hpp"
#include "model/likelihoods/family.hpp"

namespace krig::detail {

// In the order of Mean::Kind.
inline constexpr std::array<std::string_view, 6> mean_names{"auto",   "zero",      "constant",
                                                            "linear", "quadratic", "function"};

inline std::string name_of(Likelihood::Kind kind) { return std::string(family_of(kind).name()); }
inline std::string name_of(Mean::Kind kind) {
  return std::string(mean_names.at(static_cast<std::size_t>(kind)));
}

// It throws Unsupported for a name that is not listed, and InvalidArgument for a value out of range.
inline Mean mean_named(const std::string& name, Value value = {}, const std::string& function = {}) {
  if (name == "zero") return Mean::zero();
  if (name == "constant") return Mean::constant(std::move(value));
  if (name == "linear") return Mean::linear();
  if (name == "quadratic") return Mean::quadratic();
  if (name == "function") return Mean::function(function);
  throw Unsupported("this krig has no mean '" + name + "'");
}

}  // namespace krig::detail

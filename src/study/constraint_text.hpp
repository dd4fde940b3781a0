#pragma once

// Constraints as users write them. These throw InvalidArgument, quoting the text.

#include <string>

#include "acquisition/polytope.hpp"
#include "krig/space.hpp"

namespace krig::detail {

// Sums of multiples of the variables, compared by <=, >=, <, > or =, perhaps in a chain.
std::vector<Inequality> parse_constraint(const std::string& text, const std::vector<Variable>& variables);

// One name, compared with one number or between two.
struct Limit {
  std::string name;
  Bounds bounds;
};
Limit parse_limit(const std::string& text);

}  // namespace krig::detail

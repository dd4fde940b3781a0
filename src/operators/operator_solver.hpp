#pragma once

// How an operator is factorised. The results may keep a reference to the node.

#include "operators/operator_node.hpp"

namespace krig::detail {

// By its structure if it has any, and otherwise one of the two below.
FactorisedPtr solver_for(const OperatorNode& node);
FactorisedPtr dense_solver(const OperatorNode& node);
FactorisedPtr iterative_solver(const OperatorNode& node);
// For a node whose factorisation failed at this pivot.
FactorisedPtr singular_solver(const OperatorNode& node, Size pivot);

// Whether a dense matrix of its size takes at most half of the back end's memory.
bool fits_in_memory(const Backend& backend, Size size, Size bytes_for_entry);

[[noreturn]] void throw_singular_operator(Size pivot);

}  // namespace krig::detail

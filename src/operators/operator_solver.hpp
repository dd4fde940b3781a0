#pragma once

#include "operators/operator_node.hpp"

namespace krig::detail {

// What an operator needs of its factorisation. It may keep a reference to the node. Only its use throws
// NotPositiveDefinite, not its making.
class OperatorSolver {
 public:
  virtual ~OperatorSolver() = default;

  virtual bool is_iterative() const { return false; }
  // In b's precision.
  virtual DeviceMatrix solve(const View& b, const ProgressCallback& progress) const = 0;
  virtual LogDeterminant log_determinant(const ProgressCallback& progress) const = 0;
  // n × 1, float64.
  virtual DeviceMatrix inverse_diagonal() const = 0;
  // R z for an n × n root. Solvers that use structure have none, since the nodes' own roots keep it.
  virtual DeviceMatrix root_times(const View& z, const ProgressCallback& progress) const;
};

using SolverPtr = std::shared_ptr<const OperatorSolver>;

// By its structure if it has any, and otherwise one of the two below.
SolverPtr solver_for(const OperatorNode& node);
SolverPtr dense_solver(const OperatorNode& node);
SolverPtr iterative_solver(const OperatorNode& node);

[[noreturn]] void throw_singular_operator(Size pivot);

}  // namespace krig::detail

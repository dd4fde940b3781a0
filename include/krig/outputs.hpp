#pragma once

// Several outputs, and derivatives, are rows of one data set, told apart by an index column.

#include "krig/export.hpp"
#include "krig/kernel.hpp"
#include "krig/matrix.hpp"

namespace krig {

struct StackedOutputs {
  Matrix x;  ///< The inputs, and then the index column
  Vector y;
};

/// A row for each entry of y (n × outputs) that is not NaN, the output varying fastest. x: n × d.
/// For derivatives, y is the values and then the gradient, n × (1 + d). Throws InvalidArgument.
KRIG_API StackedOutputs stack_outputs(const MatrixRef& x, const MatrixRef& y);

/// x (m × d) with an index column that asks for one output or derivative.
KRIG_API Matrix at_output(const MatrixRef& x, int output);

/// The autoregressive kernel of Kennedy and O'Hagan, for outputs that are one function at rising fidelity.
/// Each level is a learned multiple of those below, plus a difference with its own copy of `kernel`. There
/// are from 2 to 16 levels. Throws InvalidArgument.
KRIG_API Kernel multi_fidelity(int levels, const Kernel& kernel = rbf());

}  // namespace krig

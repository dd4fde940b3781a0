#pragma once

#include <vector>

#include "solvers/kernel_operator.hpp"
#include "solvers/row_split.hpp"

namespace krig::detail {

// U with U Uᵀ ⪯ K: the Nyström approximation from the rows `pivots`.
struct PivotedCholesky {
  DeviceMatrix storage;  // This process's rows of U, in its first columns
  std::vector<Size> pivots;
  Vector remainder;  // diag(K − U Uᵀ), for all rows

  View factor() const { return storage.col_range(0, std::ssize(pivots)); }
};

struct PivotSettings {
  Size rank = 0;      // At most
  double enough = 1;  // It stops early once Σ remainder / noise is below this
  std::uint64_t seed = 0;
  std::vector<Size> pivots{};  // If there are any, it takes exactly these, and is smooth in the parameters
  ProgressCallback progress{};
};

// Draws pivots in blocks, each row with a probability in proportion to remainder / noise, in O(n rank²).
// The operator's features are float64, and its own noise plays no part. prior = diag(K).
PivotedCholesky pivoted_cholesky(const KernelOperator& kernel, const Vector& prior, const Vector& noise,
                                 const RowSplit& rows, const PivotSettings& settings);

}  // namespace krig::detail

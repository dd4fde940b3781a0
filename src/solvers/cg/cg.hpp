#pragma once

// Preconditioned conjugate gradients for A x = b. The columns of b share each product, and are otherwise
// independent. Matrices are float64 and hold this process's rows.

#include <functional>
#include <string>

#include "solvers/cg/lanczos.hpp"
#include "solvers/cg/preconditioner.hpp"

namespace krig::detail {

// Where one column stands, with r = b − A x.
struct CgState {
  double squared = 0;         // rᵀr
  double preconditioned = 0;  // rᵀP⁻¹r
  double by_noise = 0;        // rᵀD⁻¹r
  double energy = 0;          // 2 bᵀx − xᵀA x, which is at most bᵀA⁻¹b
  double error = 0;           // A bound on what `energy` lacks: on (x − A⁻¹b)ᵀA(x − A⁻¹b)
};

// A column's squared error as a multiple of what is allowed, so that 1 or less will do.
using CgGoal = std::function<double(Size column, const CgState& state)>;
// For a goal: error / allowed, where no error at all is always allowed.
double error_ratio(double error, double allowed);

struct CgSystem {
  const Operator& exact;
  const Operator* quick;  // Null, or A with float32 entries, used for as long as it makes progress
  const Preconditioner& preconditioner;
  const RowSplit& rows;
};

struct CgRequest {
  CgGoal goal;
  Size max_iterations = 0;
  Size warm_columns = 0;     // The first columns of x hold a guess; the others start from 0
  Size lanczos_columns = 0;  // The last columns report their recurrence, for P⁻¹A from P⁻¹b
  ProgressCallback progress{};
};

struct CgColumn {
  CgState state;  // From an exact product
  double excess = 0;
  double right_side = 0;  // bᵀb
  Tridiagonal lanczos;
};

struct CgResult {
  std::vector<CgColumn> columns;
  Size iterations = 0;
  bool hit_limit = false;

  bool converged() const;
  // |r| / |b| of a column.
  double residual(Size column) const;
  // Why it has not converged, with the worst residual and a remedy. `what` names what was solved for.
  std::string failure(const std::string& what) const;
  // Throws that as NotConverged.
  void require(const std::string& what) const;
};

// Every column is judged by its true residual. Throws InvalidArgument if A overflows, and Cancelled.
CgResult solve_by_cg(const CgSystem& system, const View& b, const View& x, const CgRequest& request);

}  // namespace krig::detail

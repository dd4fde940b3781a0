#pragma once

#include <vector>

#include "solvers/operator.hpp"

namespace krig::detail {

// The matrix T of a Lanczos recurrence.
struct Tridiagonal {
  std::vector<double> diagonal;
  std::vector<double> off_diagonal;  // Entry k joins rows k and k + 1; a last one is ignored
};

// e₁ᵀ log(T) e₁, for a positive definite T.
double log_quadrature(const Tridiagonal& t);

// A^½ v with the symmetric root, for float64 v (n × c), which the operator must accept. It stops once
// further steps change a column by less than `tolerance` of its norm, and stores no basis: it runs the
// recurrence twice. Throws NotConverged.
DeviceMatrix root_times(const Operator& a, const View& v, double tolerance, Size max_steps);

}  // namespace krig::detail

#pragma once

// Operators beside their dense twins: the same matrices from plain formulas, as functions of the parameters.

#include <functional>
#include <string>
#include <vector>

#include "krig/operators.hpp"

namespace krig::test {

struct Twin {
  CovarianceOperator op;
  Vector parameters;
  std::function<Matrix(const Vector&)> formula;
  // Makes a change of the parameters one that the operator accepts.
  std::function<Vector(const Vector&)> admissible = [](const Vector& change) { return change; };

  Matrix dense() const { return formula(parameters); }
};

struct TwinCase {
  std::string name;
  Twin twin;
};

// Every kind of operator, and each route to a solve, with every dimension at 0, 1 and odd sizes.
std::vector<TwinCase> twin_cases(const Options& options);

Matrix seeded_normal(Index rows, Index cols, unsigned seed);
Matrix times(const Matrix& a, const Matrix& b);
double largest(const Matrix& a);

// By Gauss–Jordan elimination in long double.
struct DenseInverse {
  explicit DenseInverse(const Matrix& a);

  bool exists = true;
  Matrix inverse;
  double log_determinant = 0;
  double condition = 1;
};

}  // namespace krig::test

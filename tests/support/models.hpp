#pragma once

// Models of every kind with Gaussian noise, for property tests.

#include "support/cases.hpp"

namespace krig::test {

struct Model {
  std::string name;
  GP gp;
  Index columns = 2;
  int labels = 0;  // If above 0, the last column is one of this many whole numbers

  Matrix points(Index rows, unsigned seed) const;
  // The gradient of f by the points, by differences; 0 for labels.
  Matrix differences_by_points(const std::function<double(const Matrix&)>& f, const Matrix& x) const;
};

std::vector<Model> gaussian_models();
// The model with other numbers, in the order of Posterior::parameters().
GP with_parameter_values(const GP& gp, const Vector& values);

}  // namespace krig::test

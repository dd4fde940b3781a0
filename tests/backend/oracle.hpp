#pragma once

// What the back-end operations should give, in long double and from textbook formulas.

#include <gtest/gtest.h>

#include <functional>

#include "backend/programs.hpp"

namespace krig::test {

// A sum, with the size of its terms, which bounds the rounding error that a back end may make.
struct Expected {
  Expected(Size height, Size width) : value(height, width), size(height, width) {}
  HostMatrix value;
  HostMatrix size;
};

// Whether |actual − value| ≤ units × ε × size everywhere. Entries whose size is NaN are not compared.
::testing::AssertionResult within(const HostMatrix& actual, const Expected& expected, Real real,
                                  double units);

HostMatrix transposed(const HostMatrix& a, Size batch = 1);
// alpha a b + beta c for each item; c may be left out.
Expected expected_product(double alpha, const HostMatrix& a, const HostMatrix& b, Size batch = 1,
                          double beta = 0, const HostMatrix& c = {});

long double kernel_value(const KernelCase& kernel, const HostMatrix& a, Size i, const HostMatrix& b, Size j);
Expected expected_kernel(const KernelCase& kernel, const HostMatrix& a, const HostMatrix& b, Size batch = 1);

struct ExpectedGradients {
  Expected slots;
  Expected points;
};
// Both contractions, with slopes by the complex-step method.
ExpectedGradients expected_gradients(const KernelCase& kernel, const HostMatrix& a, const HostMatrix& b,
                                     const Expected& weights);

// Runs `check` in both precisions with each instruction set that this machine has.
void on_every_simd_target(const std::function<void(Real)>& check);

}  // namespace krig::test

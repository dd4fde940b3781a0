#pragma once

#include <vector>

#include "core/random.hpp"
#include "kernels/lowering.hpp"

namespace krig::detail {

// A random function whose covariance is exactly a kernel, on the host. For each term it is a sum of random
// features, each the product of one independent feature for every factor:
//   amplitude × cos(ω·z + phase) × Π (w·z + offset) × Π sign(label).
class PriorPath {
 public:
  // It keeps a reference to the kernel. Throws Unsupported.
  PriorPath(const LoweredKernel& kernel, Index features, Random& random);

  // Adds the values at x (m × d) to `value` (m × 1), and their slopes to `by_x` (m × d) unless it is null.
  void add(const MatrixRef& x, Eigen::Ref<Vector> value, Matrix* by_x) const;

 private:
  // A linear function of the kernel's features from `first` on, with a column for each random feature.
  struct Form {
    int first;
    Matrix weights;
    Vector offsets;
  };
  // A sign for each distinct value of those features, or 1 where the key is 0.
  struct Label {
    int first;
    int count;
    std::vector<std::uint64_t> keys;
  };
  struct RandomTerm {
    Vector amplitudes{};
    Vector phases{};
    std::vector<Form> waves{};
    std::vector<Form> lines{};
    std::vector<Label> labels{};
  };

  void draw_term(double coefficient, std::span<const Factor> factors, Index features, Random& random);
  Form draw_outputs(const Factor& factor, Index features, Random& random) const;
  // The term at one point's features z, or its derivative by a column if that is at least 0.
  double evaluate(const RandomTerm& term, const Vector& z, int derivative, Vector* by_z) const;
  int derivative_of(const MatrixRef& x, Index row) const;

  const LoweredKernel* kernel_;
  std::vector<RandomTerm> terms_;
};

}  // namespace krig::detail

#include "krig/outputs.hpp"

#include "core/checks.hpp"
#include "core/memory_error.hpp"

namespace krig {

StackedOutputs stack_outputs(const MatrixRef& x, const MatrixRef& y) {
  return detail::guarded([&] {
    detail::check_finite("x", x);
    detail::check_matrix("y", Matrix(y.array().isNaN().select(0, y)), x.rows(), detail::kAnySize);
    const Index count = y.size() - y.array().isNaN().count();
    StackedOutputs result{Matrix(count, x.cols() + 1), Vector(count)};
    Index row = 0;
    for (Index i = 0; i < y.rows(); ++i) {
      for (Index output = 0; output < y.cols(); ++output) {
        if (std::isnan(y(i, output))) continue;
        result.x.row(row).head(x.cols()) = x.row(i);
        result.x(row, x.cols()) = static_cast<double>(output);
        result.y(row++) = y(i, output);
      }
    }
    return result;
  });
}

Matrix at_output(const MatrixRef& x, int output) {
  if (output < 0) throw InvalidArgument("output must be at least 0");
  return detail::guarded([&] {
    Matrix result = Matrix::Constant(x.rows(), x.cols() + 1, output);
    result.leftCols(x.cols()) = x;
    return result;
  });
}

// A level's difference reaches the levels from its own up, each through a loading.
Kernel multi_fidelity(int levels, const Kernel& kernel) {
  constexpr int kMostLevels = 16;
  if (levels < 2 || levels > kMostLevels)
    throw InvalidArgument("multi_fidelity: levels must be from 2 to " + std::to_string(kMostLevels));
  const Value none = fixed(std::vector<double>(levels));
  const Kernel loadings = coregional({.outputs = levels, .rank = 1, .kappa = none});
  Kernel sum = kernel * loadings;
  for (int level = 1; level < levels; ++level) {
    std::vector<double> reached(levels);
    std::fill(reached.begin() + level, reached.end(), 1);
    const Kernel own =
        kernel * coregional({.outputs = levels, .rank = 1, .w = fixed(reached), .kappa = none});
    sum = sum + (level + 1 < levels ? own * loadings : Value() * own);
  }
  return sum;
}

}  // namespace krig

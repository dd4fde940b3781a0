#include "backend/placement.hpp"

#include "core/statistics.hpp"
#include "krig/custom_kernel.hpp"

namespace krig::detail {

std::vector<double> centre_of(const MatrixRef& x) {
  std::vector<double> centre(x.cols());
  for (Index column = 0; x.rows() > 0 && column < x.cols(); ++column)
    centre[column] = median_of(x.col(column));
  return centre;
}

bool lacks_gpu_code(const Kernel& kernel) {
  return std::ranges::any_of(leaves_of(kernel), [](const KernelNode* leaf) {
    return leaf->family == Family::custom && leaf->spec->custom->on_gpu == nullptr;
  });
}

bool suits_float32(double variance) { return variance == 0 || (variance > 1e-16 && variance < 1e16); }

std::string why_not_float32(const LoweredKernel& kernel, double range) {
  if (kernel.has_custom_factors()) return "custom kernels run in float64";
  if (range > kFloatRange) return "the inputs span too many lengthscales or labels for float32";
  double largest_term = 0;
  for (const Term& term : kernel.terms()) largest_term = std::max(largest_term, std::abs(term.coefficient));
  return suits_float32(largest_term) ? "" : "the kernel's variance is too small or too large for float32";
}

}  // namespace krig::detail

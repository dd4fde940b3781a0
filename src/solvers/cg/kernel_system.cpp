#include "solvers/cg/kernel_system.hpp"

#include "backend/tuning.hpp"
#include "core/checks.hpp"

namespace krig::detail {
namespace {

// A GPU's fused product evaluates K again for every 16 columns. For many columns, tiles of K and GEMM cost
// less.
void multiply_by_tiles(const KernelOperator& a, Size first, const View& v, const View& out) {
  constexpr Size kTile = 4096;
  Backend& backend = a.backend();
  multiply_elementwise(backend, a.noise().row_range(first, out.rows), v.row_range(first, out.rows), out);
  for (Size row = 0; row < out.rows; row += kTile) {
    const Size height = std::min(kTile, out.rows - row);
    for (Size col = 0; col < v.rows; col += kTile) {
      const Size width = std::min(kTile, v.rows - col);
      const DeviceMatrix tile =
          a.kernel().matrix(a.features().row_range(first + row, height), a.features().row_range(col, width));
      backend.gemm(1, tile, v.row_range(col, width), 1, out.row_range(row, height));
    }
  }
}

}  // namespace

void KernelSystem::SplitOperator::multiply(const View& v, const View& out) const {
  DeviceMatrix storage;
  const View all = rows_.gather(v, storage);
  if (whole.features().real == Real::f64 && v.cols >= tuning_of(backend()).wide_product_columns) {
    return multiply_by_tiles(whole, rows_.first(), all, out);
  }
  whole.multiply_rows(rows_.first(), all, out);
}

void KernelSystem::SplitOperator::diagonal(const View& out) const {
  KernelOperator(whole.kernel(), rows_.share_of(whole.features()), rows_.share_of(whole.noise()))
      .diagonal(out);
}

KernelSystem::KernelSystem(const DeviceKernel& kernel, const View& features, const View& float32_features,
                           Vector noise, IterativeOptions options, std::uint64_t seed)
    : CgSolver(kernel.backend(), features.rows, std::move(options), seed),
      noise_(std::move(noise)),
      prior_(prior_variances(kernel, features)),
      device_noise_(uploaded(backend(), Real::f64, view_of(noise_))),
      exact_({kernel, features, device_noise_}, rows()) {
  // What steers a solve must have the same bits on every process.
  rows().agree(span_of(noise_));
  rows().agree(span_of(prior_));
  if (rows().least(float32_features.empty() ? 0 : 1) > 0)
    quick_.emplace(KernelOperator(kernel, float32_features, device_noise_), rows());
}

Vector prior_variances(const DeviceKernel& kernel, const View& features) {
  Vector result = kernel_diagonal(kernel, features);
  check_result(result);
  return result;
}

}  // namespace krig::detail

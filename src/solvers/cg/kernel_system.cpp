#include "solvers/cg/kernel_system.hpp"

#include <fmt/core.h>

#include "core/checks.hpp"
#include "core/random.hpp"
#include "krig/errors.hpp"

namespace krig::detail {
namespace {

Matrix probes_for(const CgSystem& system, int count, std::uint64_t seed) {
  // Another stream than the pivots'.
  return Random(~seed).normal(system.rows.total() + system.preconditioner.rank(), count);
}

// A probe's rᵀP⁻¹r starts near n, and the quadrature's error is of the size that it ends at.
double miss_of_probe(const CgState& state) {
  return miss_ratio(state.preconditioned, std::min(0.05, 1e-4 * state.energy));
}

// log |A| = log |P| + tr log(P⁻¹A), and a probe from N(0, P) points in a uniformly random direction there.
Estimate estimate_from(const CgSystem& system, const CgResult& result, int count) {
  const auto probes = static_cast<double>(count);
  Vector traces(count);
  double quadrature_error = 0;
  for (Index j = 0; j < traces.size(); ++j) {
    const CgColumn& column = result.columns[result.columns.size() - traces.size() + j];
    traces(j) = static_cast<double>(system.rows.total()) * log_quadrature(column.lanczos);
    quadrature_error += std::abs(column.state.preconditioned) / probes;
  }
  const double variance = (traces.array() - traces.mean()).square().sum() / (probes - 1);
  return {system.preconditioner.log_determinant() + traces.mean(),
          std::hypot(std::sqrt(variance / probes), quadrature_error)};
}

// A GPU's fused product evaluates K again for every 16 columns. From here on, tiles of K and GEMM cost less.
constexpr Size kWideProduct = 48;

void multiply_by_tiles(const KernelOperator& a, Size first, const View& v, const View& out) {
  constexpr Size kTile = 4096;
  Backend& backend = a.backend();
  backend.combine(1, a.noise().row_range(first, out.rows), v.row_range(first, out.rows), 0, out);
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
  if (backend().device().kind() == Device::Kind::cuda && whole.features().real == Real::f64 &&
      v.cols >= kWideProduct) {
    return multiply_by_tiles(whole, rows_.first(), all, out);
  }
  whole.multiply_rows(rows_.first(), all, out);
}

void KernelSystem::SplitOperator::diagonal(const View& out) const {
  KernelOperator(whole.kernel(), rows_.share_of(whole.features()), rows_.share_of(whole.noise()))
      .diagonal(out);
}

KernelSystem::KernelSystem(const DeviceKernel& kernel, const View& features, const View& quick_features,
                           Vector noise, IterativeOptions options, std::uint64_t seed)
    : options_(std::move(options)),
      seed_(seed),
      rows_(kernel.backend(), features.rows, options_.communicator),
      noise_(std::move(noise)),
      prior_(prior_variances(kernel, features)),
      device_noise_(uploaded(backend(), Real::f64, view_of(noise_))),
      exact_({kernel, features, device_noise_}, rows_) {
  check_iterative_options(options_);
  // What steers a solve must have the same bits on every process.
  rows_.agree(span_of(noise_));
  rows_.agree(span_of(prior_));
  if (rows_.least(quick_features.empty() ? 0 : 1) > 0) {
    quick_.emplace(KernelOperator(kernel, quick_features, device_noise_), rows_);
  }
}

const Preconditioner& KernelSystem::preconditioner(PivotSettings settings) const {
  return preconditioner_.get([&] {
    settings.rank = preconditioner_rank(options_, rows_);
    settings.seed = seed_;
    return Preconditioner(pivoted_cholesky(exact_.whole, prior_, noise_, rows_, settings), prior_, noise_,
                          rows_);
  });
}

CgResult KernelSystem::solve(const View& b, const View& x, CgRequest request) const {
  request.max_iterations = options_.max_iterations;
  return solve_by_cg(parts(request.progress), b, x, request);
}

CgSystem KernelSystem::parts(const ProgressCallback& progress) const {
  return {exact_, quick_ ? &*quick_ : nullptr, preconditioner({.progress = progress}), rows_};
}

// A solve holds eight matrices of this width, and a split one gathers a few with all rows.
Size KernelSystem::block_width() const {
  const Size entries = Size{1} << 22;
  const Size wanted = std::clamp<Size>(entries / std::max<Size>(rows_.total(), 1) / 64 * 64, 128, 512);
  return std::clamp<Size>(affordable_columns(rows_, 0.2) / (5 + 3 * rows_.processes()), 1, wanted);
}

DeviceMatrix KernelSystem::solve(const View& b, double tolerance) const {
  const auto goal = [&](Size, const CgState& state) {
    return miss_ratio(state.squared, tolerance * tolerance);
  };
  return solve_columns(parts(), b, block_width(), {goal, options_.max_iterations});
}

Matrix KernelSystem::draw_probes() const { return probes_for(parts(), options_.probes, seed_); }
double KernelSystem::probe_miss(const CgState& state) const { return miss_of_probe(state); }
Estimate KernelSystem::log_determinant(const CgResult& result) const {
  return estimate_from(parts(), result, options_.probes);
}

Estimate KernelSystem::log_determinant() const {
  return rows_.total() == 0 ? Estimate() : estimate_log_determinant(parts(), options_, seed_, {});
}

DeviceMatrix solve_columns(const CgSystem& system, const View& b, Size width, const CgRequest& request) {
  Backend& backend = system.rows.backend();
  // Columns are scaled on the host, where that cannot underflow.
  Matrix host(b.rows, b.cols);
  download(backend, {{b, view_of(host)}});
  for (Size first = 0; b.rows > 0 && first < b.cols; first += width) {
    auto block = host.middleCols(first, std::min(width, b.cols - first));
    Vector scales(block.cols());
    for (Index j = 0; j < block.cols(); ++j) {
      scales(j) = block.col(j).blueNorm();
      if (scales(j) > 0) block.col(j) /= scales(j);
    }
    const DeviceMatrix x(backend, Real::f64, system.rows.count(), block.cols());
    solve_by_cg(system, uploaded(backend, Real::f64, system.rows.share_of(view_of(block))), x, request)
        .require("a solve");
    block = system.rows.gather_to_host(x) * scales.asDiagonal();
  }
  return uploaded(backend, Real::f64, view_of(host));
}

Estimate estimate_log_determinant(const CgSystem& system, const IterativeOptions& options, std::uint64_t seed,
                                  const ProgressCallback& progress) {
  const DeviceMatrix probes = system.preconditioner.correlate(probes_for(system, options.probes, seed));
  const DeviceMatrix x(system.rows.backend(), Real::f64, probes.rows, probes.cols);
  const CgResult result =
      solve_by_cg(system, probes, x,
                  {.goal = [](Size, const CgState& state) { return miss_of_probe(state); },
                   .max_iterations = options.max_iterations,
                   .lanczos_columns = x.cols,
                   .progress = progress});
  result.require("the log-determinant");
  return estimate_from(system, result, options.probes);
}

Vector prior_variances(const DeviceKernel& kernel, const View& features) {
  Vector result = kernel_diagonal(kernel, features);
  check_result(result);
  return result;
}

void check_iterative_options(const IterativeOptions& options) {
  const auto require = [](bool holds, const char* name, const char* range, auto value) {
    if (!holds) throw InvalidArgument(fmt::format("iterative.{} must be {}, not {}", name, range, value));
  };
  const auto is_positive = [](double value) { return value > 0 && std::isfinite(value); };
  require(is_positive(options.tolerance), "tolerance", "positive and finite", options.tolerance);
  require(is_positive(options.variance_tolerance), "variance_tolerance", "positive and finite",
          options.variance_tolerance);
  require(options.residual_tolerance >= 0 && options.residual_tolerance < 1, "residual_tolerance",
          "at least 0 and below 1", options.residual_tolerance);
  require(options.max_iterations > 0, "max_iterations", "positive", options.max_iterations);
  require(options.preconditioner_rank.value_or(0) >= 0, "preconditioner_rank", "at least 0",
          options.preconditioner_rank.value_or(0));
  require(options.probes >= 2 && options.probes <= 4096, "probes", "from 2 to 4096", options.probes);
}

}  // namespace krig::detail

#include "solvers/cg/cg_solver.hpp"

#include <fmt/core.h>

#include <optional>

#include "backend/matrices.hpp"
#include "core/checks.hpp"
#include "core/random.hpp"

namespace krig::detail {
namespace {

// A float32 operator on float64 vectors. Residuals shrink out of float32's range, so columns are scaled.
class WidenedOperator : public Operator {
 public:
  explicit WidenedOperator(const Operator& narrow)
      : Operator(narrow.backend(), Real::f64, narrow.size()), narrow_(narrow) {}

  void multiply(const View& v, const View& out) const override {
    const DeviceMatrix scales(backend(), Real::f64, v.cols);
    backend().column_dots(1, v, v, 0, scales);
    const Vector norms = downloaded(backend(), scales).cwiseSqrt().cwiseMax(1e-300);
    const DeviceMatrix units(backend(), narrow_.real(), v.rows, v.cols);
    backend().upload(view_of(Vector(norms.cwiseInverse())), scales);
    multiply_elementwise(backend(), v, scales.t(), units);
    backend().upload(view_of(norms), scales);
    multiply_elementwise(backend(), narrow_.times(units), scales.t(), out);
  }
  void diagonal(const View& out) const override {
    const DeviceMatrix own(backend(), narrow_.real(), size());
    narrow_.diagonal(own);
    copy(backend(), own, out);
  }

 private:
  const Operator& narrow_;
};

// Reports each product of a square root.
class WatchedOperator : public Operator {
 public:
  WatchedOperator(const Operator& a, const ProgressCallback& progress)
      : Operator(a.backend(), a.real(), a.size()), a_(a), progress_(progress) {}

  void multiply(const View& v, const View& out) const override {
    ++products_;
    // How many there will be is not known until the end.
    report(progress_,
           {"taking a square root", products_, 1 - std::exp(-static_cast<double>(products_) / 200)});
    a_.multiply(v, out);
  }
  void diagonal(const View& out) const override { a_.diagonal(out); }

 private:
  const Operator& a_;
  const ProgressCallback& progress_;
  mutable Size products_ = 0;
};

}  // namespace

CgSolver::CgSolver(Backend& backend, Size size, IterativeOptions options, std::uint64_t seed)
    : options_(std::move(options)), seed_(seed), rows_(backend, size, options_.communicator) {
  check_iterative_options(options_);
}

// A pivoted Cholesky factor of the kernel, if there is one, and the diagonal of all else.
const Preconditioner& CgSolver::preconditioner(PivotSettings settings) const {
  return preconditioner_.get([&] {
    const Terms a = terms();
    PivotedCholesky factor{{backend(), Real::f64, rows_.count(), 0}, {}, a.prior};
    if (a.kernel != nullptr) {
      settings.rank =
          preconditioner_rank(options_, rows_, float32_matrix() != nullptr ? Real::f32 : Real::f64);
      settings.seed = seed_;
      factor = pivoted_cholesky(*a.kernel, a.prior / a.scale, a.noise / a.scale, rows_, settings);
      if (a.scale != 1) rescale(backend(), std::sqrt(a.scale), factor.factor());
      factor.remainder *= a.scale;
    }
    if (a.diagonal.size() > 0)
      factor.remainder = (factor.remainder + a.diagonal - a.prior - a.noise).cwiseMax(0);
    return Preconditioner(std::move(factor), a.prior, a.noise, rows_);
  });
}

CgResult CgSolver::solve(const View& b, const View& x, CgRequest request) const {
  request.max_iterations = options_.max_iterations;
  const Operator* quick = float32_matrix();
  std::optional<WidenedOperator> widened;
  if (quick != nullptr && quick->real() == Real::f32) quick = &widened.emplace(*quick);
  return solve_by_cg({matrix(), quick, preconditioner({.progress = request.progress}), rows_}, b, x, request);
}

// A solve holds eight matrices of this width, and a split one gathers a few with all rows.
Size CgSolver::block_width() const {
  const Size entries = Size{1} << 22;
  const Size wanted = std::clamp<Size>(entries / std::max<Size>(rows_.total(), 1) / 64 * 64, 128, 512);
  return std::clamp<Size>(affordable_columns(rows_, 0.2) / (5 + 3 * rows_.processes()), 1, wanted);
}

DeviceMatrix CgSolver::solve(const View& b, const ProgressCallback& progress) const {
  constexpr Size kWidth = 128;
  const bool bounds_error = options_.residual_tolerance == 0 && has_true_noise();
  const double tolerance = options_.residual_tolerance > 0 ? options_.residual_tolerance : options_.tolerance;
  const double allowed = tolerance * tolerance;
  const auto goal = [&](Size, const CgState& state) {
    return std::max(state.squared / allowed,
                    bounds_error ? error_ratio(state.error, allowed * state.energy) : 0);
  };
  // Columns are scaled to a norm of 1 on the host, where that cannot underflow.
  Matrix host = downloaded(backend(), b);
  for (Size first = 0; b.rows > 0 && first < b.cols; first += kWidth) {
    auto block = host.middleCols(first, std::min(kWidth, b.cols - first));
    Vector scales(block.cols());
    for (Index j = 0; j < block.cols(); ++j) {
      scales(j) = block.col(j).blueNorm();
      if (scales(j) > 0) block.col(j) /= scales(j);
    }
    const DeviceMatrix x(backend(), Real::f64, rows_.count(), block.cols());
    solve(uploaded(backend(), Real::f64, rows_.share_of(view_of(block))), x,
          {.goal = goal, .progress = progress})
        .require("a solve");
    block = rows_.gather_to_host(x) * scales.asDiagonal();
  }
  return uploaded(backend(), b.real, view_of(host));
}

DeviceMatrix CgSolver::inverse_diagonal() const {
  DeviceMatrix result(backend(), Real::f64, rows_.total());
  for_each_unit_panel(backend(), Real::f64, rows_.total(), [&](Size first, const View& units) {
    backend().column_dots(1, units, solve(units, {}), 0, result.row_range(first, units.cols));
  });
  return result;
}

DeviceMatrix CgSolver::root_times(const View& z, const ProgressCallback& progress) const {
  const WatchedOperator watched(matrix(), progress);
  return in_precision(backend(), z.real,
                      detail::root_times(watched, Converted(backend(), Real::f64, z), options_.tolerance,
                                         options_.max_iterations));
}

LogDeterminant CgSolver::log_determinant(const ProgressCallback& progress) const {
  if (rows_.total() == 0) return {};
  return log_determinant_.get([&] {
    const Preconditioner& built = preconditioner({.progress = progress});
    const DeviceMatrix probes = built.correlate(draw_probes());
    const DeviceMatrix x(backend(), Real::f64, probes.rows, probes.cols);
    const CgResult result =
        solve(probes, x,
              {.goal = [](Size, const CgState& state) { return probe_error_ratio(state); },
               .lanczos_columns = x.cols,
               .progress = progress});
    result.require("the log-determinant");
    const SampledValue estimate = log_determinant_from(result);
    return LogDeterminant{estimate.value, estimate.error};
  });
}

Matrix CgSolver::draw_probes() const {
  // Another stream than the pivots'.
  return Random(~seed_).normal(rows_.total() + preconditioner().rank(), options_.probes);
}

// A probe's rᵀP⁻¹r starts near n, and the quadrature's error is of the size that it ends at.
double CgSolver::probe_error_ratio(const CgState& state) {
  return error_ratio(state.preconditioned, std::min(0.05, 1e-4 * state.energy));
}

// log |A| = log |P| + tr log(P⁻¹A), and a probe from N(0, P) points in a uniformly random direction there.
SampledValue CgSolver::log_determinant_from(const CgResult& result) const {
  const auto probes = static_cast<double>(options_.probes);
  Vector traces(options_.probes);
  double quadrature_error = 0;
  for (Index j = 0; j < traces.size(); ++j) {
    const CgColumn& column = result.columns[result.columns.size() - traces.size() + j];
    traces(j) = static_cast<double>(rows_.total()) * log_quadrature(column.lanczos);
    quadrature_error += std::abs(column.state.preconditioned) / probes;
  }
  const double variance = (traces.array() - traces.mean()).square().sum() / (probes - 1);
  return {preconditioner().log_determinant() + traces.mean(),
          std::hypot(std::sqrt(variance / probes), quadrature_error)};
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

#include "methods/cg/cg_problem.hpp"

#include "backend/placement.hpp"
#include "backend/tuning.hpp"
#include "inference/whitened/trend.hpp"
#include "solvers/cholesky/cholesky.hpp"

namespace krig::detail {
namespace {

DeviceMatrix wide_features(const Problem& problem, const MatrixRef& x) {
  return problem.kernel().embed(view_of(x), Real::f64);
}

// On a card with weak float64, unless float64 was asked for. The checks of a solve are float64 either way, so
// its tolerances hold.
bool prefers_float32_products(const Problem& problem) {
  const LoweredKernel& kernel = problem.kernel().lowered();
  return problem.real() == Real::f64 && problem.options.precision == Precision::automatic &&
         CostModel::for_planning(problem.backend(), {}).has_weak_float64() &&
         why_not_float32(kernel, kernel.feature_range(view_of(problem.x))).empty();
}

}  // namespace

CgProblem::CgProblem(const Problem& problem, double jitter)
    : problem_(problem),
      widened_(problem.real() == Real::f32 ? wide_features(problem, problem.x) : DeviceMatrix()),
      narrowed_(prefers_float32_products(problem) ? problem.kernel().embed(view_of(problem.x), Real::f32)
                                                  : DeviceMatrix()),
      features_(problem.real() == Real::f32 ? widened_ : problem.features),
      system_(problem.kernel(), features_, problem.real() == Real::f32 ? problem.features : narrowed_,
              problem.noise_with(jitter), problem.options.iterative, problem.options.seed) {}

DeviceMatrix CgProblem::embed(const MatrixRef& x) const { return wide_features(problem_, x); }

DeviceMatrix CgProblem::cross(const View& points) const {
  return problem_.kernel().matrix(rows().share_of(features_), points);
}

DeviceMatrix CgProblem::right_sides(const Vector& residual, double scale, const Matrix& normal) const {
  DeviceMatrix result(backend(), Real::f64, rows().count(), 1 + normal.cols());
  backend().upload(rows().share_of(view_of(Vector(residual / scale))), result.col_range(0, 1));
  if (normal.cols() > 0)
    copy(backend(), system_.preconditioner().correlate(normal), result.col_range(1, normal.cols()));
  return result;
}

SampledValue CgProblem::log_evidence(const CgResult& result, double scale, double trend_share) const {
  const SampledValue determinant = system_.log_determinant_from(result);
  const CgState& targets = result.columns[0].state;
  return {gaussian_log_evidence(scale * (scale * targets.energy), determinant.value, problem_.rows()) +
              trend_share,
          0.5 * std::hypot(determinant.error, scale * (scale * targets.error))};
}

void CgProblem::solve_for_points(const MatrixRef& x,
                                 const std::function<double(const CgState&, double)>& excess,
                                 const std::function<void(Size, const View&, const Vector&)>& use) const {
  const double trace = system_.prior().sum();
  const double rounding = std::pow(32 * epsilon_of(Real::f64), 2);
  const Size width = system_.block_width();
  for (Size first = 0; first < x.rows(); first += width) {
    const DeviceMatrix points = embed(x.middleRows(first, std::min(width, x.rows() - first)));
    Vector variances = prior_variances(problem_.kernel(), points);
    rows().agree(span_of(variances));
    // A residual of the size of the product's rounding is as small as Cholesky's would be.
    const auto goal = [&](Size j, const CgState& state) {
      return std::min(excess(state, variances(j) - state.energy - state.error),
                      error_ratio(state.squared, rounding * trace * variances(j)));
    };
    const DeviceMatrix weights(backend(), Real::f64, rows().count(), points.rows);
    const CgResult result = system_.solve(cross(points), weights, {goal});
    result.require("the variances");
    for (Size j = 0; j < points.rows; ++j) variances(j) -= result.columns[j].state.energy;
    use(first, weights, variances);
  }
}

// The variance that any weights leave exceeds the least one by their error in A's norm.
Vector CgProblem::variances(const MatrixRef& x, double tolerance) const {
  Vector result(x.rows());
  solve_for_points(
      x, [&](const CgState& state, double least) { return error_ratio(state.error, tolerance * least); },
      [&](Size first, const View&, const Vector& variances) {
        result.segment(first, variances.size()) = variances;
      });
  return result;
}

// The covariance of a and b is off by w_aᵀr_b, for the exact weights w_a, and w_aᵀD w_a is at most a's
// variance.
DeviceMatrix CgProblem::weights_of(const MatrixRef& x) const {
  const double tolerance = strict_tolerance(system_.options());
  DeviceMatrix result(backend(), problem_.real(), problem_.rows(), x.rows());
  solve_for_points(
      x,
      [&](const CgState& state, double least) {
        return error_ratio(state.by_noise, tolerance * tolerance * least);
      },
      [&](Size first, const View& weights, const Vector&) {
        DeviceMatrix storage;
        copy(backend(), rows().gather(weights, storage), result.col_range(first, weights.cols));
      });
  return result;
}

double strict_tolerance(const IterativeOptions& options) {
  return 0.1 * std::min(options.tolerance, options.variance_tolerance);
}

double residual_scale(const Problem& problem) {
  const double scale = problem.residual.stableNorm() / std::sqrt(static_cast<double>(problem.rows()));
  return scale > 0 ? scale : 1;
}

}  // namespace krig::detail

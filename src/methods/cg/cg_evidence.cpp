// The marginal likelihood by conjugate gradients. With probes z from N(0, P), its derivative by K is
// estimated as ½(ααᵀ − the mean of A⁻¹z (P⁻¹z)ᵀ), and a trend adds ½ Q Qᵀ.

#include "backend/matrices.hpp"
#include "krig/errors.hpp"
#include "methods/cg/cg_trend.hpp"

namespace krig::detail {
namespace {

class CgEvidence : public EvidenceFunction {
 public:
  explicit CgEvidence(const Problem& problem) : problem_(problem), backend_(problem.backend()) {}

  // The pivots and the probes' random numbers stay those of the first call, which makes the estimate a
  // smooth function of the parameters.
  bool evaluate(double jitter, Evidence& out) override {
    return together(problem_.options.iterative.communicator, [&] {
      if (normal_.size() == 0) check_same_problem(problem_);
      const CgProblem cg(problem_, std::max(jitter, noise_floor_jitter(problem_)));
      // The pivots must also serve parameters that need more of them.
      pivots_ = cg.system()
                    .preconditioner(
                        {.enough = 0.01, .pivots = pivots_, .progress = borrowed(problem_.options.progress)})
                    .pivots();
      if (normal_.rows() != problem_.rows() + std::ssize(pivots_)) normal_ = cg.system().draw_probes();
      return estimate(cg, out);
    });
  }

  // The estimated gradient is not the slope of the estimated value, and a line search needs the two to agree.
  // So wherever the value's noise allows, L-BFGS-B is given the integral of the gradient from the best point.
  Minimum minimise(const Differentiable& function, const Vector& start, const Vector& lower,
                   const Vector& upper, const MinimiserSettings& settings) override {
    // The function is a loss for each row.
    const auto rows = static_cast<double>(problem_.rows());
    MinimiserSettings own = settings;
    own.tolerance = kLeastGain;
    own.gradient_tolerance *= rows;
    Lbfgsb search(start, lower, upper, own);
    struct {
      Vector point, gradient;
      double estimate = std::numeric_limits<double>::infinity();
      double smoothed = 0;
    } best;
    for (Vector gradient = Vector::Zero(start.size()); !search.done();) {
      const Vector point = search.point();
      const bool is_first = best.point.size() == 0;
      const double estimate = rows * value_or_infinity(function, point, gradient);
      gradient *= rows;
      double smoothed = std::isfinite(estimate) ? best.smoothed : estimate;
      if (!is_first && std::isfinite(estimate)) {
        const double change = estimate - best.estimate;
        const double integral = 0.5 * (gradient + best.gradient).dot(point - best.point);
        const double slack = 4 * error_ * std::min(1.0, (point - best.point).norm()) + 0.05;
        smoothed += std::clamp(integral, change - slack, change + slack);
      }
      if (std::isfinite(smoothed) && (is_first || smoothed < best.smoothed))
        best = {point, gradient, estimate, smoothed};
      search.tell(smoothed, gradient);
    }
    Minimum result = search.result();
    result.value = best.estimate / rows;
    return result;
  }

 private:
  // Smaller gains in the log likelihood are less than what the probes' noise costs.
  static constexpr double kLeastGain = 0.1;
  static constexpr double kTrendTolerance = 1e-3;

  // A trial point where the solve fails is one to step back from.
  static double value_or_infinity(const Differentiable& function, const Vector& point, Vector& gradient) {
    try {
      return function(point, gradient);
    } catch (const NotConverged&) {
      return std::numeric_limits<double>::infinity();
    }
  }

  // False where rounding stopped the solve, which jitter can cure as it does for Cholesky.
  static bool is_solved(const CgResult& result) {
    if (result.hit_limit) result.require("the log likelihood");
    return result.converged();
  }

  std::optional<CgTrend> next_trend(const CgProblem& cg) {
    try {
      CgResult shortfall;
      CgTrend trend = solve_trend(cg, solved_basis_, kTrendTolerance, shortfall);
      if (!is_solved(shortfall)) return {};
      solved_basis_ = trend.solved;
      return trend;
    } catch (const NotPositiveDefinite&) {
      return {};
    }
  }

  bool estimate(const CgProblem& cg, Evidence& out) {
    const std::optional<CgTrend> trend = next_trend(cg);
    if (!trend) return false;
    const KernelSystem& system = cg.system();
    const RowSplit& rows = cg.rows();
    const Size probes = normal_.cols();
    const double scale = residual_scale(problem_);
    const DeviceMatrix b = cg.right_sides(trend->residual, scale, normal_);
    const DeviceMatrix left(backend_, Real::f64, b.rows, b.cols + solved_basis_.cols());
    const Size warm = alpha_.cols;
    copy_scaled(backend_, 1 / scale, alpha_, left.col_range(0, warm));
    const auto goal = [&](Size j, const CgState& state) {
      if (j > 0) return CgSolver::probe_error_ratio(state);
      return error_ratio(state.preconditioned,
                         std::max(std::min(0.01 / scale / scale, 1e-6 * state.energy), 1e-12 * state.energy));
    };
    const CgResult result = system.solve(b, left.col_range(0, b.cols),
                                         {.goal = goal,
                                          .warm_columns = warm,
                                          .lanczos_columns = probes,
                                          .progress = borrowed(problem_.options.progress)});
    if (!is_solved(result)) return false;
    const SampledValue evidence = cg.log_evidence(result, scale, trend->log_evidence_share);
    out.value = evidence.value;
    error_ = evidence.error;

    // left = [α, A⁻¹z, Q] and right = ½[α, −P⁻¹z / probes, Q], with each probe scaled to its expected length.
    rescale(backend_, scale, left.col_range(0, 1));
    alpha_ = cloned(backend_, left.col_range(0, 1));
    if (left.cols > b.cols) {
      copy(backend_, rows.share_of(trend->on_device(problem_).directions),
           left.col_range(b.cols, left.cols - b.cols));
    }
    const DeviceMatrix right = cloned(backend_, left);
    const View random = b.col_range(1, probes);
    system.preconditioner().solve(random, right.col_range(1, probes));
    Vector factors = Vector::Constant(right.cols, 0.5);
    factors.segment(1, probes) = -0.5 * static_cast<double>(problem_.rows()) / static_cast<double>(probes) *
                                 rows.column_dots({{random, right.col_range(1, probes)}}).cwiseInverse();
    add_scaled_columns(backend_, right, factors, 0, right);

    const DeviceKernel& kernel = problem_.kernel();
    const DeviceMatrix sums = kernel.new_sums();
    DeviceMatrix storage;
    kernel.contract_parameters(rows.share_of(cg.features()), cg.features(),
                               {.u = left, .v = rows.gather(right, storage)}, Pairs::all, sums);
    rows.sum(sums);
    out.by_kernel = parameter_gradient(kernel, sums);
    multiply_elementwise(backend_, left, right, right);
    out.by_noise =
        rows.gather_to_host(product(backend_, right, filled(backend_, Real::f64, right.cols, 1, 1)));
    out.by_mean = rows.gather_to_host(alpha_);
    return true;
  }

  const Problem& problem_;
  Backend& backend_;
  std::vector<Size> pivots_;
  Matrix normal_;
  // The last solutions, from which the next solves start.
  DeviceMatrix alpha_;
  Matrix solved_basis_;
  double error_ = 0;  // The last value's standard error
};

}  // namespace

EvidencePtr cg_evidence(const Problem& problem) { return std::make_unique<CgEvidence>(problem); }

}  // namespace krig::detail

// Exact inference on a complete grid, from the eigenvalues of one small matrix for each axis.

#include "core/lazy.hpp"
#include "inference/whitened/whitened_posterior.hpp"
#include "methods/kronecker/grid_covariance.hpp"
#include "methods/kronecker/grid_prediction.hpp"
#include "methods/table.hpp"
#include "solvers/cholesky/cholesky.hpp"
#include "solvers/cholesky/conditioning.hpp"

namespace krig::detail {
namespace {

// Below this, Cholesky takes less than the search for a grid and the launches of its steps.
constexpr Size kLeastGridRows = 200;
// An eigendecomposition takes as long as Cholesky on three times its rows. With twice its rows, from this
// many, a step of a fit takes as long either way, and predictions are quicker on the grid.
constexpr Size kLeastRowsForTwoLevels = 2000;

class KroneckerPosterior : public WhitenedPosterior {
 public:
  KroneckerPosterior(const Problem& problem, Summary& summary)
      : WhitenedPosterior(problem.model), problem_(problem), grid_(required_grid(problem)) {
    const auto attempt = [&](double jitter) {
      summary.jitter = jitter;
      return system_.emplace(problem, grid_, jitter).is_solved();
    };
    if (!attempt(summary.jitter) &&
        !with_jitter(Real::f64, system_->reference_variance() + problem.noise.mean(), summary.jitter,
                     attempt)) {
      throw_unfactorisable("the covariance matrix", {{1}, summary.jitter});
    }
    covariance_.emplace(backend(), system_->spectrum(), grid_.order);
    warn_of_jitter(summary);
    warn_of_conditioning(system_->spectrum().conditioning(), Real::f64, summary);
    whitened_weights_ = converted(problem.backend(), problem.real(), system_->whitened().col_range(0, 1));
  }

  View support() const override {
    return support_.get(
        [&] { return problem_.kernel().embed(view_of(Matrix(problem_.x(grid_.order, Eigen::all)))); });
  }
  std::span<const Index> support_order() const override { return grid_.order; }
  Size support_size() const override { return problem_.rows(); }
  void whiten(DeviceMatrix& v) const override {
    v = in_precision(problem_.backend(), v.real, system_->spectrum().whitened(v));
  }
  void unwhiten(DeviceMatrix& v) const override {
    v = in_precision(problem_.backend(), v.real, system_->spectrum().unwhitened(v));
  }
  View whitened_weights() const override { return whitened_weights_; }
  View weights() const override { return system_->solved().col_range(0, 1); }
  const Trend* trend() const override { return system_->trend(); }
  double log_evidence() const override { return system_->log_evidence(); }

  void marginals(const MatrixRef& x, Vector& mean, Vector* variance) const override {
    predict_from_grid(problem_, grid_, *system_, x, mean, variance);
  }
  void weights_and_precision(Vector& weights, Vector& precision) const override {
    system_->weights_and_precision(weights, precision);
  }
  const FactorisedCovariance* factorisation() const override { return covariance_ ? &*covariance_ : nullptr; }

 private:
  const Problem& problem_;
  Grid grid_;
  std::optional<GridSystem> system_;
  std::optional<GridCovariance> covariance_;
  DeviceMatrix whitened_weights_;
  Lazy<DeviceMatrix> support_;  // In the order of the cells
};

class KroneckerEvidence : public EvidenceFunction {
 public:
  explicit KroneckerEvidence(const Problem& problem) : problem_(problem), grid_(required_grid(problem)) {}

  bool evaluate(double jitter, Evidence& out) override {
    std::optional<GridSystem> system;
    try {
      system.emplace(problem_, grid_, jitter);
    } catch (const InvalidArgument&) {
      return false;  // The kernel overflowed
    } catch (const NotPositiveDefinite&) {
      return false;  // The trend is not determined
    }
    if (!system->is_solved()) return false;
    out.value = system->log_evidence();
    out.by_kernel = system->kernel_gradient();
    system->weights_and_precision(out.by_mean, out.by_noise);
    out.by_noise = 0.5 * (out.by_mean.cwiseAbs2() - out.by_noise);
    return true;
  }

 private:
  const Problem& problem_;
  Grid grid_;
};

bool is_worthwhile_grid(const Problem& problem) {
  if (problem.rows() < kLeastGridRows) return false;
  const Grid grid = find_grid(problem, problem.rows() / (problem.rows() < kLeastRowsForTwoLevels ? 3 : 2));
  if (!grid.obstacle.empty()) return false;
  // An axis needs about five matrices: its factor, the solver's workspace and the gradient's weights.
  const double in_memory = std::sqrt(static_cast<double>(problem.backend().available_memory()) / (5 * 8));
  if (std::ssize(grid.axes.front().rows) > static_cast<Size>(in_memory)) return false;
  // Small eigenvalues are lost beside large ones, where Cholesky judges each row by its own scale.
  return grid.signal_to_noise < 1e12 || problem.rows() > kAffordableDenseRows;
}

class KroneckerMethod final : public InferenceMethod {
 public:
  MethodTraits traits() const override {
    return {.method = Method::exact,
            .solver = Solver::kronecker,
            .is_exact = true,
            .allows_trend = true,
            .fits_all_rows = true,
            .needs_structure = true};
  }
  std::string why_preferred(const Problem& problem, Purpose /*purpose*/) const override {
    return is_worthwhile_grid(problem)
               ? "the rows form a complete grid, and the kernel is a product over its axes"
               : "";
  }
  LatentPtr condition(const Problem& problem, const Vector& /*saved*/, Summary& summary) const override {
    return std::make_shared<KroneckerPosterior>(problem, summary);
  }
  EvidencePtr marginal_likelihood(const Problem& problem) const override {
    return std::make_unique<KroneckerEvidence>(problem);
  }
};

}  // namespace

const InferenceMethod& kronecker_method() {
  static const auto* const method = new KroneckerMethod;  // Never destroyed: static objects may use it
  return *method;
}

}  // namespace krig::detail

// Exact inference for one input in O(n), by a Kalman filter and smoother on the host.

#include <fmt/core.h>

#include "backend/matrices.hpp"
#include "core/lazy.hpp"
#include "inference/whitened/whitened_posterior.hpp"
#include "methods/state_space/series_covariance.hpp"
#include "methods/state_space/series_prediction.hpp"
#include "methods/table.hpp"
#include "solvers/cholesky/cholesky.hpp"
#include "solvers/cholesky/conditioning.hpp"
#include "solvers/kernel_operator.hpp"

namespace krig::detail {
namespace {

// On fewer rows than these, Cholesky's blocked solves make fantasies and acquisition functions quicker.
constexpr Size kLeastSeriesRows = 256;
constexpr Size kRowsForState = 16;
constexpr Size kRowsForStateInFit = 48;

class SeriesPosterior final : public WhitenedPosterior {
 public:
  SeriesPosterior(const Problem& problem, Summary& summary)
      : WhitenedPosterior(problem.model), system_(problem), covariance_(system_) {
    const auto attempt = [&](double jitter) { return system_.solve(summary.jitter = jitter); };
    if (!attempt(summary.jitter)) {
      const double diagonal =
          kernel_diagonal(problem.kernel(), problem.features).mean() + problem.noise.mean();
      if (!with_jitter(Real::f64, diagonal, summary.jitter, attempt))
        throw_unfactorisable("the covariance matrix", {{1, diagonal}, summary.jitter});
    }
    warn_of_jitter(summary);
    warn_of_conditioning(system_.conditioning(), Real::f64, summary);
  }

  View support() const override { return system_.problem().features; }
  void whiten(DeviceMatrix& v) const override { covariance_.whiten(v); }
  void unwhiten(DeviceMatrix& v) const override { covariance_.unwhiten(v); }
  View whitened_weights() const override {
    return whitened_weights_.get(
        [&] { return in_precision(backend(), model().real(), whitened_residual()); });
  }
  View weights() const override {
    return weights_.get([&] {
      DeviceMatrix alpha = whitened_residual();
      unwhiten(alpha);
      return alpha;
    });
  }
  const Trend* trend() const override { return system_.trend(); }
  double log_evidence() const override { return system_.log_evidence(); }

  void marginals(const MatrixRef& x, Vector& mean, Vector* variance) const override {
    PredictionWithGradient result = predict(x, /*with_slopes=*/false);
    mean = std::move(result.mean);
    if (variance != nullptr) *variance = std::move(result.variance);
  }
  PredictionWithGradient marginals_with_gradient(const MatrixRef& x) const override {
    return predict(x, /*with_slopes=*/true);
  }
  void weights_and_precision(Vector& weights, Vector& precision) const override {
    Vector unused;
    system_.smooth(weights, precision, unused);
  }
  const FactorisedCovariance* factorisation() const override { return &covariance_; }

 private:
  DeviceMatrix whitened_residual() const {
    if (const Trend* own = trend()) return cloned(backend(), own->remainder);
    return uploaded_doubles(
        backend(), system_.innovations().transpose().cwiseQuotient(system_.factor().pivots.cwiseSqrt()));
  }
  PredictionWithGradient predict(const MatrixRef& x, bool with_slopes) const {
    const SeriesPredictor& predictor = predictor_.get([&] { return SeriesPredictor(system_); });
    const Index column = system_.kernel().column();
    return series_prediction(model(), trend(), column, x, predictor.moments_at(x.col(column), with_slopes));
  }

  SeriesSystem system_;
  SeriesCovariance covariance_;
  Lazy<SeriesPredictor> predictor_;
  Lazy<DeviceMatrix> whitened_weights_;
  Lazy<DeviceMatrix> weights_;
};

class SeriesEvidence final : public EvidenceFunction {
 public:
  explicit SeriesEvidence(const Problem& problem) : system_(problem) {}

  RowsRead rows_read() const override { return RowsRead::not_features; }
  bool evaluate(double jitter, Evidence& out) override {
    try {
      if (!system_.solve(jitter)) return false;
    } catch (const Unsupported&) {
      return false;  // Too many states, which fit_warning() reports
    } catch (const NotPositiveDefinite&) {
      return false;  // The trend is not determined
    }
    out.value = system_.log_evidence();
    system_.smooth(out.by_mean, out.by_noise, out.by_kernel);
    out.by_noise = 0.5 * (out.by_mean.cwiseAbs2() - out.by_noise);
    return true;
  }

 private:
  SeriesSystem system_;
};

bool learns_harmonics(const Kernel& kernel) {
  return std::ranges::any_of(leaves_of(kernel), [](const KernelNode* leaf) {
    return leaf->family == Family::periodic && !leaf->values[0].is_fixed();
  });
}

// A GPU that was asked for by name is used, and so is a saved solve.
bool is_worthwhile_series(const LoweredKernel& lowered, Size rows, const Options& options, Purpose purpose) {
  if (rows < kLeastSeriesRows || options.device.kind() == Device::Kind::cuda || purpose == Purpose::restore)
    return false;
  const Kernel kernel = lowered.kernel();
  if (!SeriesKernel::obstacle(kernel, lowered.layout()).empty()) return false;
  // A fit may shorten a periodic kernel's lengthscale, and its states then multiply. So Cholesky keeps the
  // fits that it can make on all rows.
  if (purpose == Purpose::fit && rows <= kAffordableDenseRows && learns_harmonics(kernel)) return false;
  try {
    const Size rows_for_state = purpose == Purpose::fit ? kRowsForStateInFit : kRowsForState;
    return rows_for_state * SeriesKernel(kernel, lowered.layout()).states() <= rows;
  } catch (const Unsupported&) {
    return false;
  }
}

class StateSpaceMethod final : public InferenceMethod {
 public:
  MethodTraits traits() const override {
    return {.method = Method::exact,
            .solver = Solver::state_space,
            .is_exact = true,
            .allows_trend = true,
            .fits_all_rows = true,
            .is_filter = true,
            .steps_are_linear = true};
  }
  std::string why_preferred(const Problem& problem, Purpose purpose) const override {
    return is_worthwhile_series(problem.kernel().lowered(), problem.rows(), problem.options, purpose)
               ? "the kernel reads one input and has a state-space form"
               : "";
  }
  std::string why_cpu(const GP& /*gp*/, const LoweredKernel& kernel, Size rows, const Options& options,
                      Purpose purpose) const override {
    const bool is_taken = options.solver == Solver::automatic
                              ? is_worthwhile_series(kernel, rows, options, purpose)
                              : options.solver == Solver::state_space;
    return is_taken ? "the state-space solver runs on the CPU" : "";
  }
  Size states(const Problem& problem) const override {
    try {
      return series_kernel_of(problem.model).states();
    } catch (const Unsupported&) {
      return kMostStates;
    }
  }
  std::string fit_warning(const Problem& problem) const override {
    constexpr double kNearLimit = 0.9 * kMostStates;
    if (static_cast<double>(states(problem)) < kNearLimit) return {};
    return fmt::format(
        "the state-space solver's limit of {} states may have kept a periodic kernel's lengthscale "
        "too long; try the solver cholesky",
        kMostStates);
  }
  LatentPtr condition(const Problem& problem, const Vector& /*saved*/, Summary& summary) const override {
    return std::make_shared<SeriesPosterior>(problem, summary);
  }
  EvidencePtr marginal_likelihood(const Problem& problem) const override {
    return std::make_unique<SeriesEvidence>(problem);
  }
};

}  // namespace

const InferenceMethod& state_space_method() {
  static const auto* const method = new StateSpaceMethod;  // Never destroyed: static objects may use it
  return *method;
}

}  // namespace krig::detail

// Vecchia's nearest-neighbour approximation. Predictions need neither the order nor the likelihood, so each
// is made on first use.

#include <fmt/core.h>

#include "backend/matrices.hpp"
#include "backend/select.hpp"
#include "core/lazy.hpp"
#include "core/progress.hpp"
#include "inference/estimates.hpp"
#include "inference/same_problem.hpp"
#include "methods/table.hpp"
#include "methods/vecchia/joint.hpp"
#include "methods/vecchia/likelihood.hpp"
#include "methods/vecchia/probe.hpp"
#include "methods/vecchia/settings.hpp"
#include "solvers/cholesky/cholesky.hpp"

namespace krig::detail {
namespace {

// What a posterior shares with its twin that predicts jointly.
class VecchiaState {
 public:
  VecchiaState(const Problem& problem, double jitter, const Vector& saved)
      : problem_(problem), jitter_(jitter) {
    const Index p = problem.model.mean.basis_size();
    if (saved.size() == 1 + p + p * p && saved.allFinite()) {
      value_.get([&] {
        return VecchiaLikelihood::Value{saved(0), {saved.tail(p * p).reshaped(p, p), saved.segment(1, p)}};
      });
    }
    // A mean must not wait for other processes.
    if (p > 0) value();
  }

  const VecchiaLikelihood::Value& value() const {
    return value_.get([&] {
      return together(problem_.options.iterative.communicator, [&] {
        announce_conditioning(problem_.model.gp(), problem_, vecchia_method());
        std::optional<VecchiaLikelihood::Value> found = VecchiaLikelihood(problem_).value(jitter_);
        if (!found) throw_unfactorisable("the covariance of a row's neighbours", {{1}, jitter_});
        return std::move(*found);
      });
    });
  }
  const Neighbourhoods& rows() const {
    return *rows_.get([&] {
      return std::make_unique<Neighbourhoods>(
          problem_, problem_.model.mean.basis_size() > 0 ? value().trend : TrendCoefficients(), jitter_);
    });
  }
  // The log likelihood, a trend's coefficients and its R⁻¹.
  Vector saved() const {
    const VecchiaLikelihood::Value* own = value_.if_made();
    if (own == nullptr) return {};
    const Index p = own->trend.coefficients.size();
    Vector result = Vector::Constant(1 + p + p * p, own->log_evidence);
    result.segment(1, p) = own->trend.coefficients;
    result.tail(p * p) = own->trend.inverse_root.reshaped();
    return result;
  }

 private:
  const Problem& problem_;
  double jitter_;
  Lazy<VecchiaLikelihood::Value> value_;
  Lazy<std::unique_ptr<const Neighbourhoods>> rows_;
};

class VecchiaPosterior final : public LatentPosterior {
 public:
  VecchiaPosterior(const BoundModel& model, std::shared_ptr<const VecchiaState> state, bool is_joint)
      : LatentPosterior(model), state_(std::move(state)), is_joint_(is_joint) {}

  double log_evidence() const override { return state_->value().log_evidence; }
  Vector saved_solve() const override { return state_->saved(); }
  Size support_size() const override { return 4 * state_->rows().set_size(state_->rows().problem().rows()); }

  Vector known_mean(const MatrixRef& x) const override {
    Vector result = LatentPosterior::known_mean(x);
    if (const TrendCoefficients* trend = state_->rows().trend())
      result += model().mean.basis(x).lazyProduct(trend->coefficients);
    return result;
  }

  Matrix trend_estimates() const override {
    const TrendCoefficients& trend = state_->value().trend;
    return model().mean.raw_coefficients(trend.coefficients, trend.inverse_root);
  }
  Prediction term_marginals(const LoweredKernel& term, const MatrixRef& x,
                            bool /*with_variances*/) const override {
    return on_their_own().predict_term(term, x);
  }

  // Processes share the points of a prediction with variances.
  void marginals(const MatrixRef& x, Vector& mean, Vector* variance) const override {
    const Neighbourhoods& rows = state_->rows();
    if (is_joint_) return joint_marginals(rows, x, mean, variance);
    const auto communicator = variance != nullptr ? rows.problem().options.iterative.communicator : nullptr;
    const Matrix moments = together(communicator, [&] {
      const RowSplit split(cpu_backend(1), x.rows(), communicator);
      check_same_points(split, x);
      return split.gather_to_host(view_of(local_moments(x.middleRows(split.first(), split.count()))));
    });
    mean = moments.col(0);
    if (variance != nullptr) *variance = moments.col(1);
  }

  void joint_moments(const MatrixRef& x, Vector& mean, Matrix& covariance) const override {
    if (x.rows() > 0) detail::joint_moments(state_->rows(), x, mean, covariance);
  }
  std::optional<Matrix> simulate(const MatrixRef& x, Index count, Random& random) const override {
    return simulate_jointly(state_->rows(), x, count, random);
  }
  LatentPtr with_joint_prediction() const override {
    return std::make_shared<VecchiaPosterior>(model(), state_, true);
  }

  ProbePtr probe(const MatrixRef& x, ProbeUse /*use*/) const override {
    return std::make_unique<VecchiaProbe>(on_their_own(), x);
  }
  void queue_covariance(const Probe& a, const Probe& b, const View& out) const override {
    queue_error_covariance(state_->rows(), VecchiaProbe::of(a).local, VecchiaProbe::of(b).local, out);
  }
  void queue_noisy_covariance(const Probe& observed, const View& noise, const View& out) const override {
    queue_covariance(observed, observed, out);
    add(backend(), 1, noise.split_cols(out.batch).t(), out.diagonal());
    const Matrix& points = VecchiaProbe::of(observed).local.points;
    Vector prior(points.rows());
    state_->rows().solver().host().diagonal(view_of(points).col_range(0, model().kernel->feature_count()),
                                            view_of(prior));
    add(backend(), 1, uploaded(backend(), Real::f64, host_view(prior.data(), noise.rows, noise.cols)), noise);
  }
  AdjointPtr new_adjoint(const Probe& probe) const override {
    return std::make_unique<VecchiaAdjoint>(state_->rows(), VecchiaProbe::of(probe).local);
  }

  void weights_and_precision(Vector& weights, Vector& precision) const override {
    state_->rows().leave_one_out(weights, precision);
  }
  std::unique_ptr<PathUpdates> path_updates(const Problem& /*problem*/, double /*jitter*/,
                                            const std::function<Matrix(const MatrixRef&)>& prior,
                                            Random& random) const override {
    return local_path_updates(*this, on_their_own(), prior, random);
  }

 private:
  const Neighbourhoods& on_their_own() const {
    if (!is_joint_) return state_->rows();
    throw Unsupported(
        "a posterior that predicts jointly has no terms, gradients by points, fantasies or sample paths; use "
        "the "
        "one that it came from");
  }

  // m × 2: the means and the variances.
  Matrix local_moments(const MatrixRef& x) const {
    const Neighbourhoods& rows = state_->rows();
    const Size chunk = rows.solver().chunk_size(rows.set_size(rows.problem().rows()));
    Matrix result(x.rows(), 2);
    for (Size first = 0; first < x.rows(); first += chunk) {
      note_progress("predicting", first, x.rows());
      const Size count = std::min(chunk, x.rows() - first);
      const Prediction moments =
          moments_of(rows.predict(x.middleRows(first, count), SetSolver::Wanted::moments).results);
      result.col(0).segment(first, count) = moments.mean;
      result.col(1).segment(first, count) = moments.variance;
    }
    return result;
  }

  std::shared_ptr<const VecchiaState> state_;
  bool is_joint_;
};

class VecchiaMethod final : public InferenceMethod {
 public:
  MethodTraits traits() const override {
    return {.method = Method::vecchia,
            .solver = Solver::cholesky,
            .allows_trend = true,
            .fits_all_rows = true,
            .has_own_parameters = true,
            .why_float64 = "Vecchia's approximation has no large matrix to gain from float32",
            .steps_are_linear = true,
            .approximates_leave_one_out = true};
  }
  bool is_asked_by(const GP& gp) const override { return gp.vecchia().has_value(); }
  Workload workload(const GP& gp, Workload work, bool is_prediction) const override {
    const VecchiaOptions& options = options_of(gp);
    work.neighbours = std::min(is_prediction ? options.prediction_neighbours : options.neighbours, work.rows);
    return work;
  }
  std::string why_cpu(const GP& gp, const LoweredKernel& kernel, Size rows, const Options& /*options*/,
                      Purpose /*purpose*/) const override {
    if (SetSolver::is_fused(kernel, std::min(options_of(gp).neighbours, rows - 1), 1)) return {};
    return fmt::format(
        "Vecchia's approximation runs on the CPU with over {} neighbours, several outputs, derivatives or a "
        "user's kernel",
        kMostSetRows - 2);
  }

  GP with_own_parameters(const GP& asked, const GP& plain, const MatrixRef& /*x*/,
                         const Options& /*options*/) const override {
    return VecchiaSettings(options_of(asked)).attached_to(plain);
  }
  GP for_subset(const GP& gp) const override {
    VecchiaOptions options = options_of(gp);
    options.order.clear();
    return VecchiaSettings(std::move(options)).attached_to(gp);
  }
  std::shared_ptr<MethodParameters> own_parameters(const GP& gp, const BoundModel& /*model*/) const override {
    return std::make_shared<VecchiaSettings>(options_of(gp));
  }

  LatentPtr condition(const Problem& problem, const Vector& saved, Summary& summary) const override {
    check_same_problem(problem);
    const VecchiaOptions& options = VecchiaSettings::of(problem.model);
    summary.neighbours = options.neighbours;
    summary.prediction_neighbours = options.prediction_neighbours;
    // Sets are factorised again for every prediction, too late to report a jitter that one of them needs.
    summary.jitter = std::max(summary.jitter, noise_floor_jitter(problem));
    if (summary.jitter > 0) {
      summary.warnings.push_back(fmt::format(
          "Vecchia's approximation needs more noise, so jitter {:.3g} was added to every row's noise",
          summary.jitter));
    }
    return std::make_shared<VecchiaPosterior>(
        problem.model, std::make_shared<VecchiaState>(problem, summary.jitter, saved), false);
  }
  EvidencePtr marginal_likelihood(const Problem& problem) const override {
    return std::make_unique<VecchiaLikelihood>(problem);
  }

 private:
  static const VecchiaOptions& options_of(const GP& gp) {
    return *gp.vecchia();  // NOLINT(bugprone-unchecked-optional-access): the model has asked for this method
  }
};

}  // namespace

const InferenceMethod& vecchia_method() {
  static const auto* const method = new VecchiaMethod;  // Never destroyed: static objects may use it
  return *method;
}

}  // namespace krig::detail

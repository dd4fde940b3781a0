#include "posterior/restored.hpp"

#include "backend/matrices.hpp"
#include "core/lazy.hpp"
#include "inference/estimates.hpp"
#include "inference/whitened/whitened_posterior.hpp"
#include "posterior/posterior_state.hpp"
#include "posterior/predictions.hpp"
#include "solvers/cholesky/conditioning.hpp"

namespace krig::detail {
namespace {

class RestoredPosterior final : public LatentPosterior {
 public:
  RestoredPosterior(GP gp, const Problem& problem, const InferenceMethod& method, SavedWeights saved,
                    Vector solve, Summary summary)
      : LatentPosterior(problem.model),
        gp_(std::move(gp)),
        problem_(problem),
        method_(method),
        saved_(std::move(saved)),
        solve_(std::move(solve)),
        summary_(std::move(summary)),
        // The basis follows the rows that a model is bound to, so a file has values and not coefficients.
        mean_(saved_.trend.size() > 0 ? MeanModel(gp_.mean(), model().layout(), problem.x, saved_.trend)
                                      : model().mean),
        inducing_features_(gp_.inducing_count() > 0 ? problem.kernel().embed(view_of(gp_.inducing_points()))
                                                    : DeviceMatrix()),
        alpha_(uploaded(backend(), problem.real(), view_of(saved_.alpha))) {}

  double log_evidence() const override { return saved_.log_evidence; }
  Size support_size() const override { return alpha_.rows; }
  Vector mean_weights() const override { return saved_.alpha; }
  Matrix trend_estimates() const override { return saved_.trend_estimates; }
  Vector saved_solve() const override { return solve_; }
  Vector known_mean(const MatrixRef& x) const override {
    Vector result(x.rows());
    mean_.evaluate(x, result);
    return result;
  }
  void marginals(const MatrixRef& x, Vector& mean, Vector* variance) const override {
    if (variance != nullptr) return whole().marginals(x, mean, variance);
    kernel_means(problem_.kernel(), gp_.inducing_count() > 0 ? inducing_features_ : problem_.features, alpha_,
                 x, view_of(mean));
  }

  Prediction term_marginals(const LoweredKernel& term, const MatrixRef& x,
                            bool with_variances) const override {
    return whole().term_marginals(term, x, with_variances);
  }
  ProbePtr probe(const MatrixRef& x, ProbeUse use) const override { return whole().probe(x, use); }
  void queue_covariance(const Probe& a, const Probe& b, const View& out) const override {
    whole().queue_covariance(a, b, out);
  }
  void queue_noisy_covariance(const Probe& observed, const View& noise, const View& out) const override {
    whole().queue_noisy_covariance(observed, noise, out);
  }
  AdjointPtr new_adjoint(const Probe& probe) const override { return whole().new_adjoint(probe); }
  DeviceMatrix joint_covariance(const MatrixRef& x, const Probe& probe) const override {
    return whole().joint_covariance(x, probe);
  }
  void multiply_covariance(const Probe& probe, const View& v, const View& out) const override {
    whole().multiply_covariance(probe, v, out);
  }
  void weights_and_precision(Vector& weights, Vector& precision) const override {
    whole().weights_and_precision(weights, precision);
  }
  std::unique_ptr<PathUpdates> path_updates(const Problem& problem, double jitter,
                                            const std::function<Matrix(const MatrixRef&)>& prior,
                                            Random& random) const override {
    return whole().path_updates(problem, jitter, prior, random);
  }
  LatentPtr extended(const Problem& larger, Summary& summary) const override {
    return whole().extended(larger, summary);
  }
  LatentPtr with_rows(const Problem& added, Summary& summary) const override {
    return whole().with_rows(added, summary);
  }
  const FactorisedCovariance* factorisation() const override { return whole().factorisation(); }
  View whitened_targets() const override { return whole().whitened_targets(); }

 private:
  const LatentPosterior& whole() const {
    return *whole_.get([&] {
      announce_conditioning(gp_, problem_, method_);
      Summary summary = summary_;
      LatentPtr latent = method_.condition(problem_, solve_, summary);
      if (summary.jitter == summary_.jitter) return latent;
      throw NotPositiveDefinite(
          "the saved model needs more jitter here than where it was made; condition it again", 0, 0);
    });
  }

  GP gp_;
  const Problem& problem_;
  const InferenceMethod& method_;
  SavedWeights saved_;
  Vector solve_;
  Summary summary_;
  MeanModel mean_;
  DeviceMatrix inducing_features_;
  DeviceMatrix alpha_;
  Lazy<LatentPtr> whole_;
};

}  // namespace

Matrix some_rows_of(const Matrix& x) {
  constexpr Index kMostRows = 16;
  return x(Eigen::seq(0, x.rows() - 1, ceil_div(x.rows(), kMostRows)), Eigen::all);
}

SavedWeights weights_to_save(const PosteriorState& state) {
  // Fewer rows are conditioned in milliseconds.
  constexpr Size kLeastRows = 1000;
  const Summary& summary = state.summary;
  if (!state.method->traits().saves_weights || summary.rows < kLeastRows) return {};
  if (summary.converged != state.provenance.fit_converged) return {};
  // Another machine may need jitter where this one just did without, and loading must then report it.
  if (summary.jitter == 0 && warns_of_conditioning(summary)) return {};
  const LatentPosterior& latent = *state.latent;
  if (state.model.likelihood().is_multiclass()) return {};
  const Problem& problem = state.all_rows();
  return {latent.mean_weights(),
          problem.model.mean.basis_size() > 0 ? latent.known_mean(problem.x) : Vector(),
          predict_mean(latent, some_rows_of(problem.x)),
          latent.log_evidence(),
          summary.warnings,
          problem.model.mean.basis_size() > 0 ? latent.trend_estimates() : Matrix()};
}

LatentPtr restored_posterior(const GP& gp, const Problem& problem, const InferenceMethod& method,
                             const SavedWeights& weights, const Vector& solve, Summary& summary) {
  const Matrix rows = some_rows_of(problem.x);
  if (!method.traits().saves_weights ||
      weights.alpha.size() != (gp.inducing_count() > 0 ? gp.inducing_count() : problem.rows()) ||
      weights.trend.size() != (problem.model.mean.basis_size() > 0 ? problem.rows() : 0) ||
      weights.trend_estimates.size() != 2 * std::ssize(problem.model.mean.raw_names({})) ||
      weights.check.size() != rows.rows() || !weights.alpha.allFinite() || !weights.trend.allFinite()) {
    return nullptr;
  }
  auto latent = std::make_shared<const RestoredPosterior>(gp, problem, method, weights, solve, summary);
  // A user's kernel is saved by its name alone, and may have changed.
  Vector means(rows.rows());
  latent->marginals(rows, means, nullptr);
  const double rounding =
      100 * epsilon_of(problem.real()) *
      (mean_prior_variance(problem) * weights.alpha.cwiseAbs().sum() + weights.check.cwiseAbs().maxCoeff());
  if (!((means + latent->known_mean(rows) - weights.check).array().abs() <= rounding).all()) return nullptr;
  summary.warnings = weights.warnings;
  return latent;
}

}  // namespace krig::detail

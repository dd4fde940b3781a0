// Laplace's approximation. At the mode f = Kα it is an exact GP whose rows have noise 1 / W and targets
// f + α / W, where W is the Fisher information. Here f leaves out the prior mean.

#include "core/statistics.hpp"
#include "methods/cholesky/cholesky_inference.hpp"
#include "methods/cholesky/dense_step.hpp"
#include "model/likelihoods/observation.hpp"

namespace krig::detail {
namespace {

// Maximises Ψ = Σ log p(y | f) − ½ αᵀf.
class ModeSearch {
 public:
  explicit ModeSearch(const Problem& problem)
      : problem_(problem), backend_(problem.backend()), step(problem) {}

  // Always from f = 0, so that the mode depends on the model and the data alone. Returns false if a
  // factorisation fails, and otherwise leaves chol(K + 1 / W) in the step.
  bool run(double jitter, const ProgressCallback& progress) {
    const Size n = problem_.rows();
    const Likelihood::Kind kind = problem_.model.observations.kind();
    const bool is_student = kind == Likelihood::Kind::student_t;
    const Observation first = problem_.model.observations.observation(1);
    prior_mean_ = problem_.y - problem_.residual;
    alpha = f = Vector::Zero(n);
    jitter_ = jitter;
    // A narrow Student-t has many modes, so it starts as wide as the targets and narrows in stages.
    const double typical =
        is_student ? median_of(problem_.residual.array().square().matrix()) / problem_.noise.mean() : 1;
    for (int stage = static_cast<int>(std::clamp(std::log2(typical) / 2, 0.0, 16.0)); stage >= 0; --stage) {
      rows.clear();
      for (Index i = 0; i < n; ++i)
        rows.push_back(first.with_noise(std::ldexp(problem_.noise(i), 2 * stage)));
      if (!climb(!is_student, stage > 0 ? 1e-5 : 1e-17, progress)) return false;
    }
    converged = converged && is_consistent(is_student);
    return true;
  }

  double latent(Index i) const { return prior_mean_(i) + f(i); }
  double log_evidence() const {
    double sum = -0.5 * (alpha.dot(f) + factorisation.log_determinant() - noise.array().log().sum());
    for (Index i = 0; i < f.size(); ++i) sum += rows[i].log_density(problem_.y(i), latent(i));
    return sum;
  }

 private:
  const Problem& problem_;
  Backend& backend_;
  Vector prior_mean_;
  double jitter_ = 0;

 public:
  DenseStep step;
  std::vector<Observation> rows;
  Vector alpha;
  Vector f;
  Vector noise;  // 1 / W
  Factorisation factorisation;
  bool converged = false;

 private:
  // The search moves α and f side by side, and rounding can part them.
  bool is_consistent(bool has_units) const {
    const DeviceMatrix product(backend_, Real::f64, f.size());
    problem_.kernel().product(problem_.features, problem_.features,
                              uploaded(backend_, Real::f64, view_of(alpha)), product);
    Vector error(f.size());
    download(backend_, {{product, view_of(error)}});
    const Vector allowed = 0.01 * (has_units ? noise : noise.cwiseMin(1)).cwiseSqrt();
    return ((error - f).array().abs() <= allowed.array()).all();
  }

  bool refactorise() {
    noise.resize(f.size());
    for (Index i = 0; i < f.size(); ++i) noise(i) = 1 / rows[i].information(latent(i)) + jitter_;
    step.factorise(noise, 0);
    factorisation = step.finish(nullptr);
    return !factorisation.failed();
  }

  // Newton's method where W moves with f. Where it does not, one factor preconditions conjugate directions.
  bool climb(bool information_moves, double tolerance, const ProgressCallback& progress) {
    const Size n = f.size();
    Vector gradient(n);
    Vector last_gradient;
    Vector by_alpha(n);
    Vector along_alpha;
    Vector along_f;
    double last_decrement = 0;
    converged = false;
    for (int iteration = 0; iteration < (information_moves ? 200 : 5000); ++iteration) {
      if ((information_moves || iteration == 0) && !refactorise()) return false;
      for (Index i = 0; i < n; ++i) gradient(i) = rows[i].slope(problem_.y(i), latent(i)) - alpha(i);
      // Δα = (K + 1 / W)⁻¹ (∇Ψ / W), and Δf = KΔα = (∇Ψ − Δα) / W.
      by_alpha = gradient.cwiseProduct(noise);
      const DeviceMatrix solved = uploaded(backend_, Real::f64, view_of(by_alpha));
      backend_.solve_triangular(step.matrix(), solved);
      backend_.solve_triangular(step.matrix().t(), solved);
      download(backend_, {{solved, view_of(by_alpha)}});
      const Vector by_f = (gradient - by_alpha).cwiseProduct(noise);
      const double decrement = gradient.dot(by_f);
      if (!std::isfinite(decrement)) return false;
      const bool at_rounding =
          information_moves && iteration > 0 && decrement < 1e-6 && decrement > last_decrement / 2;
      // A direction along which K seems not to be positive is rounding error, as is a negative decrement.
      if (decrement <= tolerance * static_cast<double>(n) || at_rounding || by_alpha.dot(by_f) <= 0) {
        converged = std::abs(decrement) <= std::max(tolerance, 1e-8) * static_cast<double>(n) || at_rounding;
        return true;
      }
      report(progress, {"finding the mode", iteration, 0, decrement});

      double keep =
          information_moves || iteration == 0 ? 0 : (decrement - last_gradient.dot(by_f)) / last_decrement;
      if (keep > 0 && decrement + keep * gradient.dot(along_f) <= 0) keep = 0;
      along_alpha = keep > 0 ? Vector(by_alpha + keep * along_alpha) : by_alpha;
      along_f = keep > 0 ? Vector(by_f + keep * along_f) : by_f;
      const double length = step_length(along_alpha, along_f);
      alpha += length * along_alpha;
      f += length * along_f;
      last_gradient = gradient;
      last_decrement = decrement;
    }
    return refactorise();
  }

  // Near a zero of Ψ's slope along the direction. Slopes keep their digits where differences of Ψ do not.
  double step_length(const Vector& along_alpha, const Vector& along_f) const {
    const auto slope_at = [&](double t) {
      double sum = 0;
      for (Index i = 0; i < f.size(); ++i) {
        sum += along_f(i) *
               (rows[i].slope(problem_.y(i), latent(i) + t * along_f(i)) - alpha(i) - t * along_alpha(i));
      }
      return std::isfinite(sum) ? sum : -1e300;
    };
    constexpr double kLongestStep = 1024;
    const double first = slope_at(0);
    std::pair low{0.0, first};
    std::pair high{0.0, 0.0};
    double t = 1;
    for (int trial = 0; trial < 60; ++trial) {
      const double slope = slope_at(t);
      if (std::abs(slope) <= 0.02 * first || (slope > 0 && t >= kLongestStep)) return t;
      (slope > 0 ? low : high) = {t, slope};
      const double share = std::clamp(low.second / (low.second - high.second), 0.1, 0.9);
      t = high.first == 0 ? 2 * t : low.first + share * (high.first - low.first);
    }
    return low.first;
  }
};

class LaplaceEvidence : public EvidenceFunction {
 public:
  explicit LaplaceEvidence(const Problem& problem) : problem_(problem), mode_(problem) {}

  bool evaluate(double jitter, Evidence& out) override {
    if (!mode_.run(jitter, {}) || !mode_.converged) return false;
    Backend& backend = problem_.backend();
    const Size n = problem_.rows();
    DenseStep& step = mode_.step;
    out.value = mode_.log_evidence();
    step.invert();
    Vector variance(n);
    download(backend, {{step.inverse_diagonal(), view_of(variance)}});
    variance = mode_.noise.array() * (1 - mode_.noise.array() * variance.array());
    // The mode moves with the parameters, which adds bᵀ ∂K α, with b = (K + 1 / W)⁻¹ (∂ log Z / ∂f) / W.
    Vector b(n);
    for (Index i = 0; i < n; ++i)
      b(i) = -0.5 * variance(i) * mode_.rows[i].information_log_slope(mode_.latent(i));
    download(backend,
             {{step.transposed_times(step.times(uploaded(backend, Real::f64, view_of(b)))), view_of(b)}});
    out.by_mean = mode_.alpha + b;
    Matrix columns(n, 3);
    columns << out.by_mean, b, -b;
    const DeviceMatrix u = uploaded(backend, Real::f64, view_of(columns));
    // (α + b)(α + b)ᵀ − b bᵀ
    const DeviceMatrix v = cloned(backend, u.col_range(0, 2));
    copy(backend, u.col_range(2, 1), v.col_range(1, 1));
    step.contract_with_inverse(u.col_range(0, 2), v);
    step.finish(&out.by_kernel);
    if (problem_.model.observations.kind() == Likelihood::Kind::student_t)
      add_student_gradient(variance, out);
    return true;
  }

 private:
  void add_student_gradient(const Vector& variance, Evidence& out) const {
    out.by_noise.resize(variance.size());
    out.by_likelihood = Vector::Zero(problem_.model.observations.noise_count() + 1);
    for (Index i = 0; i < variance.size(); ++i) {
      out.by_noise(i) = mode_.rows[i].by_noise(problem_.y(i), mode_.latent(i), variance(i));
      out.by_likelihood.tail(1)(0) += mode_.rows[i].by_degrees(problem_.y(i), mode_.latent(i), variance(i));
    }
  }

  const Problem& problem_;
  ModeSearch mode_;
};

class LaplaceInference : public CholeskyInference {
 public:
  LaplaceInference(const Problem& problem, ModeSearch& mode, DeviceMatrix whitened)
      : CholeskyInference(problem, std::move(mode.step.storage()), std::move(whitened),
                          mode.factorisation.trace(), mode.noise.minCoeff()),
        log_evidence_(mode.log_evidence()) {}

  double log_evidence() const override { return log_evidence_; }
  InferencePtr extended(const Problem& /*larger*/, Summary& /*summary*/) const override { return nullptr; }

 private:
  double log_evidence_;
};

}  // namespace

EvidencePtr laplace_evidence(const Problem& problem) { return std::make_unique<LaplaceEvidence>(problem); }

InferencePtr infer_by_laplace(const Problem& problem, Summary& summary) {
  ModeSearch mode(problem);
  if (!mode.run(0, problem.options.progress)) {
    if (mode.factorisation.failed())
      throw_unfactorisable("the matrix of Laplace's approximation", mode.factorisation);
    throw InvalidArgument("the search for the mode overflowed; lower the kernel's variance or the mean");
  }
  if (!mode.converged) {
    summary.converged = false;
    summary.warnings.emplace_back("the search for the mode did not converge");
  }
  // z = Lᵀα
  DeviceMatrix whitened =
      mode.step.transposed_times(uploaded(problem.backend(), Real::f64, view_of(mode.alpha)));
  return std::make_shared<LaplaceInference>(problem, mode, std::move(whitened));
}

}  // namespace krig::detail

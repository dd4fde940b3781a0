#include "methods/laplace/mode_search.hpp"

#include "core/checks.hpp"
#include "core/statistics.hpp"

namespace krig::detail {

bool ModeSearch::run(double jitter, const ProgressCallback& progress) {
  shared_ = problem_.model.observations.row_parameters();
  prior_mean_ = problem_.y - problem_.residual;
  alpha = f = Vector::Zero(problem_.rows());
  jitter_ = jitter;
  // A narrow heavy-tailed likelihood has many modes, so it is annealed: it starts as wide as the targets, and
  // each stage halves its width.
  constexpr double kMostStages = 16;
  const double typical = family_.is_log_concave()
                             ? 1
                             : median_of(problem_.residual.array().square().matrix()) / problem_.noise.mean();
  for (int stage = static_cast<int>(std::clamp(std::log2(typical) / 2, 0.0, kMostStages)); stage >= 0;
       --stage) {
    widening_ = std::ldexp(1, 2 * stage);
    if (!climb(stage > 0 ? 1e-5 : 1e-17, progress)) return false;
  }
  converged = converged && is_consistent();
  return true;
}

RowParameters ModeSearch::row(Index i) const {
  RowParameters own = shared_;
  own.noise = widening_ * problem_.noise(i);
  return own;
}

double ModeSearch::slope(Index i, double latent) const {
  double result = 0;
  family_.gradient(problem_.y(i), {&latent, 1}, row(i), {&result, 1});
  return result;
}

double ModeSearch::log_evidence() const {
  double sum = -0.5 * (alpha.dot(f) + factorisation.log_determinant() - noise.array().log().sum());
  for (Index i = 0; i < f.size(); ++i) {
    const double own = latent(i);
    sum += family_.log_density(problem_.y(i), {&own, 1}, row(i));
  }
  return sum;
}

// The search moves α and f side by side, and rounding can part them.
bool ModeSearch::is_consistent() const {
  Backend& backend = problem_.backend();
  const DeviceMatrix product(backend, Real::f64, f.size());
  problem_.kernel().product(problem_.features, problem_.features,
                            uploaded(backend, Real::f64, view_of(alpha)), product);
  Vector error(f.size());
  download(backend, {{product, view_of(error)}});
  const Vector allowed = 0.01 * (family_.is_discrete() ? Vector(noise.cwiseMin(1)) : noise).cwiseSqrt();
  return ((error - f).array().abs() <= allowed.array()).all();
}

bool ModeSearch::refactorise() {
  noise.resize(f.size());
  for (Index i = 0; i < f.size(); ++i) noise(i) = 1 / family_.information(latent(i), row(i)) + jitter_;
  step.factorise(noise);
  factorisation = step.finish(nullptr);
  return !factorisation.failed();
}

// Newton's method where W moves with f. Where it does not, one factor serves as the preconditioner of
// nonlinear conjugate gradients, by Polak and Ribière's rule.
bool ModeSearch::climb(double tolerance, const ProgressCallback& progress) {
  Backend& backend = problem_.backend();
  const bool is_newton = family_.is_log_concave();
  const Size n = f.size();
  Vector gradient(n);
  Vector last_gradient;
  Vector by_alpha(n);
  Vector along_alpha;
  Vector along_f;
  double last_decrement = 0;
  converged = false;
  for (int iteration = 0; iteration < (is_newton ? 200 : 5000); ++iteration) {
    if ((is_newton || iteration == 0) && !refactorise()) return false;
    for (Index i = 0; i < n; ++i) gradient(i) = slope(i, latent(i)) - alpha(i);
    // Δα = (K + 1 / W)⁻¹ (∇Ψ / W), and Δf = KΔα = (∇Ψ − Δα) / W.
    by_alpha = gradient.cwiseProduct(noise);
    const DeviceMatrix solved = uploaded(backend, Real::f64, view_of(by_alpha));
    backend.solve_triangular(step.matrix(), solved);
    backend.solve_triangular(step.matrix().t(), solved);
    download(backend, {{solved, view_of(by_alpha)}});
    const Vector by_f = (gradient - by_alpha).cwiseProduct(noise);
    const double decrement = gradient.dot(by_f);
    if (!std::isfinite(decrement)) return false;
    const bool at_rounding = is_newton && iteration > 0 && decrement < 1e-6 && decrement > last_decrement / 2;
    // A direction along which K seems not to be positive is rounding error, as is a negative decrement.
    if (decrement <= tolerance * static_cast<double>(n) || at_rounding || by_alpha.dot(by_f) <= 0) {
      converged = std::abs(decrement) <= std::max(tolerance, 1e-8) * static_cast<double>(n) || at_rounding;
      return true;
    }
    report(progress, {"finding the mode", iteration, 0, decrement});

    double beta = is_newton || iteration == 0 ? 0 : (decrement - last_gradient.dot(by_f)) / last_decrement;
    if (beta > 0 && decrement + beta * gradient.dot(along_f) <= 0) beta = 0;
    along_alpha = beta > 0 ? Vector(by_alpha + beta * along_alpha) : by_alpha;
    along_f = beta > 0 ? Vector(by_f + beta * along_f) : by_f;
    const double length = step_length(along_alpha, along_f);
    alpha += length * along_alpha;
    f += length * along_f;
    last_gradient = gradient;
    last_decrement = decrement;
  }
  return refactorise();
}

// A zero of Ψ's slope along the direction, by regula falsi. Slopes keep their digits where differences of Ψ
// do not.
double ModeSearch::step_length(const Vector& along_alpha, const Vector& along_f) const {
  const auto slope_at = [&](double t) {
    double sum = 0;
    for (Index i = 0; i < f.size(); ++i) {
      sum += along_f(i) * (slope(i, latent(i) + t * along_f(i)) - alpha(i) - t * along_alpha(i));
    }
    return std::isfinite(sum) ? sum : -1e300;
  };
  constexpr double kLongestStep = 1024;
  const double first = slope_at(0);
  std::pair low{0.0, first};
  std::pair high{0.0, 0.0};
  double t = 1;
  for (int trial = 0; trial < 60; ++trial) {
    const double here = slope_at(t);
    if (std::abs(here) <= 0.02 * first || (here > 0 && t >= kLongestStep)) return t;
    (here > 0 ? low : high) = {t, here};
    const double share = std::clamp(low.second / (low.second - high.second), 0.1, 0.9);
    t = high.first == 0 ? 2 * t : low.first + share * (high.first - low.first);
  }
  return low.first;
}

}  // namespace krig::detail

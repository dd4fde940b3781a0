#include "methods/variational/site_search.hpp"

#include "core/progress.hpp"

namespace krig::detail {
namespace {

double total_product(const Matrix& a, const Matrix& b) { return a.cwiseProduct(b).sum(); }

LatentMeans moved(const LatentMeans& from, double length, const LatentMeans& along) {
  return {from.f + length * along.f, from.alpha + length * along.alpha};
}

}  // namespace

SiteSearch::SiteSearch(const Problem& problem, SiteSystem& system, const Matrix& start, double tolerance)
    : system_(system),
      rows_(problem),
      prior_variances_(prior_variances_at(problem.model, problem.x).cwiseMax(1e-200)) {
  const double allowed = tolerance * static_cast<double>(problem.rows());
  constexpr int kMostSteps = 300;
  if (start.size() > 0 && begin(start)) {
    if (start.rows() == problem.rows()) unmoved_ = start;
    climb(allowed, kMostSteps);
    if (converged_) return;
    unmoved_.resize(0, 0);
  }
  // A narrow heavy-tailed likelihood has many optima, so it is annealed: each stage halves its width.
  constexpr double kMostStages = 16;
  constexpr int kStepsInStage = 2;
  const int stages = static_cast<int>(std::min(std::log2(rows_.width_over_noise()) / 2, kMostStages));
  if (!begin({})) return;
  for (int stage = stages; stage >= 0 && !failed(); --stage) {
    rows_.noise = std::ldexp(1, 2 * stage) * problem.noise;
    evaluate();
    climb(allowed, stage > 0 ? kStepsInStage : kMostSteps);
  }
}

// A smaller precision would change nothing, and its inverse would cost the variances their digits.
Vector SiteSearch::off_zero(const Vector& precisions) const {
  const Vector least = 1e-8 * prior_variances_.cwiseInverse();
  return (precisions.array().abs() < least.array()).select(least, precisions);
}

bool SiteSearch::begin(const Matrix& start) {
  bound_ = -std::numeric_limits<double>::infinity();
  converged_ = false;
  auto [precisions, pulls] = rows_.first_sites(prior_variances_);
  if (const Index known = start.rows(); known > 0) {
    precisions.head(known) = start.col(0);
    pulls.topRows(known) =
        start.rightCols(pulls.cols()).colwise() - start.col(0).cwiseProduct(rows_.prior_means.head(known));
  }
  precisions_ = off_zero(precisions);
  if (!precisions_.allFinite() || !system_.factorise(precisions_)) return false;
  means_ = system_.covariance_times(pulls);
  return std::isfinite(evaluate());
}

Matrix SiteSearch::sites() const {
  if (unmoved_.size() > 0) return unmoved_;
  Matrix sites(precisions_.size(), 1 + means_.f.cols());
  sites.col(0) = precisions_;
  sites.rightCols(means_.f.cols()) =
      precisions_.asDiagonal() * (means_.f.colwise() + rows_.prior_means) + means_.alpha;
  return sites;
}

// The cavity has the variance 1 / (1/v − λ), and the mean f − that × α.
double SiteSearch::cavity_log_probability() const {
  const ObservationModel& observations = rows_.problem.model.observations;
  Vector probabilities(means_.f.cols());
  double total = 0;
  for (Index i = 0; i < precisions_.size(); ++i) {
    const double variance = 1 / std::max(1 / system_.variances(i) - precisions_(i), 1 / prior_variances_(i));
    const Vector means = means_.f.row(i) - variance * means_.alpha.row(i);
    const Vector variances = Vector::Constant(means.size(), variance);
    observations.family().class_probabilities(span_of(means), span_of(variances),
                                              observations.row_parameters(), span_of(probabilities));
    total += std::log(probabilities(std::lround(rows_.y(i))));
  }
  return total;
}

double SiteSearch::evaluate() {
  expectation_ = rows_.expect(means_.f, system_.variances);
  bound_ = expectation_.value - 0.5 * (total_product(means_.alpha, means_.f) +
                                       narrowed_count(means_.f.cols()) * system_.complexity);
  if (!std::isfinite(bound_)) bound_ = -std::numeric_limits<double>::infinity();
  return bound_;
}

void SiteSearch::climb(double tolerance, int most_steps) {
  constexpr double kShortestStep = 1e-4;
  // A loss below this may be rounding or quadrature error.
  const double slack = 1e-9 * (std::abs(bound_) + static_cast<double>(precisions_.size()));
  const double narrowed = narrowed_count(means_.f.cols());
  double of_means = improve_means(tolerance);
  double length = 1;
  double last_gap = HUGE_VAL;
  converged_ = false;
  for (int step = 0; step < most_steps; ++step) {
    const Vector change = off_zero(expectation_.curvatures.rowwise().sum() / narrowed) - precisions_;
    const double gap = of_means + narrowed / 4 * change.cwiseProduct(system_.variances).squaredNorm();
    note_progress("raising the variational bound", step, most_steps);
    // Steps that are too small to judge by the bound are judged by the gap, which rounding stops at last.
    if (gap < slack && gap > 0.9 * last_gap) length /= 2;
    converged_ = gap <= tolerance || (gap < slack && length < 0.05);
    if (converged_) return;
    last_gap = gap;
    unmoved_.resize(0, 0);

    const double before = bound_;
    const LatentMeans start = means_;
    const Vector from = precisions_;
    for (;; length /= 2) {
      const bool gives_up = length < kShortestStep;
      precisions_ = gives_up ? from : off_zero(from + length * change);
      means_ = start;
      const bool is_valid = system_.factorise(precisions_) && std::isfinite(evaluate());
      if (gives_up) {
        // The bound's own noise ends a search that is all but done.
        converged_ = is_valid && gap < 1e3 * slack;
        return;
      }
      if (is_valid) of_means = improve_means(std::max(tolerance, 0.01 * gap));
      if (is_valid && bound_ >= before - slack) break;
    }
    if (gap >= slack) length = std::min(1.5 * length, 1.0);
  }
}

double SiteSearch::improve_means(double tolerance) {
  constexpr int kMostSteps = 8;
  constexpr int kMostHalvings = 30;
  double gain = 0;
  for (int step = 0; step < kMostSteps; ++step) {
    const Matrix gradient = expectation_.slopes - means_.alpha;
    const LatentMeans direction = newton_direction(gradient);
    gain = total_product(gradient, direction.f) / 2;
    if (!(gain > tolerance / 2)) break;
    unmoved_.resize(0, 0);
    const double least = bound_ - 1e-11 * (std::abs(bound_) + static_cast<double>(gradient.rows()));
    const LatentMeans start = means_;
    int halvings = 0;
    for (; halvings <= kMostHalvings; ++halvings) {
      means_ = moved(start, halvings < kMostHalvings ? std::ldexp(1, -halvings) : 0, direction);
      if (evaluate() >= least) break;
    }
    if (halvings >= kMostHalvings) break;
  }
  return std::isfinite(gain) ? std::abs(gain) : HUGE_VAL;
}

// Solves (K⁻¹ + H) Δf = the gradient by conjugate gradients, which Σ preconditions. They stop where H makes
// the system indefinite.
LatentMeans SiteSearch::newton_direction(const Matrix& gradient) const {
  constexpr int kMostIterations = 50;
  constexpr double kReduction = 1e-3;
  Matrix residual = gradient;
  LatentMeans along = system_.covariance_times(residual);
  LatentMeans sum = moved(along, -1, along);
  const double first = total_product(residual, along.f);
  double size = first;
  for (int iteration = 0; iteration < kMostIterations && size > kReduction * first; ++iteration) {
    const Matrix product = along.alpha + curvature_times(along.f);
    const double curvature = total_product(along.f, product);
    if (!(curvature > 0)) return iteration == 0 ? along : sum;
    sum = moved(sum, size / curvature, along);
    residual -= size / curvature * product;
    const LatentMeans next = system_.covariance_times(residual);
    const double next_size = total_product(residual, next.f);
    along = moved(next, next_size / size, along);
    size = next_size;
  }
  return sum;
}

// Among classes only differences count, and those from the leading class count most: H is taken as a spring
// between it and each other.
Matrix SiteSearch::curvature_times(const Matrix& f) const {
  const Matrix& curvatures = expectation_.curvatures;
  if (f.cols() == 1) return curvatures.cwiseProduct(f);
  Matrix result(f.rows(), f.cols());
  for (Index i = 0; i < f.rows(); ++i) {
    Index top = 0;
    means_.f.row(i).maxCoeff(&top);
    double total = 0;
    for (Index c = 0; c < f.cols(); ++c)
      total += result(i, c) = std::max(curvatures(i, c), 0.0) * (f(i, c) - f(i, top));
    result(i, top) = -total;
  }
  return result;
}

}  // namespace krig::detail

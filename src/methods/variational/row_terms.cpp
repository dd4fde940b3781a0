#include "methods/variational/row_terms.hpp"

#include "backend/select.hpp"
#include "core/statistics.hpp"

namespace krig::detail {

ObservedRows::ObservedRows(const Problem& all)
    : problem(all), y(all.y), noise(all.noise), prior_means(all.rows()) {
  all.model.mean.evaluate(all.x, prior_means);
}

ObservedRows::ObservedRows(const Problem& all, std::span<const Index> rows, const Matrix& x)
    : problem(all), y(x.rows()), noise(all.model.observations.noise(x)), prior_means(x.rows()) {
  for (Index i = 0; i < x.rows(); ++i) {
    y(i) = all.y(rows[i]);
    if (all.model.observations.is_per_row()) noise(i) = all.noise(rows[i]);
  }
  all.model.mean.evaluate(x, prior_means);
}

void ObservedRows::for_each_block(const std::function<void(Index, Index)>& visit) const {
  constexpr Index kRowsInJob = 64;
  cpu_backend(problem.options.threads).for_each(ceil_div(y.size(), kRowsInJob), [&](Size job) {
    visit(job * kRowsInJob, std::min(y.size(), (job + 1) * kRowsInJob));
  });
}

ObservedRows::Expectation ObservedRows::expect(const Matrix& f, const Vector& variances) const {
  const ObservationModel& observations = problem.model.observations;
  const RowParameters shared = observations.row_parameters();
  const Index latents = f.cols();
  Expectation result{0, Matrix(f.rows(), latents), Matrix(f.rows(), latents)};
  Vector values(f.rows());
  for_each_block([&](Index first, Index end) {
    std::vector<double> storage(4 * latents);
    const auto part = [&](Index k) { return std::span(storage).subspan(k * latents, latents); };
    for (Index i = first; i < end; ++i) {
      for (Index c = 0; c < latents; ++c)
        part(0)[c] = prior_means(i) + f(i, c), part(1)[c] = std::max(variances(i), 0.0);
      values(i) = observations.family().expected_log_density(y(i), part(0), part(1), row(i, shared), part(2),
                                                             part(3));
      for (Index c = 0; c < latents; ++c)
        result.slopes(i, c) = part(2)[c], result.curvatures(i, c) = -2 * part(3)[c];
    }
  });
  result.value = values.sum();
  return result;
}

void ObservedRows::differentiate(const Matrix& f, const Vector& variances, const Matrix& slopes, double scale,
                                 Evidence& out) const {
  const ObservationModel& observations = problem.model.observations;
  out.by_mean = scale * slopes.rowwise().sum();
  if (observations.size() == 0) return;
  const RowParameters shared = observations.row_parameters();
  Vector by_noise(y.size());
  Vector by_own(y.size());
  for_each_block([&](Index first, Index end) {
    for (Index i = first; i < end; ++i) {
      std::tie(by_noise(i), by_own(i)) = observations.family().expected_by_parameters(
          y(i), prior_means(i) + f(i, 0), std::max(variances(i), 0.0), row(i, shared));
    }
  });
  if (observations.noise_count() > 0) out.by_noise = scale * by_noise;
  out.by_likelihood = Vector::Zero(observations.size());
  if (observations.size() == observations.noise_count() + 1)
    out.by_likelihood.tail(1)(0) = scale * by_own.sum();
}

double ObservedRows::width_over_noise() const {
  const LikelihoodFamily& family = problem.model.observations.family();
  if (family.is_log_concave() || family.is_discrete()) return 1;
  return std::max(median_of((y - prior_means).cwiseAbs2()) / noise.mean(), 1.0);
}

// A heavy-tailed likelihood starts as wide as the targets, and no row may pull far.
std::pair<Vector, Matrix> ObservedRows::first_sites(const Vector& prior_variances) const {
  const ObservationModel& observations = problem.model.observations;
  const LikelihoodFamily& family = observations.family();
  if (observations.latents() > 1)
    return {prior_variances.cwiseMax(1e-200).cwiseInverse(), Matrix::Zero(y.size(), observations.latents())};
  constexpr double kLongestPull = 3;
  const double widening = width_over_noise();
  const double reach = family.is_log_concave() ? HUGE_VAL : kLongestPull * std::sqrt(widening * noise.mean());
  const RowParameters shared = observations.row_parameters();
  std::pair<Vector, Matrix> sites{Vector(y.size()), Matrix(y.size(), 1)};
  for (Index i = 0; i < y.size(); ++i) {
    const double suggested = family.latent_near(y(i));
    sites.first(i) = family.information(suggested, row(i, shared)) / widening;
    sites.second(i) = sites.first(i) * std::clamp(suggested - prior_means(i), -reach, reach);
  }
  return sites;
}

}  // namespace krig::detail

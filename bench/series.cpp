// The state-space solver, on one long series.

#include <cmath>

#include "krig/krig.hpp"
#include "steps.hpp"

namespace krig::bench {
namespace {

// The gaps are spread evenly over 0.5 to 1.5, and y = sin(t / 20) + N(0, 0.2²).
Sample series_of(const Case& run) {
  Sample data(run.size("n"), 1, 0);
  double time = 0;
  for (Index i = 0; i < data.x.rows(); ++i)
    data.x(i, 0) = time += 0.5 + std::fmod(0.6180339887 * static_cast<double>(i), 1);
  data.y = (data.x / 20).array().sin().matrix() + normal_matrix(data.x.rows(), 1, 1, 0.2);
  return data;
}

ExactGP series_model(const Case& run) {
  const std::string name = run.text("kernel", "matern32");
  Kernel kernel = 1.0 * matern({.nu = name == "matern52" ? 2.5 : 1.5, .lengthscale = 20});
  if (name == "sum") {
    kernel = kernel + Kernel::parse(
                          "0.5 * matern(nu=0.5, lengthscale=200) * cosine(period=24) + "
                          "0.25 * matern(nu=0.5, lengthscale=400) * cosine(period=168)");
  }
  return ExactGP(kernel, GaussianLikelihood(0.05), Mean::zero());
}

void series_step(Case& run) {
  const auto problem = problem_for(series_model(run), series_of(run), run.options);
  measure_step(run, *problem, detail::state_space_method());
}

// At the rows' own times, since tinygp has no other in O(n). krig takes them as any others.
void series_predict(Case& run) {
  const Sample data = series_of(run);
  const ExactGP gp = series_model(run);
  run.measure([&] {
    const Prediction p = gp.condition(data.x, data.y, run.options).predict(data.x);
    return p.mean.sum() + p.variance.sum();
  });
}

void series_fit(Case& run) {
  const Sample data = series_of(run);
  run.measure([&] { return ExactGP().fit(data.x, data.y, run.options).posterior.log_marginal_likelihood(); });
}

// A thousand new latest rows, each followed by a forecast.
void series_stream(Case& run) {
  const Sample data = series_of(run);
  OnlinePosterior stream(series_model(run).condition(data.x, data.y, run.options));
  Vector time = data.x.bottomRows(1);
  run.measure([&] {
    double check = 0;
    for (Index k = 0; k < 1000; ++k) {
      stream.add(time, data.y.head(1));
      time[0] += 1;
      check += stream.predict(time).variance[0];
    }
    return check;
  });
}

[[maybe_unused]] const bool series_added[] = {add_workload("series_step", series_step, {"n:100000"}),
                                              add_workload("series_predict", series_predict, {"n:100000"}),
                                              add_workload("series_fit", series_fit, {"n:100000"}),
                                              add_workload("series_stream", series_stream, {"n:100000"})};

}  // namespace
}  // namespace krig::bench
